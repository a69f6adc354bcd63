"""`spanmask purge`."""

import re
from datetime import datetime

import click

from spanmask.audit.clickhouse_store import ClickHouseStore
from spanmask.audit.purging import purge_clickhouse, purge_topic
from spanmask.audit.stores import KEY_ID_PATTERN
from spanmask.cli.keys_options import PartialConfig, Time, config_option
from spanmask.cli.store_options import Where, server_options
from spanmask.errors import ConfigError


@click.command()
@click.option("--before", type=Time(), required=True, help="Delete up to, but not at, this time.")
@click.option("--from", "since", type=Time(), help="ClickHouse only: delete from this time on.")
@click.option("--key-id", metavar="ID", help="ClickHouse only: just the rows that this key masked.")
@click.option("--apply", is_flag=True, help="Delete. Without it nothing changes.")
@click.option(
    "--even-unmasked", is_flag=True, help="From a raw topic of -c, even what the stage has not read."
)
@config_option
@server_options
def purge(
    before: datetime,
    since: datetime | None,
    key_id: str | None,
    apply: bool,
    even_unmasked: bool,
    config: PartialConfig,
    where: Where,
) -> None:
    """Count, and with --apply delete, a window of time in ClickHouse or the start of a Kafka topic."""
    if since and since >= before:
        raise ConfigError("--from must be earlier than --before")
    if key_id is not None and not re.fullmatch(KEY_ID_PATTERN, key_id := key_id.upper()):
        raise ConfigError("--key-id takes the eight characters that spans carry in spanmask.key_id")
    if where.clickhouse:
        store = ClickHouseStore(where.clickhouse, where.tables)
        purged = purge_clickhouse(store, since, before, key_id, apply=apply)
    elif not where.topic:
        raise ConfigError("name the store: --clickhouse or --topic")
    elif since or key_id:
        raise ConfigError("Kafka deletes only from the start of a topic, so --from and --key-id do not apply")
    else:
        is_guarded = config.route_for(where.topic) is not None and not even_unmasked
        purged = purge_topic(
            where.open_topic(config), before, config.group, await_group=is_guarded, apply=apply
        )
    total = 0
    for place, count in purged:
        click.echo(f"{place}\t{count}")
        total += count
    records = f"{total:,} record{'s' * (total != 1)}"
    summary = (
        f"Deleted {records}." if apply else f"Found {records}. Nothing was changed: --apply deletes them."
    )
    click.echo(summary, err=True)

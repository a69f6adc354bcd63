"""Options that name where masked spans are kept."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanmask.audit.clickhouse_store import DEFAULT_TABLES, ClickHouseStore
from spanmask.audit.file_store import FileStore
from spanmask.audit.stores import Store
from spanmask.cli.keys_options import Command, Keying, PartialConfig
from spanmask.cli.options import format_option
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.stage.config import Route, pattern_regex

if TYPE_CHECKING:
    from spanmask.audit.topic_store import Topic


_GAPS_SHOWN = 10


@dataclass(frozen=True)
class Where:
    clickhouse: str | None
    tables: Sequence[str]
    topic: str | None
    brokers: str | None
    files: Path | None
    format_name: str | None

    @property
    def is_given(self) -> bool:
        return bool(self.files or self.clickhouse or self.topic)

    def open(self, keying: Keying) -> Store:
        tenant_attribute = keying.scope.tenant_attribute
        if self.files:
            return FileStore(self.files, self.format_name, tenant_attribute)
        if self.clickhouse:
            return ClickHouseStore(self.clickhouse, self.tables, tenant_attribute)
        if not self.topic:
            raise ConfigError("name the store: --files, --clickhouse or --topic")
        from spanmask.audit.topic_store import TopicStore

        config = keying.config
        return TopicStore(
            self.open_topic(config), f"{config.group}.erase", self.route(config), tenant_attribute
        )

    def route(self, config: PartialConfig) -> Route:
        """The one that reads or writes the topic, or else a default one; with --format's format."""
        topic = self.topic or ""
        writers = (
            r for name, r in config.masked_topics().items() if re.fullmatch(pattern_regex(name), topic)
        )
        route = config.route_for(topic) or next(writers, None) or Route.model_construct()
        return route.model_copy(update={"format": self.format_name or route.format})

    def open_topic(self, config: PartialConfig) -> "Topic":
        from spanmask.audit.topic_store import Topic
        from spanmask.stage.cluster import plain_connection

        connection = plain_connection(self.brokers) if self.brokers else config.kafka
        if not (connection and self.topic):
            raise ConfigError("--topic needs --brokers, or -c with a `kafka` section")
        return Topic(connection, self.topic)


_SERVER_OPTIONS = (
    click.option(
        "--clickhouse",
        metavar="URL",
        help="http[s]://[USER@]HOST[:PORT]/DATABASE. The password is in CLICKHOUSE_PASSWORD.",
    ),
    click.option(
        "--table", "tables", metavar="NAME", multiple=True, help=f"Default: {' and '.join(DEFAULT_TABLES)}."
    ),
    click.option("--topic", metavar="NAME", help="A Kafka topic."),
    click.option("--brokers", metavar="HOST:PORT", help="Default: those of -c."),
)
_files_option = click.option(
    "--files", type=click.Path(path_type=Path), metavar="DIR", help="A folder of masked files, or one file."
)


def server_options(command: Command) -> Command:
    """Passes `where: Where`."""

    @functools.wraps(command)
    def placed(**options: Any) -> None:
        where = Where(**{field.name: options.pop(field.name, None) for field in fields(Where)})
        if sum(map(bool, (where.files, where.clickhouse, where.topic))) > 1:
            raise ConfigError("name one store at a time")
        command(where=where, **options)

    return functools.reduce(lambda inner, option: option(inner), reversed(_SERVER_OPTIONS), placed)


def store_options(command: Command) -> Command:
    """The same, with files among the stores."""
    return _files_option(format_option(server_options(command)))


def require_whole_search(store: Store, missing_keys: Sequence[str]) -> None:
    """Says what the search could not see, and fails if it may have passed over placeholders."""
    if count := store.unstamped:
        click.echo(
            f"Note: {count:,} record{'s' * (count != 1)} without a key id. Values that were never masked "
            "are not looked for.",
            err=True,
        )
    faults = [f"{place}: {cause}" for place, cause in list(store.gaps.items())[:_GAPS_SHOWN]]
    if len(store.gaps) > _GAPS_SHOWN:
        faults.append(f"and {len(store.gaps) - _GAPS_SHOWN:,} more places")
    faults += [
        f"key {id_} is missing: give it with --key-file, or in the keyring of -c" for id_ in missing_keys
    ]
    if faults:
        raise SpanmaskError("\n  ".join(["not everything could be searched:", *faults]))

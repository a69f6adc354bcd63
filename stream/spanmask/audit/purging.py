"""Deletes by time: old raw data, or whatever a leaked key masked."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from spanmask.audit.clickhouse_store import ClickHouseStore
from spanmask.audit.topic_store import Topic
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.formats.document import KEY_ID_STAMP
from spanmask.stage.cluster import PATIENCE_SECONDS, QUIET, committed

Purged = tuple[str, int]  # a table or partition, and how many records


def _microseconds(moment: datetime) -> int:
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)


def purge_clickhouse(
    store: ClickHouseStore, since: datetime | None, before: datetime, key_id: str | None, *, apply: bool
) -> Iterator[Purged]:
    """Rows from `since` up to, but not at, `before`; with `key_id`, only those stamped with it."""
    parameters: dict[str, object] = {"before": _microseconds(before)}
    window = "Timestamp < fromUnixTimestamp64Micro({before:Int64})"
    if since:
        window += " AND Timestamp >= fromUnixTimestamp64Micro({since:Int64})"
        parameters["since"] = _microseconds(since)
    if key_id:
        parameters |= {"stamp": KEY_ID_STAMP, "key_id": key_id}
    for table in store.tables:
        condition = f"{window} AND {table.attribute('stamp')} = {{key_id:String}}" if key_id else window
        count = store.count_where(table, condition, parameters)
        if apply and count:
            store.delete_where(table, condition, parameters)
            if left := store.count_where(table, condition, parameters):
                raise SpanmaskError(f"{table.name} still holds {left:,} such rows: are more arriving?")
        yield table.name, count


def purge_topic(
    topic: Topic, before: datetime, group: str, *, await_group: bool, apply: bool
) -> Iterator[Purged]:
    """Each partition up to its first record at or after `before`.

    With `await_group`, refuses to delete what the group has yet to read.
    """
    milliseconds = max(0, -(-_microseconds(before) // 1000))
    with topic.consumer(group) as consumer:
        # Before the look-up, so that a record that arrives meanwhile is past the end.
        bounds = [consumer.get_watermark_offsets(one, PATIENCE_SECONDS) for one in topic.partitions]
        asked = [TopicPartition(topic.name, one.partition, milliseconds) for one in topic.partitions]
        cuts = consumer.offsets_for_times(asked, PATIENCE_SECONDS)
        for cut in cuts:
            if cut.error:
                raise SpanmaskError(f"{topic.name}/{cut.partition}: {cut.error.str()}")
            if cut.offset < 0:
                cut.offset = bounds[cut.partition][1]
        if await_group:
            read = zip(cuts, committed(consumer, cuts), strict=True)
            unread = sum(max(0, cut.offset - max(at, bounds[cut.partition][0])) for cut, at in read)
            if unread:
                raise ConfigError(
                    f"the stage has yet to mask {unread:,} of these records, whose spans would be lost: "
                    "run `spanmask run --until-end` first, or add --even-unmasked"
                )
        if apply:
            admin = AdminClient(topic.connection.client_settings() | QUIET)
            for deletion in admin.delete_records(cuts, request_timeout=PATIENCE_SECONDS).values():
                deletion.result()
    for cut in cuts:
        yield f"{topic.name}/{cut.partition}", cut.offset - bounds[cut.partition][0]

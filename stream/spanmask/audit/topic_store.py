"""A Kafka topic, in which records can be found, but deleted only from the start of a partition."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from spanmask.audit.record_store import RecordStore, Stored
from spanmask.audit.stores import Entry
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.stage.cluster import (
    PATIENCE_SECONDS,
    Cluster,
    advise,
    open_reader,
    read_until,
    retention_seconds,
)
from spanmask.stage.config import Route
from spanmask.stage.connection import Connection
from spanmask.stage.lanes import decoder

CANNOT_DELETE = "Kafka cannot delete single records: wait for retention, or use `spanmask purge --before`"


class Topic:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name
        cluster = Cluster(connection)
        if not (count := cluster.topics().get(name)):
            raise ConfigError(f"there is no topic {name!r}, or this principal may not see it")
        self.partitions = [TopicPartition(name, number) for number in range(count)]
        self.settings = cluster.settings(name)

    @contextlib.contextmanager
    def consumer(self, group: str) -> Iterator[Consumer]:
        try:
            with open_reader(self.connection, group) as client:
                yield client
        except KafkaException as error:
            raise SpanmaskError(f"{self.name}: {advise(error.args[0])}") from None

    def messages(self, group: str) -> Iterator[Any]:
        """All that it holds now, but tombstones, a partition at a time."""
        with self.consumer(group) as consumer:
            for partition in self.partitions:
                first, end = consumer.get_watermark_offsets(partition, PATIENCE_SECONDS)
                if first < end:
                    start = TopicPartition(partition.topic, partition.partition, first)
                    yield from (message for message in read_until(consumer, start, end) if message.value())

    def fate(self, timestamp_ms: int) -> str:
        """When retention removes a record: with its segment, once the segment's newest has expired."""
        if (retention := retention_seconds(self.settings)) is None or timestamp_ms < 0:
            return "retention unknown"
        earliest = timestamp_ms / 1000 + retention
        latest = earliest + int(self.settings["segment.ms"]) / 1000
        return "kept for ever" if math.isinf(retention) else f"expires {_time(earliest)} to {_time(latest)}"


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, 253_402_300_799), UTC):%Y-%m-%dT%H:%MZ}"


class TopicStore(RecordStore):
    def __init__(self, topic: Topic, group: str, route: Route, tenant_attribute: str) -> None:
        super().__init__(f"kafka:{topic.name}", tenant_attribute)
        self._topic, self._group, self._decode = topic, group, decoder(route)
        self._is_avro = route.format == "avro"

    def records(self) -> Iterator[Stored]:
        return map(self._stored, self._topic.messages(self._group))

    def _stored(self, message: Any) -> Stored:
        headers = message.headers() or ()
        envelope = b"\n".join(filter(None, [message.key(), *(value for _, value in headers)]))
        position = message.partition(), message.offset(), message.timestamp()[1]
        return Stored(
            message.value(), lambda value: self._decode(value, headers), position, envelope, self._is_avro
        )

    def place(self, record: Stored) -> str:
        position: Any = record.handle
        return f"{self._topic.name}/{position[0]}@{position[1]} ({self._topic.fate(position[2])})"

    def delete(self, entries: Sequence[Entry]) -> None:
        raise ConfigError(CANNOT_DELETE)

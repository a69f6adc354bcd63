"""Reads a topic from its start to its present end, without joining a group or committing."""

import contextlib
from collections.abc import Iterator
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from spanmask.errors import ConfigError, SpanmaskError
from spanmask.stage.cluster import QUIET, Cluster, advise
from spanmask.stage.connection import Connection

PATIENCE_SECONDS = 60


def messages_of(connection: Connection, topic: str) -> Iterator[Any]:
    partitions = Cluster(connection).topics().get(topic)
    if not partitions:
        raise ConfigError(f"there is no topic {topic!r}, or this principal may not see it")
    settings = {"group.id": "spanmask-export", "enable.auto.commit": False, "enable.partition.eof": True}
    with contextlib.closing(Consumer({**connection.client_settings(), **QUIET, **settings})) as consumer:
        try:
            starts = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(partitions)]
            ends = {s.partition: consumer.get_watermark_offsets(s, PATIENCE_SECONDS)[1] for s in starts}
            consumer.assign(starts)
            while ends:
                message: Any = consumer.poll(PATIENCE_SECONDS)
                if message is None:
                    raise SpanmaskError(f"{topic} gave nothing for {PATIENCE_SECONDS} seconds")
                if message.error() and message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
                if message.error() or message.offset() >= ends.get(message.partition(), 0):
                    ends.pop(message.partition(), None)
                elif message.value():
                    yield message
        except KafkaException as error:
            raise SpanmaskError(f"cannot read {topic}: {advise(error.args[0])}") from None

"""Writes records in order, and tells when the brokers have confirmed them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from confluent_kafka import KafkaError, KafkaException, Producer

from spanmask.errors import SpanmaskError
from spanmask.stage.cluster import QUIET, Cluster, advise, is_compacted
from spanmask.stage.config import Config

DEFAULT_RECORD_LIMIT = 1_000_000
BATCH_FRAMING = 256

# The topic, value, key, headers and timestamp.
Output: TypeAlias = tuple[str, bytes, bytes | None, list[Any], int]


class BrokerUnavailableError(SpanmaskError):
    """Nothing was sent, so the caller may wait and try again."""


@dataclass(frozen=True, slots=True)
class Destination:
    producer: Producer
    partitions: int
    room: int  # for the key, headers and value of one record
    compacted: bool  # as far as we may know


class Receipt:
    def __init__(self, records: int) -> None:
        self.unconfirmed = records
        self.failure: SpanmaskError | None = None

    def report(self, error: KafkaError | None, message: Any) -> None:
        if error is None:
            self.unconfirmed -= 1
        elif self.failure is None:
            self.failure = _refused(message.topic(), error)


def _refused(topic: str, error: KafkaError) -> SpanmaskError:
    return SpanmaskError(f"cannot write to {topic!r}: {advise(error)}")


class Sink:
    """Used by one thread, which also polls: a second would wait for the GIL at every confirmation."""

    def __init__(self, config: Config, cluster: Cluster) -> None:
        self._config, self._cluster = config, cluster
        self._producers: dict[int, Producer] = {}
        self._destinations: dict[str, Destination] = {}

    def destination(self, topic: str, *, create: bool = False) -> Destination:
        if topic not in self._destinations:
            partitions = self._count_partitions(topic)
            if not partitions and create:
                self._cluster.create(topic, 1, {})
            for _ in range(10):  # a topic that was just created takes a moment to show
                if not partitions:
                    time.sleep(0.3)
                    partitions = self._count_partitions(topic)
            if not partitions:
                raise _refused(topic, KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            settings = self._cluster.settings(topic)
            limit = self._config.limits.output_record or int(
                settings.get("max.message.bytes", DEFAULT_RECORD_LIMIT)
            )
            self._destinations[topic] = Destination(
                self._producer(limit), partitions, limit - BATCH_FRAMING, is_compacted(settings)
            )
        return self._destinations[topic]

    def _count_partitions(self, topic: str) -> int:
        producer = next(iter(self._producers.values()), None) or self._producer(DEFAULT_RECORD_LIMIT)
        try:
            found = producer.list_topics(topic, timeout=5).topics[topic]
        except KafkaException as error:
            raise BrokerUnavailableError(advise(error.args[0])) from None
        if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise _refused(topic, found.error)
        return len(found.partitions)

    def _producer(self, limit: int) -> Producer:
        """One for each size limit, since a batch of records must keep to it too."""
        if limit not in self._producers:
            self._producers[limit] = Producer(
                {
                    **self._config.kafka.client_settings(),
                    **QUIET,
                    "enable.idempotence": True,
                    "enable.gapless.guarantee": True,
                    "message.timeout.ms": 0,  # an outage is waited out
                    "queue.buffering.max.messages": 0,  # `limits.queue` is the bound
                    "message.max.bytes": min(max(limit, 1000), 10**9),
                    "batch.size": min(limit - BATCH_FRAMING, DEFAULT_RECORD_LIMIT),
                    "compression.type": self._config.kafka.compression,
                    "linger.ms": 3,
                    "socket.nagle.disable": True,
                    "reconnect.backoff.max.ms": 2000,
                }
            )
        return self._producers[limit]

    def send(self, outputs: Sequence[Output], source_partition: int) -> Receipt:
        """Each topic has been given to `destination`."""
        receipt = Receipt(len(outputs))
        report, destinations = receipt.report, self._destinations
        try:
            for topic, value, key, headers, timestamp in outputs:
                to = destinations[topic]
                to.producer.produce(
                    topic,
                    value,
                    key,
                    source_partition % to.partitions,
                    report,
                    timestamp=timestamp,
                    headers=headers,
                )
        except KafkaException as error:
            raise _refused(topic, error.args[0]) from None
        return receipt

    def poll(self) -> None:
        """Bring receipts up to date."""
        try:
            for producer in list(self._producers.values()):
                producer.poll(0)
        except KafkaException as error:
            raise SpanmaskError(f"cannot write to Kafka: {advise(error.args[0])}") from None

    def wait_for(self, receipt: Receipt, seconds: float) -> None:
        for producer in self._producers.values():
            producer.flush(seconds)
        if receipt.unconfirmed:
            raise receipt.failure or BrokerUnavailableError(f"Kafka confirmed nothing for {seconds} seconds")

    def close(self) -> None:
        for producer in self._producers.values():
            producer.purge(blocking=False)  # unconfirmed records were not committed, and will be read again
        self._producers.clear()
        self._destinations.clear()

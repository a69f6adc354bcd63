"""The real stage on librdkafka's embedded broker, with a key that is never stored."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from spanmask import traffic
from spanmask.pseudonyms.keys import MIN_KEY_BYTES, FixedKey, Key
from spanmask.stage.cluster import QUIET
from spanmask.stage.config import Config
from spanmask.stage.lanes import Lanes
from spanmask.stage.service import Stage

RAW, MASKED = "raw", "masked"


class Reading(NamedTuple):
    seconds: float
    spans: int
    lag_records: int
    lag_seconds: float


class Sandbox:
    """The embedded broker keeps about 5 MB in each of a topic's four partitions."""

    def __init__(self) -> None:
        self._producer = Producer({"test.mock.num.brokers": 1, "compression.type": "lz4", **QUIET})
        (broker,) = self._producer.list_topics(RAW, timeout=30).brokers.values()
        self._producer.poll(0)  # takes the broker's start-up notice, which would else be printed
        self.brokers = f"{broker.host}:{broker.port}"
        config = Config.model_validate(
            {
                "kafka": {"brokers": self.brokers},
                "routes": [{"from": RAW, "to": MASKED}],
                "limits": {"output_record": "1MB", "drain": "1s"},
            }
        )
        self.stage = Stage(Lanes(config, FixedKey(Key(secrets.token_bytes(MIN_KEY_BYTES)))))

    def run(self, play: Callable[[], Awaitable[None]]) -> None:
        exits: list[SystemExit] = []

        async def play_once_ready() -> None:
            while not (self.stage.ready and self.stage.partitions):
                await asyncio.sleep(0.05)
            try:
                await play()
            except SystemExit as leaving:  # the output was closed. From a task, it would tear the loop down
                exits.append(leaving)
            self.stage.stop()

        with self.stage.lanes:
            self.stage.run(play_once_ready)
        if exits:
            raise exits[0]

    async def send_through(self, records: Sequence[traffic.Record]) -> list[bytes]:
        """The same records, read back from the masked topic. It must be the first use."""
        for record in records:
            self._producer.produce(RAW, record.value, record.key, partition=0)
        reader = Consumer({"bootstrap.servers": self.brokers, "group.id": "reader", **QUIET})
        reader.assign([TopicPartition(MASKED, 0, OFFSET_BEGINNING)])
        masked: list[bytes] = []
        while len(masked) < len(records):
            await asyncio.sleep(0.02)
            masked += [message.value() or b"" for message in reader.consume(len(records), 0)]
        reader.close()
        return masked

    async def flood(self, records: Sequence[traffic.Record], watch: Callable[[Reading], None]) -> None:
        """Send all at once, and call `watch` until the stage has caught up."""
        totals = self.stage.lanes.metrics.totals
        while any(partition.lag_records for partition in self.stage.partitions):
            await asyncio.sleep(0.01)
        before, expected = totals()["spans"], sum(len(record.span_ids) for record in records)
        started = time.monotonic()
        for record in records:
            self._producer.produce(RAW, record.value, record.key)
        while True:
            await asyncio.sleep(0.05)
            spans, partitions = totals()["spans"] - before, self.stage.partitions
            lag = sum(partition.lag_records for partition in partitions)
            age = max((partition.lag_seconds for partition in partitions), default=0)
            watch(Reading(time.monotonic() - started, spans, lag, age))
            if spans >= expected and not lag:
                return

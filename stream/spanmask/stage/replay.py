"""Masks the raw records that dead letters point to. Its own consumer group remembers which were tried."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

from confluent_kafka import OFFSET_STORED, Consumer, KafkaException, TopicPartition
from pydantic import ValidationError

from spanmask.errors import SpanmaskError
from spanmask.stage.cluster import PATIENCE_SECONDS, advise, open_reader, read_until
from spanmask.stage.dead_letters import DeadLetter
from spanmask.stage.lanes import Lanes
from spanmask.stage.logs import log
from spanmask.stage.progress import Partition, Record
from spanmask.stage.work import Work

LETTERS_AT_ONCE = 1000
WORTH_A_SEEK = 100  # offsets


class Replay:
    """`outcomes` counts records that were `delivered`, `failed` again, or are `gone` from the raw topic."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._config = lanes, lanes.config
        self._seen: set[tuple[str, int, int]] = set()
        self.outcomes: Counter[str] = Counter()

    def run(self) -> None:
        topics = self._lanes.cluster.topics()
        mailboxes = {self._config.outputs(topic)[1] for topic in topics if self._config.route_for(topic)}
        kafka, group = self._config.kafka, f"{self._config.group}.replay"
        try:
            with open_reader(kafka, group) as letters, open_reader(kafka, group) as raw:
                # A record that fails again gets a new letter, past these ends, for the next replay.
                ends = {
                    (topic, number): letters.get_watermark_offsets(
                        TopicPartition(topic, number), PATIENCE_SECONDS
                    )[1]
                    for topic in mailboxes & topics.keys()
                    for number in range(topics[topic])
                }
                for (topic, number), end in ends.items():
                    messages = read_until(letters, TopicPartition(topic, number, OFFSET_STORED), end)
                    while batch := list(islice(messages, LETTERS_AT_ONCE)):
                        self._replay(raw, batch, topics)
                        letters.commit(message=batch[-1], asynchronous=False)
        except KafkaException as error:
            raise SpanmaskError(f"cannot read from Kafka: {advise(error.args[0])}") from None

    def _replay(self, raw: Consumer, messages: list[Any], topics: dict[str, int]) -> None:
        positions = set()
        for message in messages:
            try:
                letter = DeadLetter.model_validate_json(message.value() or b"")
            except ValidationError:
                log(logging.WARNING, "not a dead letter", topic=message.topic(), offset=message.offset())
                continue
            if letter.group == self._config.group:
                if not self._config.route_for(letter.topic):
                    raise SpanmaskError(f"a dead letter is from {letter.topic!r}, which no route reads")
                positions.add((letter.topic, letter.partition, letter.offset))
        for (topic, number), group in groupby(sorted(positions - self._seen), lambda position: position[:2]):
            missing = {offset for _, _, offset in group}
            partition = Partition(topic, number)
            for record in _fetch(raw, topic, number, sorted(missing)) if topic in topics else ():
                missing.remove(record.offset)
                self._deliver(partition, record)
            for offset in sorted(missing):
                log(logging.ERROR, "the raw record is gone", topic=topic, partition=number, offset=offset)
            self.outcomes["gone"] += len(missing)
        self._seen |= positions

    def _deliver(self, partition: Partition, record: Record) -> None:
        (chunk,) = partition.cut([record], record.offset + 1)
        work = Work(self._lanes.lane(partition.topic), chunk)
        work.mask()
        receipt = self._lanes.sink.send(work.encode(), partition.number)
        self._lanes.sink.wait_for(receipt, PATIENCE_SECONDS)
        self.outcomes["failed" if work.failures else "delivered"] += 1


def _fetch(consumer: Consumer, topic: str, number: int, offsets: list[int]) -> Iterator[Record]:
    """Those of the records that are still there."""
    runs = [[offsets[0]]]
    for offset in offsets[1:]:
        if offset - runs[-1][-1] > WORTH_A_SEEK:
            runs.append([])
        runs[-1].append(offset)
    for run in runs:
        wanted = set(run)
        for message in read_until(consumer, TopicPartition(topic, number, run[0]), run[-1] + 1):
            if message.offset() in wanted:
                headers = message.headers() or ()
                yield Record(
                    message.offset(), message.timestamp()[1], message.key(), message.value(), headers
                )

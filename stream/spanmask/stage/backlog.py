"""What the raw topics hold now, and how much of it the group has committed since."""

from collections.abc import Mapping
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from spanmask.errors import SpanmaskError
from spanmask.stage.cluster import PATIENCE_SECONDS, QUIET, advise, committed
from spanmask.stage.config import Config


class Backlog:
    """Commits decide, not this instance's own work: other members may hold some of the partitions."""

    def __init__(self, config: Config, topics: Mapping[str, int]) -> None:
        self._consumer = Consumer({**config.kafka.client_settings(), **QUIET, "group.id": config.group})
        self._partitions = [TopicPartition(topic, n) for topic, count in topics.items() for n in range(count)]
        try:
            before = committed(self._consumer, self._partitions)
            self._offsets = [
                self._consumer.get_watermark_offsets(p, PATIENCE_SECONDS) for p in self._partitions
            ]
        except KafkaException as error:
            raise SpanmaskError(f"cannot find the end of the raw topics: {advise(error.args[0])}") from None
        # A commit past the end is from before the partition lost records, and proves nothing.
        self._stale = [at if at > end else None for at, (_, end) in zip(before, self._offsets, strict=True)]
        self.total = self.left = self._left(before)

    def measure(self) -> None:
        with suppress(SpanmaskError):  # the stage itself waits out an outage, and reports a refusal
            self.left = min(self._left(committed(self._consumer, self._partitions, attempts=1)), self.total)

    def _left(self, commits: list[int]) -> int:
        return sum(
            end - start if at == stale else max(end - max(at, start), 0)
            for at, stale, (start, end) in zip(commits, self._stale, self._offsets, strict=True)
        )

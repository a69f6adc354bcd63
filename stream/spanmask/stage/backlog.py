"""What the raw topics hold now, and how much of it the group has committed since."""

from collections.abc import Mapping

from confluent_kafka import Consumer, KafkaException, TopicPartition

from spanmask.errors import SpanmaskError
from spanmask.stage.cluster import QUIET, advise
from spanmask.stage.config import Config

PATIENCE_SECONDS = 30


class Backlog:
    """Commits decide, not this instance's own work: other members may hold some of the partitions."""

    def __init__(self, config: Config, topics: Mapping[str, int]) -> None:
        self._consumer = Consumer({**config.kafka.client_settings(), **QUIET, "group.id": config.group})
        try:
            self._offsets = {
                (topic, number): self._consumer.get_watermark_offsets(
                    TopicPartition(topic, number), PATIENCE_SECONDS
                )
                for topic, partitions in topics.items()
                for number in range(partitions)
            }
        except KafkaException as error:
            raise SpanmaskError(f"cannot find the end of the raw topics: {advise(error.args[0])}") from None
        self.total = self.left = sum(end - start for start, end in self._offsets.values())

    def measure(self) -> None:
        try:
            commits = self._consumer.committed([TopicPartition(*tp) for tp in self._offsets], timeout=2)
        except KafkaException:
            return  # the stage itself waits out an outage, and reports a refusal
        self.left = 0
        for commit in commits:
            start, end = self._offsets[commit.topic, commit.partition]
            self.left += max(end - max(commit.offset, start), 0)

"""Questions to the brokers about topics, and what to do when they do not answer."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AclOperation, AdminClient, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic
from pydantic import ValidationError

from spanmask.errors import ConfigError, SpanmaskError
from spanmask.stage.connection import Connection

PATIENCE_SECONDS = 60
# Failures reach us through callbacks. librdkafka would also print each, unstructured, many times a second.
QUIET: dict[str, Any] = {"logger": logging.getLogger("librdkafka"), "log_level": 2}
COMPACTED = "it is compacted, which deletes spans that share a key: set cleanup.policy=delete"
ADVICE = {
    KafkaError._AUTHENTICATION: "check the mechanism, username and password in kafka.sasl",
    KafkaError._SSL: "check kafka.tls: the authority, our certificate, and the name in the broker's",
    KafkaError._RESOLVE: "check the host names in kafka.brokers",
    KafkaError._TRANSPORT: "check kafka.brokers, and that kafka.tls and kafka.sasl fit that listener",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "grant this principal the ACLs for the topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "grant this principal Read on the group",
    KafkaError.UNKNOWN_TOPIC_OR_PART: "create it, by hand or with `spanmask check -c FILE --create-topics`",
    KafkaError.INVALID_TIMESTAMP: "give the topic the message.timestamp.* settings of the raw topic",
    KafkaError.INVALID_RECORD: "if the topic is compacted, set cleanup.policy=delete",
    KafkaError.MSG_SIZE_TOO_LARGE: "set limits.output_record to the topic's max.message.bytes",
}


def advise(error: KafkaError) -> str:
    code = error.code()
    if code == KafkaError._GAPLESS_GUARANTEE:  # the producer has given up, and quotes the broker's refusal
        code = next((known for known in ADVICE if KafkaError(known).str() in error.str()), code)
    return f"{error.str()}; {ADVICE[code]}" if code in ADVICE else error.str()


def plain_connection(brokers: str) -> Connection:
    try:
        return Connection.model_validate({"brokers": brokers})
    except ValidationError:
        raise ConfigError("write --brokers as host:port, with commas between") from None


class Cluster:
    def __init__(self, connection: Connection) -> None:
        self._brokers = ",".join(connection.brokers)
        self._failure: KafkaError | None = None
        settings: dict[str, Any] = connection.client_settings() | QUIET | {"error_cb": self._note}
        self._admin = AdminClient(settings)

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._failure = error

    def topics(self, keep_trying: Callable[[str], bool] = lambda _cause: False) -> dict[str, int]:
        """The partition counts of the topics that we may see."""
        while True:
            try:
                listed = self._admin.list_topics(timeout=5).topics
                return {name: len(t.partitions) for name, t in listed.items() if not name.startswith("__")}
            except KafkaException as error:
                self._admin.poll(0)
                failure = self._failure or error.args[0]
                cause = advise(failure)
                if failure.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) or not keep_trying(cause):
                    raise SpanmaskError(f"cannot reach Kafka at {self._brokers}: {cause}") from None

    def settings(self, topic: str) -> dict[str, str]:
        """The topic's configuration; empty if we may not read it."""
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        try:
            listed = self._admin.list_topics(timeout=5)
            if listed.controller_id not in listed.brokers:  # the request would wait for one, in vain
                return {}
            entries = self._admin.describe_configs([resource], request_timeout=5)[resource].result()
        except KafkaException:
            return {}
        return {name: entry.value for name, entry in entries.items()}

    def denies(self, operation: AclOperation, topic: str) -> bool:
        """Whether the brokers say that we may not. Not all of them tell."""
        asked = self._admin.describe_topics(
            TopicCollection([topic]), include_authorized_operations=True, request_timeout=5
        )
        try:
            allowed = asked[topic].result().authorized_operations
        except KafkaException:
            return False
        return allowed is not None and operation not in allowed

    def create(self, topic: str, partitions: int, settings: Mapping[str, object]) -> None:
        new = NewTopic(topic, partitions, config={name: str(value) for name, value in settings.items()})
        try:
            self._admin.create_topics([new], request_timeout=15)[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise SpanmaskError(f"cannot create the topic {topic!r}: {advise(error.args[0])}") from None


def open_reader(connection: Connection, group: str) -> closing[Consumer]:
    """A consumer that is assigned partitions by hand: it never joins the group, or commits unasked."""
    settings = {
        "group.id": group,
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 50,
        "queued.max.messages.kbytes": 4096,
        # Once that queue is full, the default is to rest for a second.
        "fetch.queue.backoff.ms": 10,
    }
    return closing(Consumer(connection.client_settings() | QUIET | settings))


def committed(consumer: Consumer, partitions: list[TopicPartition], attempts: int = 15) -> list[int]:
    """The offsets of the consumer's group; negative where it has none."""
    for _ in range(attempts):  # a new cluster takes a while to elect a coordinator
        with suppress(KafkaException):
            return [commit.offset for commit in consumer.committed(partitions, timeout=2)]
        if (event := consumer.poll(0)) is not None and (refusal := event.error()):
            raise SpanmaskError(f"cannot read the group's offsets: {advise(refusal)}")
    raise SpanmaskError("the group's coordinator does not answer: is the topic __consumer_offsets healthy?")


def read_until(consumer: Consumer, start: TopicPartition, end: int) -> Iterator[Any]:
    """A partition's messages before the offset `end`. The consumer is from `open_reader`."""
    consumer.assign([start])
    while True:
        message: Any = consumer.poll(PATIENCE_SECONDS)
        if message is None:
            raise SpanmaskError(f"{start.topic} gave nothing for {PATIENCE_SECONDS} seconds")
        if message.error() and message.error().code() != KafkaError._PARTITION_EOF:
            raise KafkaException(message.error())
        if message.error() or message.offset() >= end:
            return
        drop_unreadable_headers(message)
        yield message


def drop_unreadable_headers(message: Any) -> bool:
    """Whether a header's name was not UTF-8. Call it before `headers()`, which is then safe."""
    try:
        message.headers()
    except (SystemError, UnicodeDecodeError):
        message.set_headers([])  # the client keeps a half-made list, and to read that crashes Python
        return True
    return False


def is_compacted(settings: Mapping[str, str]) -> bool:
    return "compact" in settings.get("cleanup.policy", "")


def retention_seconds(settings: Mapping[str, str]) -> float | None:
    """None if it is not known."""
    if "retention.ms" not in settings:
        return None
    for_ever = int(settings["retention.ms"]) < 0 or "delete" not in settings["cleanup.policy"]
    return float("inf") if for_ever else int(settings["retention.ms"]) / 1000

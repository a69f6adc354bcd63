"""A real one-node Apache Kafka broker in KRaft mode."""

import subprocess
import time
import uuid
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.servers.processes import Process, free_port, listening, wait_until
from tests.servers.programs import program

QUICK_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.cleaner.backoff.ms": 1000,
    # How long a killed broker waits before it may register again.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}


class Kafka:
    """`with Kafka(folder) as kafka:` serves plain text at `kafka.brokers`.

    `listeners` names more protocols, such as "SASL_SSL"; `kafka.address("SASL_SSL")` is where each listens.
    """

    def __init__(self, folder, properties=None, format_arguments=(), listeners=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.ports = {name: free_port() for name in ("PLAINTEXT", "CONTROLLER", *listeners)}
        self.brokers = self.address("PLAINTEXT")
        settings = {
            **ONE_NODE,
            "log.dirs": self.folder / "data",
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in self.ports),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.ports
            ),
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            **(properties or {}),
        }
        self.settings = self.folder / "server.properties"
        self.settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.java = ["java", *QUICK_JVM, "-cp", program("kafka") / "*"]
        formatting = ["format", "-t", "c3Bhbm1hc2stdGVzdHMtMQ", "-c", self.settings, *format_arguments]
        formatted = subprocess.run(
            [*self.java, "kafka.tools.StorageTool", *formatting], capture_output=True, text=True
        )
        assert formatted.returncode == 0, formatted.stdout + formatted.stderr[-2000:]

    def address(self, listener):
        return f"127.0.0.1:{self.ports[listener]}"

    def start(self):
        self.process = Process([*self.java, "kafka.Kafka", self.settings], self.folder / "kafka.log")
        try:
            self.process.wait_until(lambda: listening(self.ports["PLAINTEXT"]), "Kafka's port")
            self.admin = AdminClient(self.client_settings())
            self.process.wait_until(lambda: self.admin.list_topics(timeout=60).brokers, "Kafka")
        except BaseException:
            self.process.kill()
            raise
        return self

    def stop(self, kill=False):
        self.admin = None
        if kill:
            self.process.kill()
        else:
            self.process.stop()

    def restart(self, kill=False):
        self.stop(kill)
        self.start()

    __enter__ = start

    def __exit__(self, *_):
        self.stop(kill=True)

    def client_settings(self, more=None):
        return {"bootstrap.servers": self.brokers, "log_level": 2, **(more or {})}

    def create_topic(self, name, partitions=1, config=None):
        topic = NewTopic(name, partitions, config={key: str(value) for key, value in (config or {}).items()})
        self.admin.create_topics([topic])[name].result(60)
        wait_until(lambda: self.admin.list_topics(name, timeout=60).topics[name].partitions, name)
        return name

    def topic(self, prefix="topic", partitions=1, config=None):
        """Create a topic that no other test uses, and return its name."""
        return self.create_topic(f"{prefix}-{uuid.uuid4().hex[:8]}", partitions, config)

    def produce(self, topic, records, settings=None):
        """Each record is a value, or a dict of arguments for `Producer.produce`."""
        failures = []
        # A new partition may refuse the first batch, and retrying must not reorder it.
        producer = Producer(self.client_settings({"max.in.flight": 1, **(settings or {})}))
        for count, record in enumerate(records, 1):
            arguments = record if isinstance(record, dict) else {"value": record}
            producer.produce(
                topic, on_delivery=lambda error, _: error and failures.append(error), **arguments
            )
            if count % 10_000 == 0:
                producer.flush(120)
        assert producer.flush(120) == 0
        assert not failures

    def consume(self, topic, count=None, timeout=120):
        """The topic's messages from its start: the first `count`, or without one, all that it holds now."""
        settings = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.client_settings({**settings, "fetch.wait.max.ms": 100}))
        messages, deadline = [], time.monotonic() + timeout
        try:
            unread = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
            assert unread, f"no topic {topic}"
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
            while unread if count is None else len(messages) < count:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{topic} gave {len(messages)} messages in {timeout} s")
                if (message := consumer.poll(0.5)) is None:
                    continue
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    raise KafkaException(message.error())
        finally:
            consumer.close()
        return messages

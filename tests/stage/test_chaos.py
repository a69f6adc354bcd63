"""Two instances, and everything going wrong in turn. `make chaos` runs the long form."""

import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from ahocorasick_rs import BytesAhoCorasick
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from spanmask import traffic
from tests.servers.kafka import Kafka
from tests.servers.processes import wait_until
from tests.stage.harness import Deployment, chats, entries, source_of

pytestmark = pytest.mark.real_server

PARTITIONS = {"plain": 4, "compacted": 1, "transactional": 2}
COMPACT_AT_ONCE = {"cleanup.policy": "compact", "segment.ms": 500, "min.cleanable.dirty.ratio": 0.01}
FEED_SECONDS = 4


class Chaos:
    def __init__(self, kafka, deployment):
        self.kafka, self.deployment = kafka, deployment
        for name, partitions in PARTITIONS.items():
            kafka.create_topic(f"raw.{name}", partitions, COMPACT_AT_ONCE if name == "compacted" else {})
            kafka.create_topic(f"masked.{name}", partitions)
        deployment.configure(
            {"from": "raw.*", "to": "masked.{match}", "format": "otlp-proto", "policy": "default"}
        )
        self.expected, self.aborted, self.planted, self.scraped = set(), set(), set(), []
        self.poisoned = 0
        self.running = []

    def feed_compacted(self, records):
        """Between the records that last are others that a tombstone removes, which leaves gaps."""
        written = []
        for record in records:
            self.expected.update(record.span_ids)
            written += [{"key": record.span_ids[0], "value": record.value}, {"key": "gone", "value": b""}]
        self.kafka.produce("raw.compacted", [*written, {"key": "gone", "value": None}], {"max.in.flight": 5})

    def feed_transactional(self, records):
        producer = Producer(self.kafka.client_settings({"transactional.id": "chaos", "log_level": 0}))
        producer.init_transactions(120)
        for number in range(5):
            producer.begin_transaction()
            for record in records[number::5]:
                producer.produce("raw.transactional", record.value, record.key)
                (self.aborted if number == 3 else self.expected).update(record.span_ids)
            producer.flush(120)
            (producer.abort_transaction if number == 3 else producer.commit_transaction)(120)

    def feed_plain(self, records):
        producer = Producer(self.kafka.client_settings({"enable.idempotence": True, "log_level": 0}))
        for number, record in enumerate(records):
            producer.produce("raw.plain", record.value, record.key)
            self.expected.update(record.span_ids)
            if number % 500 == 0:
                producer.produce("raw.plain", b"<html>" + record.value, record.key)
                producer.produce("raw.plain", None, record.key)
                self.poisoned += 1
            if number % 50 == 0:
                time.sleep(50 * FEED_SECONDS / len(records))
        assert producer.flush(180) == 0

    def play(self, disturb, seed, spans):
        conversations = chats(spans // 13, seed)
        self.planted |= {planted.value for chat in conversations for planted in chat.planted}
        records = list(traffic.records(conversations))
        tenth = len(records) // 10
        self.feed_compacted(records[:tenth])
        while len(self.running) < 2:
            self.running.append(self.deployment.start())
        for instance in self.running:
            instance.wait_until(
                lambda instance=instance: instance.samples("spanmask_lag_records"), "partitions"
            )
        self.feed_transactional(records[tenth : 2 * tenth])
        with ThreadPoolExecutor() as background:
            feeding = background.submit(self.feed_plain, records[2 * tenth :])
            time.sleep(FEED_SECONDS / 3)
            self.scraped += [instance.get("/metrics") or "" for instance in self.running]
            disturb(self)
            feeding.result()

    def kill_9(self):
        self.running.pop(0).kill()

    def sigterm(self):
        assert self.running.pop(0).stop() == 0

    def kill_workers(self):
        for instance in self.running:
            for worker in instance.workers:
                worker.kill()

    def freeze_past_the_session(self):
        """It wakes with records in hand from partitions that are now another's."""
        self.running[0].popen.send_signal(signal.SIGSTOP)
        time.sleep(7)
        self.running[0].popen.send_signal(signal.SIGCONT)

    def restart_broker(self):
        self.kafka.restart(kill=True)

    def caught_up(self):
        for instance in self.running:
            assert instance.popen.poll() is None, instance.output[-4000:]
        for name, partitions in PARTITIONS.items():
            for number in range(partitions):
                if self.deployment.committed(f"raw.{name}", number) < self.end(f"raw.{name}", number):
                    return False
        return True

    def end(self, topic, number):
        (listed,) = self.kafka.admin.list_offsets(
            {TopicPartition(topic, number): OffsetSpec.latest()}
        ).values()
        return listed.result(60).offset


DISTURBANCES = [
    Chaos.kill_9,
    Chaos.kill_workers,
    Chaos.sigterm,
    Chaos.freeze_past_the_session,
    Chaos.restart_broker,
]


def leaks(planted, texts):
    """A run of digits counts only on its own: ids, times and measurements hold every short one by chance."""
    search, found = BytesAhoCorasick([value.encode() for value in planted]), Counter()
    for text in texts:
        for _, start, end in search.find_matches_as_indexes(text):
            neighbours = text[start - 1 : start] + text[end : end + 1].strip(b".")
            if not (text[start:end].isdigit() and set(neighbours) & set(b"0123456789abcdef.")):
                found[text[start:end]] += 1
    return found


@pytest.mark.parametrize(
    ("spans", "rounds"),
    [pytest.param(10_000, 1, id="short"), pytest.param(200_000, 3, id="long", marks=pytest.mark.soak)],
)
def test_nothing_is_lost_reordered_or_leaked(tmp_path, spans, rounds):
    with Kafka(tmp_path / "kafka") as kafka, Deployment(kafka, tmp_path) as deployment:
        chaos = Chaos(kafka, deployment)
        for seed, disturb in enumerate(DISTURBANCES * rounds):
            chaos.play(disturb, seed, spans // (len(DISTURBANCES) * rounds))
        wait_until(chaos.caught_up, "the commits", timeout=900, interval=2)
        chaos.scraped += [instance.get("/metrics") for instance in chaos.running]
        assert [instance.stop() for instance in chaos.running] == [0, 0]
        received = [
            message for name in PARTITIONS for message in kafka.consume(f"masked.{name}", timeout=600)
        ]
        letters = deployment.letters()
        compacted = len(kafka.consume("raw.compacted")) < chaos.end("raw.compacted", 0)

    delivered = Counter(item.span_id for message in received for item in entries([message]))
    first_deliveries = defaultdict(dict)
    for topic, partition, offset in map(source_of, received):
        first_deliveries[topic, partition][offset] = None
    told = [repr(letters), *chaos.scraped, *(instance.output for instance in deployment.instances)]
    leaked = leaks(chaos.planted, [*(message.value() for message in received), *map(str.encode, told)])
    print(
        f"\n{len(chaos.expected):,} spans, {len(chaos.expected - delivered.keys())} lost, "
        f"{delivered.total() - len(delivered):,} repeated; {len(leaked)} of {len(chaos.planted):,} "
        f"planted values leaked; {chaos.poisoned} poison records; {len(deployment.instances)} starts"
    )
    assert len(chaos.expected) >= spans
    assert delivered.keys() == chaos.expected
    assert chaos.aborted
    assert compacted
    assert all(list(offsets) == sorted(offsets) for offsets in first_deliveries.values())
    assert len({(letter["partition"], letter["offset"]) for letter in letters}) == chaos.poisoned
    assert not leaked

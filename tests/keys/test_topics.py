import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.keys.harness import PERSON, held_the_person, items, masked, raw, spanmask

HOUR = 3600


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def test_erase_lists_positions_and_when_they_expire(kafka, old_key):
    settings = {"retention.ms": str(48 * HOUR * 1000), "segment.ms": str(HOUR * 1000)}
    topic, now = kafka.topic("masked", partitions=2, config=settings), int(time.time())
    spans = raw("otlp-proto", batch=1)
    records = [
        {"value": value, "partition": number % 2, "timestamp": now * 1000}
        for number, value in enumerate(masked(spans, "otlp-proto"))
    ]
    kafka.produce(topic, [*records, {"value": None, "key": b"tombstone", "partition": 0}])
    command = ["erase", *PERSON, "--topic", topic, "--brokers", kafka.brokers, "--key-file", old_key]

    fate = f"expires {iso(now + 48 * HOUR)[:16]}Z to {iso(now + 49 * HOUR)[:16]}Z"
    assert set(spanmask(*command).stdout.splitlines()) == {
        f"{topic}/{number % 2}@{number // 2} ({fate})\tspan\t{item.trace_id}\t{item.span_id}"
        for number, item in enumerate(items(spans, "otlp-proto"))
        if held_the_person(item)
    }
    assert "cannot delete single records" in spanmask(*command, "--apply", status=2).stderr


def test_erase_takes_the_format_from_the_route_and_reads_keys(kafka, config):
    topic = kafka.topic("masked", config={"retention.ms": "-1"})
    placeholder = spanmask("token", "key=customer-7").stdout.strip()
    kafka.produce(topic, [b"{}", {"value": b"{}", "key": placeholder.encode()}])
    path = config(
        f"kafka: {{brokers: '{kafka.brokers}'}}\nroutes: [{{from: raw, to: {topic}, format: json}}]"
    )
    listed = spanmask("erase", "key=customer-7", "--topic", topic, "-c", path).stdout
    assert listed == f"{topic}/0@1 (kept for ever)\tspan\t-\t-\n"


@pytest.fixture
def aged(kafka):
    """A topic, and a time before which lie two records of its first partition and all of its second."""
    topic, now = kafka.topic("raw", partitions=3), int(time.time())
    ages = [(0, 3), (0, 2), (0, 1), (0, 0), (1, 3)]
    records = [
        {"value": b"%d" % age, "partition": p, "timestamp": (now - age * HOUR) * 1000} for p, age in ages
    ]
    kafka.produce(topic, records)
    return topic, iso(now - HOUR)


def test_purge_deletes_what_lies_before(kafka, aged):
    topic, before = aged
    command = ["purge", "--topic", topic, "--brokers", kafka.brokers, "--before", before]
    assert spanmask(*command).stdout == f"{topic}/0\t2\n{topic}/1\t1\n{topic}/2\t0\n"
    assert len(kafka.consume(topic)) == 5
    assert "Deleted 3 records" in spanmask(*command, "--apply").stderr
    assert [message.value() for message in kafka.consume(topic)] == [b"1", b"0"]


def test_purge_spares_what_the_stage_has_not_masked(kafka, aged, config):
    topic, before = aged
    path = config(
        f"kafka: {{brokers: '{kafka.brokers}'}}\ngroup: {topic}\nroutes: [{{from: {topic}, to: b}}]"
    )
    command = ["purge", "--topic", topic, "-c", path, "--before", before]
    assert "yet to mask 3" in spanmask(*command, "--apply", status=2).stderr
    assert "Found 3" in spanmask(*command, "--even-unmasked").stderr
    consumer = Consumer(kafka.client_settings({"group.id": topic}))
    consumer.commit(offsets=[TopicPartition(topic, 0, 2), TopicPartition(topic, 1, 1)], asynchronous=False)
    consumer.close()
    assert "Deleted 3" in spanmask(*command, "--apply").stderr


def test_a_topic_that_forbids_deletion_or_does_not_exist(kafka):
    topic = kafka.topic("compacted", config={"cleanup.policy": "compact"})
    kafka.produce(topic, [{"value": b"a", "key": b"a"}])
    command = ["purge", "--brokers", kafka.brokers, "--before", "2200-01-01", "--apply", "--topic"]
    assert "policy" in spanmask(*command, topic, status=1).stderr.lower()
    assert "no topic" in spanmask(*command, "absent", status=2).stderr
    assert "only from the start" in spanmask(*command, topic, "--from", "2025-01-01", status=2).stderr

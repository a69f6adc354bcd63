"""Faults that others have met in a running stage."""

import json
import time
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from spanmask import traffic
from tests.servers.kafka import Kafka
from tests.stage.harness import (
    EMAIL,
    Deployment,
    Latin1,
    chats,
    entries,
    numbers,
    produce_batch,
    source_of,
    span,
    spanmask,
)

DEAD_LETTER_SCHEMA = Path(__file__).parents[2] / "schemas" / "dead-letter.v1.schema.json"
POISON = f"<html>oops {EMAIL}".encode()


def delete_before(kafka, topic, offset):
    (deleted,) = kafka.admin.delete_records([TopicPartition(topic, 0, offset)]).values()
    deleted.result(60)


def test_poison_becomes_a_dead_letter_and_a_tombstone_is_dropped(deployment, kafka):
    deployment.configure(deployment.route())
    too_deep = b'{"a":' * 50_000 + b"1" + b"}" * 50_000
    tombstone = {"key": EMAIL.encode(), "value": None}
    kafka.produce(
        deployment.raw, [span(0), {"key": EMAIL.encode(), "value": POISON}, tombstone, too_deep, span(4)]
    )
    stage = deployment.start()
    stage.wait_until(lambda: deployment.committed() == 5)

    assert numbers(kafka.consume(deployment.masked)) == [0, 4]
    letters = deployment.letters()
    assert [(letter["offset"], letter["reason"]) for letter in letters] == [
        (1, "undecodable"),
        (3, "too_deep"),
    ]
    jsonschema.validate(letters[0], json.loads(DEAD_LETTER_SCHEMA.read_text()))
    assert stage.metric("spanmask_dead_letters_total") == 2
    assert stage.metric("spanmask_tombstones_total") == 1
    told = [
        stage.output,
        stage.get("/metrics"),
        *(repr((m.key(), m.value())) for m in kafka.consume(deployment.dead_letters)),
    ]
    assert not any("oops" in text or EMAIL in text for text in told)


def test_a_header_name_that_is_not_utf_8_stops_nothing(deployment, kafka):
    deployment.configure(deployment.route(2, headers=["x-region"]))
    headers = [(Latin1(f"{EMAIL}é"), b"1"), ("x-region", b"eu")]
    kafka.produce(deployment.raw, [{"value": span(n), "partition": n % 2} for n in range(10)])
    records = [(None, span(10), []), (None, span(11), headers), (None, span(12), [])]
    produce_batch(kafka, deployment.raw, records, partition=1, codec=3)
    produce_batch(kafka, deployment.raw, [(None, POISON, headers), (None, span(13), [])])
    told = deployment.run_to_end()
    assert "not UTF-8" in told
    assert EMAIL not in told
    received = kafka.consume(deployment.masked)
    assert sorted(numbers(received)) == list(range(14))
    kept = received[numbers(received).index(11)].headers()
    assert [name for name, _ in kept] == ["x-region", "spanmask.source"]


def test_what_outgrows_the_topic_is_split_or_loses_its_largest_field(deployment, kafka):
    plain = deployment.route(name="plain")
    batches = deployment.route(masked_config={"max.message.bytes": 20_000}, format="otlp-proto")
    deployment.configure(plain, batches, kafka={"brokers": kafka.brokers, "compression": "none"})
    emails = " ".join(f"{number:x}@b.co" for number in range(95_000))[:990_000]
    kafka.produce(plain["from"], [span(0, output=emails, name="kept"), span(1)])
    sent = list(traffic.records(chats(20), batch=150))
    kafka.produce(batches["from"], [record.value for record in sent])
    stage = deployment.start()
    stage.wait_until(lambda: stage.metric("spanmask_records_total", direction="in") == 2 + len(sent))

    large, following = (json.loads(message.value()) for message in kafka.consume(plain["to"]))
    assert large["output"].startswith("<text:")
    assert (large["name"], large["prompt"]) == ("kept", following["prompt"])
    assert stage.metric("spanmask_replaced_whole_total", reason="does_not_fit") == 1
    received = entries(kafka.consume(batches["to"]))
    assert [item.span_id for item in received] == [id for record in sent for id in record.span_ids]
    assert stage.metric("spanmask_split_records_total") == sum(len(r.value) > 20_000 for r in sent) > 0


def test_transactions_leave_no_lag_and_aborted_records_stay_out(deployment, kafka):
    deployment.configure(deployment.route())
    producer = Producer(kafka.client_settings({"transactional.id": deployment.group}))
    producer.init_transactions(60)
    for number, end in enumerate([producer.commit_transaction] * 3 + [producer.abort_transaction]):
        producer.begin_transaction()
        producer.produce(deployment.raw, span(number))
        producer.flush(60)
        end(60)
    stage = deployment.start()
    stage.wait_until(lambda: deployment.committed() == 8)
    assert numbers(kafka.consume(deployment.masked)) == [0, 1, 2]
    assert stage.samples("spanmask_lag_records") == stage.samples("spanmask_lag_seconds") == [0]


def test_a_stall_shows_in_lag_and_health_and_a_kill_then_loses_nothing(deployment, kafka):
    deployment.configure(deployment.route(policy="default"), limits={"stall": "3s", "queue": "20kB"})
    stage = deployment.start().wait_ready()
    assert stage.get("/healthz")
    (worker,) = stage.workers
    worker.suspend()
    held = span(0, prompt="Please ask Rosalind Whitfield to call me back.")
    quick = [json.dumps({"span_id": f"{number:016x}", "seq": number}).encode() for number in range(1, 5000)]
    kafka.produce(deployment.raw, [held])
    stage.wait_until(lambda: stage.metric("spanmask_pool_queue_texts"))
    kafka.produce(deployment.raw, quick)

    stage.wait_until(lambda: stage.metric("spanmask_lag_records") == 5000)
    stage.wait_until(lambda: stage.get("/healthz") is None)
    age = stage.metric("spanmask_lag_seconds")
    time.sleep(1)
    assert stage.metric("spanmask_lag_seconds") >= age + 1 > 3
    assert stage.metric("spanmask_queue_bytes") < 200_000
    assert (deployment.committed(), kafka.consume(deployment.masked)) == (0, [])

    stage.kill()
    deployment.run_to_end()
    received = kafka.consume(deployment.masked)
    assert numbers(received) == list(range(5000))
    assert b"Whitfield" not in received[0].value()


def test_a_hung_worker_is_replaced_and_its_span_delivered(deployment, kafka):
    (deployment.folder / "impatient.yaml").write_text("recogniser: {timeout: 3}\n")
    deployment.configure(deployment.route(policy="impatient.yaml"))
    stage = deployment.start().wait_ready()
    stage.workers[0].suspend()
    kafka.produce(deployment.raw, [span(0, prompt="Please ask Rosalind Whitfield to call me back."), span(1)])
    stage.wait_until(lambda: stage.get("/healthz") and deployment.committed() == 2)
    assert stage.metric("spanmask_pool_restarts_total") == 1
    assert b"Whitfield" not in kafka.consume(deployment.masked)[0].value()


def test_kill_9_in_mid_stream_loses_nothing(deployment, kafka):
    deployment.configure(deployment.route())
    kafka.produce(deployment.raw, map(span, range(40_000)))
    stage = deployment.start()
    kafka.consume(deployment.masked, 3000)
    stage.kill()
    assert len(kafka.consume(deployment.masked)) < 40_000
    deployment.run_to_end()
    assert list(dict.fromkeys(numbers(kafka.consume(deployment.masked)))) == list(range(40_000))


def test_a_refused_record_is_never_committed(deployment, kafka):
    deployment.configure(deployment.route(masked_config={"message.timestamp.before.max.ms": 1}))
    kafka.produce(deployment.raw, [span(0)])
    assert "message.timestamp.* settings" in deployment.run_to_end(status=1)
    assert deployment.committed() <= 0


def test_a_run_of_dead_letters_stops_it_and_restarts_drain_nothing(deployment, kafka):
    deployment.configure(deployment.route(), limits={"dead_letters_in_a_row": 3})
    kafka.produce(deployment.raw, [POISON, POISON, span(2), POISON, POISON, POISON])
    stage = deployment.start()
    stage.wait_until(lambda: deployment.committed() == 6)
    kafka.produce(deployment.raw, [POISON, span(7)])
    assert stage.popen.wait(60) == 1
    assert "from offset 3" in stage.output
    assert "from offset 3" in deployment.run_to_end(status=1)
    assert deployment.committed() == 3


def test_replay_delivers_dead_letters_once_the_cause_is_fixed(deployment, kafka):
    route = deployment.route(format="otlp-json")
    deployment.configure(route)
    kafka.produce(deployment.raw, [span(0), span(1), *[b"{}"] * 200, POISON])
    produce_batch(kafka, deployment.raw, [(b"k", span(203), [(Latin1("clé"), b"")])])
    deployment.run_to_end()
    delete_before(kafka, deployment.raw, 1)
    deployment.configure(route | {"format": "json"})

    first, second = (spanmask("replay", "-c", deployment.file) for _ in range(2))
    assert (first.returncode, first.stdout) == (1, "2 delivered, 1 failed again, 1 gone from the raw topic\n")
    assert second.stdout == "0 delivered, 1 failed again, 0 gone from the raw topic\n"
    replayed = kafka.consume(deployment.masked)[200:]
    assert numbers(replayed) == [source_of(message)[2] for message in replayed] == [1, 203]
    assert not any(EMAIL.encode() in message.value() for message in replayed)


def test_offsets_lost_to_retention_are_counted_and_logged(deployment, kafka):
    deployment.configure(deployment.route())
    kafka.produce(deployment.raw, map(span, range(2)))
    deployment.run_to_end()
    kafka.produce(deployment.raw, map(span, range(2, 10)))
    delete_before(kafka, deployment.raw, 7)
    stage = deployment.start()
    stage.wait_until(lambda: deployment.committed() == 10)
    assert numbers(kafka.consume(deployment.masked)) == [0, 1, 7, 8, 9]
    assert stage.metric("spanmask_lost_offsets_total") == 5
    assert [
        line["lost"] for line in map(json.loads, stage.output.splitlines()) if line["level"] == "error"
    ] == [5]


def test_a_commit_past_the_end_hides_no_record(deployment, kafka):
    """As after the raw topic was restored from an older copy."""
    deployment.configure(deployment.route())
    kafka.produce(deployment.raw, map(span, range(3)))
    with closing(Consumer(kafka.client_settings({"group.id": deployment.group}))) as consumer:
        consumer.commit(offsets=[TopicPartition(deployment.raw, 0, 100)], asynchronous=False)
    assert "shorter than it was" in deployment.run_to_end()
    assert numbers(kafka.consume(deployment.masked)) == [0, 1, 2]


def test_masked_output_fed_back_in_is_unchanged(deployment, kafka):
    first = deployment.route(name="first", format="otlp-proto", policy="default")
    again = deployment.route(name="again", format="otlp-proto", policy="default")
    deployment.configure(first, again)
    sent = [record.value for record in traffic.records(chats(5), batch=None)]
    kafka.produce(first["from"], sent)
    deployment.start()
    once = [message.value() for message in kafka.consume(first["to"], len(sent))]
    kafka.produce(again["from"], once)
    assert [message.value() for message in kafka.consume(again["to"], len(sent))] == once != sent


@pytest.mark.real_server
def test_sigterm_is_obeyed_while_the_broker_is_down(tmp_path):
    with Kafka(tmp_path / "kafka") as kafka, Deployment(kafka, tmp_path) as deployment:
        deployment.configure(deployment.route())
        stage = deployment.start().wait_ready()
        kafka.stop(kill=True)
        stage.wait_until(lambda: "will be tried again" in stage.output)
        assert stage.stop(timeout=45) == 0  # the grace period that a pod is given
        assert len(stage.output.splitlines()) < 100

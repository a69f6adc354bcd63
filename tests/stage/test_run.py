"""The stage on a real broker, when nothing goes wrong."""

import json
import subprocess
import time

import pytest

from spanmask import traffic
from tests.stage.harness import (
    COMMAND,
    EMAIL,
    Instance,
    chats,
    entries,
    keyed,
    numbers,
    source_of,
    span,
    spanmask,
)

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE_ID}-00f067aa0ba902b7-01".encode()


@pytest.mark.parametrize("format", ["otlp-proto", "otlp-json"])
def test_every_span_and_log_comes_out_masked_and_stamped(kafka, tmp_path, format):
    raw, masked = kafka.topic("raw", 3), kafka.topic("masked", 3)
    conversations = chats(20)
    sent = [*traffic.records(conversations, format, None), *traffic.records(conversations, f"{format}-logs")]
    kafka.produce(raw, keyed(sent))

    options = ["--brokers", kafka.brokers, "--from", raw, "--to", masked, "--format", format]
    with Instance(options, tmp_path / "log") as stage:
        count = sum(len(record.span_ids) for record in sent)
        stage.wait_until(lambda: stage.metric("spanmask_spans_total") == count)
        assert stage.samples("spanmask_lag_records", topic=raw) == [0, 0, 0]
        assert stage.samples("spanmask_lag_seconds", topic=raw) == [0, 0, 0]
        assert stage.metric("spanmask_latency_seconds_count") == len(sent)
        assert stage.metric("spanmask_findings_total", kind="email") > 0
        assert stage.metric("spanmask_pool_workers") == 1
        assert stage.stop() == 0
        assert json.loads(stage.output.splitlines()[-1])["spans"] == count

    received = kafka.consume(masked)
    items = entries(received, format)
    assert sorted(item.span_id for item in items) == sorted(id for record in sent for id in record.span_ids)
    assert all(item.get("spanmask.key_id") and item.get("spanmask.policy") for item in items)
    everything = b"".join(message.value() for message in received)
    assert [p for chat in conversations for p in chat.planted if p.value.encode() in everything] == []


def test_the_envelope_is_masked_and_the_position_kept(deployment, kafka, monkeypatch):
    monkeypatch.setenv("APP_VERSION", "1.2.3")  # common in a pod, and Faust would take it for its own
    deployment.configure(deployment.route(2, headers=["X-Tenant", "x-blob"]))
    produced = int(time.time() * 1000) - 60_000
    headers = [
        ("traceparent", TRACEPARENT),
        ("traceparent", EMAIL.encode()),
        ("tracestate", f"vendor={EMAIL}".encode()),
        ("x-tenant", f"acme, {EMAIL}".encode()),
        ("x-blob", b"\xff" + EMAIL.encode()),
        ("baggage", b"name=Ada"),
        ("spanmask.source", b"forged:0:0"),
    ]
    keys = [TRACE_ID.encode(), bytes.fromhex(TRACE_ID), b"0" * 32, EMAIL.encode(), EMAIL.encode(), None]
    record = {"value": span(trace_id=TRACE_ID), "headers": headers, "partition": 1, "timestamp": produced}
    kafka.produce(deployment.raw, [{**record, "key": key} for key in keys])
    deployment.run_to_end()

    received = kafka.consume(deployment.masked)
    assert [source_of(message) for message in received] == [(deployment.raw, 1, n) for n in range(6)]
    assert {(message.partition(), message.timestamp()[1]) for message in received} == {(1, produced)}
    as_text, as_bytes, look_alike, email, email_again, none = (message.key() for message in received)
    assert [as_text, as_bytes, none] == [*keys[:2], None]
    assert look_alike.startswith(b"<key:")
    assert email.startswith(b"<key:")
    assert email == email_again != look_alike
    kept = received[0].headers()
    assert [name for name, _ in kept] == [
        "traceparent",
        "tracestate",
        "x-tenant",
        "x-blob",
        "spanmask.source",
    ]
    assert kept[0][1] == TRACEPARENT
    assert kept[2][1].startswith(b"acme, u_")
    assert EMAIL not in repr(kept)


def test_patterns_templates_and_rules_choose_the_topic(deployment, kafka):
    prefix = deployment.group
    for name in ("in.eu", "out.eu", "tools.eu", "out.us", "tools.us", "vip"):
        kafka.create_topic(f"{prefix}.{name}")
    rules = [
        {"when": {"service.name": "nobody"}, "to": f"{prefix}.vip"},
        {
            "when": {"service.name": "support-agent", "gen_ai.operation.name": ["execute_tool", "other"]},
            "to": f"{prefix}.tools.{{match}}",
        },
    ]
    agents = {
        "from": f"{prefix}.in.*",
        "to": f"{prefix}.out.{{match}}",
        "format": "otlp-proto",
        "rules": rules,
    }
    plain = deployment.route(
        name="plain", scope="tenant", rules=[{"when": {"tier": 1}, "to": f"{prefix}.vip"}]
    )
    deployment.configure(agents, plain)
    story = traffic.story()
    records = keyed(traffic.records([story], batch=None))
    kafka.produce(f"{prefix}.in.eu", records)
    kafka.produce(deployment.raw, [span(0, tier="1", **{"tenant.id": "a"}), span(1, **{"tenant.id": "b"})])

    stage = deployment.start().wait_ready()
    kafka.produce(kafka.create_topic(f"{prefix}.in.us"), records)  # a topic that appears while it runs
    stage.wait_until(lambda: stage.metric("spanmask_spans_total") == 2 * len(story.spans) + 2)
    for region in ("eu", "us"):
        for name, is_tool in (("tools", True), ("out", False)):
            received = [item.span_id for item in entries(kafka.consume(f"{prefix}.{name}.{region}"))]
            assert received == [s.span_id for s in story.spans if (s.kind == "tool") == is_tool]
    vip, other = kafka.consume(f"{prefix}.vip"), kafka.consume(deployment.masked)
    assert (numbers(vip), numbers(other)) == ([0], [1])
    assert json.loads(vip[0].value())["prompt"] != json.loads(other[0].value())["prompt"]


def test_every_codec_is_read_and_each_run_takes_up_where_the_last_ended(deployment, kafka):
    route = deployment.route()
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        deployment.configure(route, kafka={"brokers": kafka.brokers, "compression": codec})
        kafka.produce(deployment.raw, [span(number, output="again " * 5000)], {"compression.type": codec})
        deployment.run_to_end()
    assert numbers(kafka.consume(deployment.masked)) == [0, 1, 2, 3]
    for topic in (deployment.raw, deployment.masked):
        assert sum(log.stat().st_size for log in kafka.folder.glob(f"data/{topic}-0/*.log")) < 10_000


def test_sigterm_drains_so_that_nothing_is_repeated(deployment, kafka):
    deployment.configure(deployment.route())
    kafka.produce(deployment.raw, map(span, range(40_000)))
    stage = deployment.start()
    kafka.consume(deployment.masked, 1)
    assert stage.stop() == 0
    assert deployment.committed() == len(kafka.consume(deployment.masked)) < 40_000
    deployment.run_to_end()
    assert numbers(kafka.consume(deployment.masked)) == list(range(40_000))


def test_a_rebalance_repeats_nothing_and_lag_leaves_with_the_partition(deployment, kafka):
    deployment.configure(
        deployment.route(2, raw_config={"retention.ms": 3_600_000}), limits={"session": "10s"}
    )
    first = deployment.start()
    first.wait_until(lambda: len(first.samples("spanmask_lag_seconds")) == 2)
    first.wait_until(lambda: first.metric("spanmask_raw_retention_seconds") == 3600)
    second, sent = deployment.start(), 0
    while not second.metric("spanmask_spans_total"):
        kafka.produce(
            deployment.raw, [{"value": span(n), "partition": n % 2} for n in range(sent, sent + 100)]
        )
        sent += 100
        assert second.popen.poll() is None
    second.wait_until(lambda: sum(each.metric("spanmask_spans_total") for each in (first, second)) >= sent)
    assert [len(each.samples("spanmask_lag_seconds")) for each in (first, second)] == [1, 1]
    assert sorted(numbers(kafka.consume(deployment.masked))) == list(range(sent))


def test_a_missing_destination_stops_it_at_start(deployment):
    deployment.configure(deployment.route(to="no-such-topic"))
    message = deployment.run_to_end(status=1)
    assert "no-such-topic" in message
    assert "--create-topics" in message


@pytest.mark.parametrize(
    ("cleanup", "limits"), [("compact", {}), ("compact,delete", {"output_record": "1MB"})]
)
def test_a_compacted_destination_stops_it_at_start(deployment, kafka, cleanup, limits):
    deployment.configure(deployment.route(masked_config={"cleanup.policy": cleanup}), limits=limits)
    kafka.produce(deployment.raw, [{"key": "same", "value": span(number)} for number in range(2)])
    assert f"'{deployment.masked}': it is compacted" in deployment.run_to_end(status=1)
    assert kafka.consume(deployment.masked) == []


@pytest.mark.parametrize(
    ("options", "key", "cause"),
    [
        (["--from", "a", "--to", "b"], None, "no key"),
        (["--from", "a", "--to", "a"], "00" * 32, "reads as a raw topic"),
        (["--from", "a"], "00" * 32, "--to"),
    ],
)
def test_wrong_use_exits_2_before_kafka_is_tried(kafka, options, key, cause):
    result = spanmask("run", "--brokers", kafka.brokers, *options, key=key)
    assert result.returncode == 2
    assert cause in result.stderr


def test_the_demo_leaves_quietly_when_its_reader_does():
    with subprocess.Popen([*COMMAND, "demo"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as demo:
        assert any(b"raw topic" in line for line in demo.stdout)
        demo.stdout.readline()
        demo.stdout.close()
        assert (demo.stderr.read(), demo.wait(60)) == (b"", 1)


def test_the_demo_shows_the_account_changing_at_turn_three():
    result = spanmask("demo", key=None)
    assert (result.returncode, result.stderr) == (0, "")
    first, second, third = (
        line.split()[3] for line in result.stdout.splitlines() if line.split()[:1] == ["turn"]
    )
    assert first == second != third
    assert third.startswith("ACCT-")
    assert "spans/s" in result.stdout
    masked_column = "".join(line.split("│")[3] for line in result.stdout.splitlines() if line.count("│") == 4)
    assert "masked.invalid" in masked_column
    assert [planted for planted in traffic.story().planted if planted.value in masked_column] == []

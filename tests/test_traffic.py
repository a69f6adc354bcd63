import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import pytest
from click.testing import CliRunner
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from stdnum import iban, luhn

from spanmask import traffic
from spanmask.cli import generate, main
from tests.servers.processes import free_port


def chats(count=20, **options):
    return list(islice(traffic.conversations(**options), count))


def values(conversations, *options):
    return [record.value for record in traffic.records(conversations, *options)]


def invoke(*arguments):
    return CliRunner().invoke(main, ["generate", *map(str, arguments)])


def test_a_seed_fixes_the_traffic():
    assert values(chats(seed=1)) == values(chats(seed=1)) != values(chats(seed=2))


@pytest.mark.parametrize("format", ["otlp-proto", "otlp-json", "json"])
def test_every_planted_value_is_in_its_conversation(format):
    for chat in [*chats(), traffic.story()]:
        text = b"".join(values([chat], format))
        assert [planted for planted in chat.planted if planted.value.encode() not in text] == []


def test_cards_and_ibans_pass_their_checksums():
    planted = [planted for chat in chats(50) for planted in chat.planted]
    assert {luhn.is_valid(value) for kind, value in planted if kind == "card"} == {True}
    assert {iban.is_valid(value) for kind, value in planted if kind == "iban"} == {True}


@pytest.mark.parametrize(
    ("suffix", "request_type"), [("", ExportTraceServiceRequest), ("-logs", ExportLogsServiceRequest)]
)
def test_json_and_protobuf_say_the_same(suffix, request_type):
    def to_base64(found):
        return f'{found[1]}":"{base64.b64encode(bytes.fromhex(found[2])).decode()}'

    (as_json,), (as_proto,) = (values(chats(), f"otlp-{f}{suffix}", 1000) for f in ("json", "proto"))
    plain = re.sub(r'(traceId|[sS]panId)":"(\w+)', to_base64, as_json.decode())
    assert ParseDict(json.loads(plain), request_type()) == request_type.FromString(as_proto)


@pytest.mark.parametrize("batch", [1, 7, None])
def test_batches_hold_every_span_once_and_are_keyed_by_their_one_trace(batch):
    trace_of = {span.span_id: span.trace_id for chat in chats() for span in chat.spans}
    records = list(traffic.records(chats(), batch=batch))
    assert [span_id for record in records for span_id in record.span_ids] == list(trace_of)
    for record in records:
        traces = {trace_of[span_id].encode() for span_id in record.span_ids}
        assert record.key == (traces.pop() if len(traces) == 1 else None)
        assert len(record.span_ids) <= batch if batch else record.key


@pytest.mark.parametrize("unique", [False, True])
def test_history_repeats_unless_text_is_unique(unique):
    attributes = [
        str(value)
        for chat in chats(unique=unique)
        for span in chat.spans
        for value in span.attributes.values()
    ]
    texts = re.findall(r'"content":"([^"]+)"', "".join(attributes))
    assert len(set(texts)) == len(texts) if unique else len(set(texts)) < len(texts) / 3


def test_the_story_transposes_two_digits_in_turn_three():
    lookup, second, third = (turn.calls[0] for turn in traffic.story().script)
    assert lookup.result["account_id"] == "ACCT-4471902"
    assert (second.arguments["account_id"], third.arguments["account_id"], third.result) == (
        "4471902",
        "4471920",
        [],
    )
    good = traffic.story(bug=False).script[2].calls[0]
    assert (good.arguments["account_id"], len(good.result)) == ("4471902", 2)


def test_generate_writes_a_file_and_the_planted_values(tmp_path):
    result = invoke("-n", 3, "--seed", 5, "-o", tmp_path / "out", "--planted", tmp_path / "planted")
    assert result.exit_code == 0
    assert (tmp_path / "out").read_bytes().splitlines() == values(chats(3, seed=5), "otlp-json", None)
    listed = [tuple(json.loads(line).values()) for line in (tmp_path / "planted").read_bytes().splitlines()]
    assert listed == [planted for chat in chats(3, seed=5) for planted in chat.planted]


def test_generate_produces_to_kafka(kafka):
    topic = kafka.topic()
    assert invoke("-n", 3, "--seed", 5, "--brokers", kafka.brokers, "--topic", topic).exit_code == 0
    expected = [record[:2] for record in traffic.records(chats(3, seed=5), batch=None)]
    assert [(message.key(), message.value()) for message in kafka.consume(topic)] == expected


@pytest.mark.parametrize(
    ("brokers", "status", "advice"),
    [("127.0.0.1:{}", 1, "Connection refused"), ("127.0.0.1", 2, "host:port")],
)
def test_generate_says_once_why_it_has_no_broker(brokers, status, advice, capfd):
    result = invoke("--brokers", brokers.format(free_port()), "--topic", "any")
    assert result.exit_code == status
    assert advice in result.output
    assert capfd.readouterr().err == ""


def test_generate_posts_logs_to_their_own_path():
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.path, self.headers["Content-Type"], body))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever).start()
        endpoint = f"http://127.0.0.1:{server.server_port}/"
        invoke("--story", "bad", "--seed", 0, "--format", "otlp-json-logs", "--endpoint", endpoint)
        server.shutdown()
    assert received == [
        ("/v1/logs", "application/json", v) for v in values([traffic.story()], "otlp-json-logs")
    ]


def test_the_rate_counts_spans(monkeypatch):
    slept = []
    monkeypatch.setattr(generate.time, "monotonic", lambda: sum(slept))
    monkeypatch.setattr(generate.time, "sleep", slept.append)
    list(generate.paced(traffic.records([traffic.story()], batch=4), rate=8))
    assert slept == [0, 0.5, 0.5]


def test_an_endpoint_that_is_down_is_named():
    result = invoke("--endpoint", f"http://127.0.0.1:{free_port()}")
    assert result.exit_code == 1
    assert "could not post to http://127.0.0.1" in result.output


@pytest.mark.parametrize(
    "arguments",
    [
        ["--topic", "t"],
        ["--format", "otlp-proto"],
        ["--endpoint", "localhost:4318"],
        ["-o", "-", "--endpoint", "x"],
    ],
)
def test_options_that_do_not_fit_are_wrong_use(arguments):
    assert invoke(*arguments).exit_code == 2

import json
import subprocess
import sys
from itertools import islice

import pytest
import yaml
from click.testing import CliRunner

from spanmask import traffic
from spanmask.audit.tripwire import Escape, Tripwire
from spanmask.audit.tripwire_consumer import Watch, watched_topics
from spanmask.cli import main
from spanmask.formats import DECODERS
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.keys import FixedKey, Key
from spanmask.stage.config import Config
from tests.servers.processes import Process, fetch, free_port
from tests.stage.harness import Latin1, produce_batch

IDS = {"trace_id": "ab" * 16, "span_id": "cd" * 8}
STAMP = {"spanmask.key_id": "AAAAAAAA"}
EMAIL = "ines.varga@example.com"
CHATS = list(islice(traffic.conversations(), 12))


def found(record, policy="default", format="json"):
    data = record if isinstance(record, bytes) else json.dumps(record).encode()
    return [escape for _, escape in Tripwire(load_policy(policy)).escapes([DECODERS[format](data)])]


def span(**attributes):
    return {**IDS, "attributes": {**STAMP, **attributes}}


def masked(values, format, policy="default"):
    documents = [DECODERS[format](value) for value in values]
    Engine(load_policy(policy), FixedKey(Key(bytes(range(32))))).mask(documents)
    return [document.encode() for document in documents]


def invoke(*arguments, **options):
    return CliRunner().invoke(main, ["tripwire", *map(str, arguments)], **options)


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("note", f"write to {EMAIL}", "email"),
        ("note", "https://shop.example/?to=ines.varga%40example.com&x=1", "email"),
        ("note", json.dumps(json.dumps(EMAIL).replace("@", "\\u0040")), "email"),
        ("note", "paid with 4111 1111 1111 1111", "card"),
        ("note", 4111111111111111, "card"),
        ("note", "to DE89 3704 0044 0532 0130 00 please", "iban"),
        ("note", "sent Bearer 9f8Zk2Lq7Xw1Rt5Yb3Nc", "secret"),
        ("password", "hunter2", "secret"),
        ("note", "about ACCT-4471902", "account"),
        ("account_id", 4471902, "account"),
        ("note", f"u_AAAAAAAAAAAA@masked.invalid or {EMAIL}", "email"),
    ],
)
def test_a_raw_value_in_a_stamped_span_is_found(name, value, kind):
    ((found_kind, attribute, *ids),) = found(span(**{name: value}))
    assert (found_kind, attribute.partition(".")[0], ids) == (kind, name, list(IDS.values()))


@pytest.mark.parametrize(
    "text",
    [
        "ACCT-S66LFYJX56NH for u_AAAAAAAAAAAA@masked.invalid, <tel:KGNM5Y4WNNCJ>",
        "the password is <secret:AAAAAAAAAAAA>",
        "4111 1111 1111 1112 fails its checksum",
        "took 4471902 ns in version 1.2.3",
    ],
)
def test_placeholders_and_near_misses_are_not(text):
    assert found(span(note=text)) == []


def test_a_span_without_a_stamp_is_a_finding():
    assert found({**IDS, "name": "chat"}) == [Escape("unstamped", "spanmask.key_id", *IDS.values())]


def test_the_policy_adds_shapes_and_drops_and_leaves_values_alone(tmp_path):
    policy = tmp_path / "policy.yaml"
    rules = {"kinds": {"claim": {"pattern": r"CLM-\d{6}"}}, "fields": {"debug": "drop"}, "leave": [EMAIL]}
    policy.write_text(yaml.safe_dump(rules))
    record = span(note=f"CLM-123456 from {EMAIL}", debug="anything")
    assert [escape[:2] for escape in found(record, policy)] == [("claim", "note"), ("undropped", "debug")]


def test_an_allowlist_does_not_hide_what_an_unlisted_field_holds():
    assert [escape.kind for escape in found(span(unheard_of=EMAIL), "strict")] == ["email"]


def test_text_too_deep_to_examine_is_not_taken_for_clean():
    assert [escape.kind for escape in found(span(note="[" * 5000 + "]" * 5000))] == ["unreadable"]


@pytest.mark.parametrize("value", [EMAIL, "ACCT-4471902"])
def test_a_value_in_a_key_or_an_id_is_not_shown(value):
    escapes = found({"trace_id": value, "span_id": "s1", "attributes": {**STAMP, "by": {value: EMAIL}}})
    assert {(escape.trace_id, escape.span_id) for escape in escapes} == {("*", "s1")}
    assert value not in repr(escapes)


def test_a_finding_in_a_resource_names_one_of_its_spans():
    record = next(traffic.records(CHATS, "otlp-json"))
    request = json.loads(masked([record.value], "otlp-json")[0])
    request["resourceSpans"][0]["resource"]["attributes"].append(
        {"key": "by", "value": {"stringValue": EMAIL}}
    )
    assert found(request) == [Escape("email", "by", record.key.decode(), *record.span_ids)]


@pytest.mark.parametrize("policy", ["default", "strict"])
@pytest.mark.parametrize("format", traffic.FORMATS)
def test_it_is_silent_on_masked_traffic_and_names_every_raw_span(format, policy):
    records = list(traffic.records(CHATS, format, None))
    raw, format = [record.value for record in records], format.removesuffix("-logs")
    tripwire = Tripwire(load_policy(policy))

    def escapes(values):
        return [escape for _, escape in tripwire.escapes([DECODERS[format](value) for value in values])]

    assert escapes(masked(raw, format, policy)) == []
    loud = escapes(raw)
    assert {escape.span_id for escape in loud} == {id_ for record in records for id_ in record.span_ids}
    assert "email" in {escape.kind for escape in loud}


def test_files_with_an_escape_exit_1_and_stay_as_they_are(tmp_path):
    text = f"\ufeff{json.dumps(span())}\r\n\r\n{json.dumps(span(note=EMAIL))}\r\n".encode()
    file = tmp_path / "spans.jsonl"
    file.write_bytes(text)
    result = invoke(tmp_path)
    assert result.exit_code == 1
    assert result.stdout == f"{file}:3: email at note trace {IDS['trace_id']} span {IDS['span_id']}\n"
    assert result.stderr == "Examined 2 spans: 1 email.\n"
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], text)


def test_clean_input_exits_0():
    result = invoke("-", input=json.dumps(span()))
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "Examined 1 span: nothing found.\n")


def test_an_unreadable_line_is_a_finding_and_the_next_is_examined():
    result = invoke("-", "--json", input=f"\nnot JSON: {EMAIL}\n{json.dumps(span(note=EMAIL))}\n")
    place = {"version": 1, "file": "-"}
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {**place, "line": 2, "kind": "unreadable", "attribute": "", "trace_id": "", "span_id": ""},
        {**place, "line": 3, "kind": "email", "attribute": "note", **IDS},
    ]
    assert result.exit_code == 1
    assert EMAIL not in result.output


def test_a_file_that_ends_inside_a_record_is_a_finding(tmp_path):
    (clean,) = masked([next(traffic.records(CHATS)).value], "otlp-proto")
    (tmp_path / "spans.pb").write_bytes((2 * (len(clean).to_bytes(4) + clean))[:-9])
    result = invoke(tmp_path / "spans.pb")
    assert (result.exit_code, result.stderr) == (1, "Examined 1 span: 1 unreadable.\n")
    assert result.stdout.startswith(f"{tmp_path}/spans.pb:2: unreadable")


def test_nothing_to_examine_is_wrong_use(tmp_path):
    for arguments in [], [tmp_path], [tmp_path / "absent"], ["-", "-c", "x"], ["-c", "x", "-p", "strict"]:
        assert invoke(*arguments).exit_code == 2


def test_files_need_no_kafka_client():
    script = "import sys, spanmask.cli.tripwire; print({'confluent_kafka', 'faust'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_wide_pattern_never_watches_raw_topics_dead_letters_or_findings():
    routes = [{"from": "raw.*", "to": "{match}", "dead_letters": "dead.{match}"}]
    config = Config.model_validate({"kafka": {"brokers": "127.0.0.1:9092"}, "routes": routes})
    assert list(watched_topics(config, ["raw.shop", "shop", "dead.shop", "spanmask.findings"])) == ["shop"]


def test_the_consumer_reports_to_a_metric_a_log_and_a_topic_and_resumes(kafka, tmp_path):
    topic, port = kafka.topic("masked"), free_port()
    config = {
        "kafka": {"brokers": kafka.brokers},
        "routes": [
            {"name": "otlp", "from": "raw-otlp", "to": topic},
            {"name": "plain", "from": "raw-plain", "to": topic, "format": "json"},
        ],
        "log_level": "debug",
        "tripwire": {"group": topic, "findings": f"{topic}.findings", "metrics_port": port},
    }
    (tmp_path / "spanmask.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "spanmask", "tripwire", "-c", tmp_path / "spanmask.yaml"]
    record = next(traffic.records(CHATS))
    (clean,) = masked([record.value], "otlp-proto")
    card_like = f"00-{'ab' * 16}-4111111111111111-01"
    leak = {"value": json.dumps(span(note=EMAIL)), "headers": [("spanmask.source", "raw-plain:0:7")]}
    kafka.produce(
        topic,
        [
            {"value": clean, "key": record.key, "headers": [("traceparent", card_like)]},
            leak,
            b"\xff" + EMAIL.encode(),
        ],
    )
    envelopes = [
        (EMAIL.encode(), None, [(Latin1("clé"), b"")]),
        (None, clean, [("reply-to", EMAIL.encode())]),
    ]
    produce_batch(kafka, topic, envelopes)

    def metrics():
        return fetch(f"http://127.0.0.1:{port}/metrics") or ""

    def counted(count):
        return f'spanmask_tripwire_findings_total{{kind="email",topic="{topic}"}} {count}.0' in metrics()

    with Process(command, tmp_path / "log") as tripwire:
        tripwire.wait_until(lambda: counted(3), "three e-mail addresses")
        assert fetch(f"http://127.0.0.1:{port}/readyz") == fetch(f"http://127.0.0.1:{port}/healthz") == "ok\n"
        scraped = metrics()
        assert tripwire.stop() == 0
    kafka.produce(topic, [leak])
    with Process(command, tmp_path / "log") as tripwire:
        tripwire.wait_until(lambda: counted(1), "only the new one")
        assert tripwire.stop() == 0

    values = [message.value().decode() for message in kafka.consume(f"{topic}.findings")]
    findings = sorted(map(json.loads, values), key=lambda finding: finding["offset"])
    place = {"version": 1, "topic": topic, "partition": 0}
    assert findings[0] == {**place, "offset": 1, "kind": "email", "attribute": "note", **IDS}
    assert [(finding["offset"], finding["kind"], finding["attribute"]) for finding in findings[1:]] == [
        (2, "unreadable", ""),
        (3, "unreadable", "$.kafka.headers"),
        (3, "email", "$.kafka.keys"),
        (4, "email", "$.kafka.headers"),
        (5, "email", "note"),
    ]
    logged = [json.loads(line) for line in tripwire.output.splitlines()]
    assert sorted(line["offset"] for line in logged if line["message"] == "escape") == [1, 2, 3, 3, 4, 5]
    assert f'spanmask_tripwire_examined_total{{topic="{topic}"}} 3.0' in scraped
    assert "varga" not in "".join([*values, tripwire.output, scraped])
    assert len(kafka.consume(topic)) == 6


def test_a_record_that_upsets_the_examiner_hides_no_other(kafka, monkeypatch, caplog):
    topic, escapes = kafka.topic("masked"), Tripwire.escapes
    routes = [{"from": "raw", "to": topic, "format": "json"}]
    settings = {"kafka": {"brokers": kafka.brokers}, "routes": routes, "tripwire": {"findings": topic}}

    def upset(tripwire, documents, stamped):
        if any(document.items[0].get("upsetting") for document in documents):
            raise ValueError(EMAIL)
        return escapes(tripwire, documents, stamped)

    monkeypatch.setattr(Tripwire, "escapes", upset)
    kafka.produce(topic, [json.dumps(span(upsetting=1)), json.dumps(span(note=EMAIL))])
    Watch(Config.model_validate(settings))._handle(kafka.consume(topic))
    findings = [json.loads(message.value()) for message in kafka.consume(topic)[2:]]
    assert [(finding["offset"], finding["kind"]) for finding in findings] == [(0, "unreadable"), (1, "email")]
    assert EMAIL not in repr([vars(record) for record in caplog.records])

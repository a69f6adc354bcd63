import json
import re
from pathlib import Path

import fastavro
import pytest

from spanmask import traffic
from spanmask.masker import Engine
from tests.debug.helpers import KEY, differences, span, spanmask, write_spans, write_story

RAW = ("4471902", "4471920", "Okonkwo", "okonkwo", "Marta", "Harbour")


def export(*arguments):
    return spanmask("export", "--no-ner", *arguments)


def contents(folder):
    return "".join(file.read_text("latin-1") for file in sorted(folder.rglob("*")) if file.is_file())


def accounts(text):
    return set(re.findall(r"ACCT-[A-Z2-7]{12}", text))


def assert_keeps_the_bug_and_no_value(bundle, suffix):
    first = differences(bundle / f"good{suffix}", bundle / f"bad{suffix}")[0]
    assert (first["turn"], first["path"].endswith("arguments.account_id")) == (3, True)
    assert len(accounts(contents(bundle))) == 2
    assert [value for value in RAW if value in contents(bundle)] == []


@pytest.fixture
def runs(tmp_path):
    return write_story(tmp_path / "good.jsonl", False), write_story(tmp_path / "bad.jsonl", True)


@pytest.mark.parametrize("format", ["otlp-json", "otlp-proto", "json"])
def test_bundle_keeps_the_bug_and_no_value(tmp_path, format):
    suffix = ".pb" if format == "otlp-proto" else ".jsonl"
    files = [write_story(tmp_path / f"{name}{suffix}", name == "bad", format) for name in ("good", "bad")]
    assert export(*files, "-o", tmp_path / "bundle").exit_code == 0
    assert_keeps_the_bug_and_no_value(tmp_path / "bundle", suffix)


def test_placeholders_join_neither_with_the_store_nor_with_another_bundle(tmp_path, runs):
    for run in runs:
        spanmask("mask", run, "-o", tmp_path / "store" / run.name, "--no-ner", key=KEY)
    for name in "one", "two":
        spanmask("export", tmp_path / "store", "-o", tmp_path / name, "--no-ner", key=KEY)
        assert_keeps_the_bug_and_no_value(tmp_path / name, ".jsonl")
    found = [accounts(contents(tmp_path / name)) for name in ("store", "one", "two")]
    assert len(set().union(*found)) == 6
    assert '"customer_name": "<person:' in spanmask("show", tmp_path / "one").stdout


def test_placeholders_of_another_policy_are_keyed_again_too(tmp_path):
    kinds = {"badge": {"pattern": r"ZK~\d+"}, "phone": {"width": 8}, "account": {"width": 16}}
    (policy := tmp_path / "policy.yaml").write_text(json.dumps({"kinds": kinds}))
    text = "ZK~88 of ACCT-4471902 rang from +44 20 7946 0958"
    raw = write_spans(tmp_path / "raw", span(1, prompt=text, completion=text))
    spanmask("mask", raw, "-o", stored := tmp_path / "stored", "--no-ner", "-p", policy, key=KEY)
    assert export(stored, "-o", tmp_path / "bundle").exit_code == 0
    before, after = (json.loads(file.read_text()) for file in (stored, tmp_path / "bundle/stored"))
    tokens = re.findall("[A-Z2-7]{8,}", before["prompt"])
    assert len(tokens) == 3
    assert not [token for token in tokens if token[:8] in after["prompt"] or token[-4:] in after["prompt"]]
    assert (after["prompt"], len(after["prompt"])) == (after["completion"], len(before["prompt"]))


def test_manifest_format_is_pinned(tmp_path):
    attributes = {"gen_ai.tool.call.arguments": '{"account_id": 4471902, "mood": "cross"}', "a.0.b": "hidden"}
    export(write_spans(tmp_path / "run.jsonl", span(1, attributes=attributes)), "-o", tmp_path / "bundle")
    manifest = json.loads((tmp_path / "bundle/manifest.json").read_text())
    assert "No recogniser ran" in manifest.pop("not_covered")[-1]
    assert manifest.pop("spanmask")
    assert re.fullmatch("[0-9a-f]{8}", manifest.pop("policy"))
    assert manifest == {
        "format": "spanmask-bundle",
        "version": 1,
        "scope": "run",
        "files": [{"name": "run.jsonl", "format": "json", "spans": 1}],
        "dropped_fields": ["a.*.b", "gen_ai.tool.call.arguments.mood"],
    }
    assert not re.search("cross|hidden", contents(tmp_path / "bundle"))


def test_a_value_known_from_any_field_of_any_run_is_masked_everywhere(tmp_path):
    early = span(1, prompt="tell quillon about 4471902", attributes={"seen.quillon": 1, "x_4471902": 2})
    late = span(2, trace="b", attributes={"crm": '{"first_name": "Quillon", "account_id": "4471902"}'})
    files = write_spans(tmp_path / "a.jsonl", early), write_spans(tmp_path / "b.jsonl", late)
    assert export(*files, "-o", tmp_path / "bundle").exit_code == 0
    assert not re.search("(?i)quillon|4471902", contents(tmp_path / "bundle"))


def test_the_tripwire_stops_a_bundle_that_the_engine_got_wrong(tmp_path, runs, monkeypatch):
    monkeypatch.setattr(Engine, "mask", lambda *_: None)
    result = export(*runs, "-o", tmp_path / "bundle")
    assert (result.exit_code, "the tripwire found" in result.stderr) == (1, True)
    assert not any(value in result.output for value in RAW)
    assert set(tmp_path.iterdir()) == set(runs)


def test_a_failure_leaves_the_earlier_bundle_and_success_replaces_it(tmp_path, runs, monkeypatch):
    bundle = tmp_path / "bundle"
    export(*runs, "-o", bundle)
    before, rename = contents(bundle), Path.rename

    def failing(path, target):
        if path.name == "draft":
            raise OSError("no space left")
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", failing)
        assert export(*runs, "-o", bundle).exit_code == 1
    runs[1].write_text("{broken\n")
    assert export(*runs, "-o", bundle).exit_code == 1
    assert contents(bundle) == before
    assert export(runs[0], "-o", bundle).exit_code == 0
    assert {file.name for file in bundle.iterdir()} == {"good.jsonl", "manifest.json"}
    assert set(tmp_path.iterdir()) == {*runs, bundle}


def test_never_replaces_other_files_or_its_input(tmp_path, runs):
    bundle = tmp_path / "bundle"
    export(*runs, "-o", bundle)
    assert export(bundle / "good.jsonl", "-o", bundle).exit_code == 2
    (bundle / "notes.txt").write_text("mine")
    assert export(*runs, "-o", bundle).exit_code == 2
    assert (bundle / "notes.txt").exists()
    (other := tmp_path / "other").mkdir()
    (other / "manifest.json").write_text('{"format": "theirs", "files": []}')
    assert export(*runs, "-o", other).exit_code == 2


def test_equal_file_names_keep_their_folders(tmp_path):
    files = [write_story(tmp_path / name / "spans.jsonl", name == "bad") for name in ("good", "bad")]
    export(*files, "-o", tmp_path / "bundle")
    assert_keeps_the_bug_and_no_value(tmp_path / "bundle", "")


def test_a_personal_file_name_is_refused(tmp_path):
    result = export(write_story(tmp_path / "okonkwo-4471902.jsonl", True), "-o", tmp_path / "bundle")
    assert (result.exit_code, "rename" in result.stderr, "4471902" in result.stderr) == (2, True, False)
    assert not (tmp_path / "bundle").exists()


def test_trace_picks_from_files_and_a_missing_one_fails(tmp_path, runs):
    wanted = traffic.story(bug=True).turns[2]
    export(*runs, "--trace", wanted[0].trace_id.upper(), "-o", tmp_path / "bundle")
    manifest = json.loads((tmp_path / "bundle/manifest.json").read_text())
    assert manifest["files"] == [{"name": "bad.jsonl", "format": "json", "spans": len(wanted)}]
    assert export(*runs, "--trace", "f" * 32, "-o", tmp_path / "other").exit_code == 1


def test_avro_spans_are_bundled_as_json(tmp_path):
    fields = {"trace_id": "string", "name": "string", "args": {"type": "map", "values": "long"}}
    schema = {"type": "record", "name": "S", "fields": [{"name": n, "type": t} for n, t in fields.items()]}
    for name, account in ("good", 4471902), ("bad", 4471920):
        with (tmp_path / f"{name}.avro").open("wb") as file:
            fastavro.writer(
                file, schema, [{"trace_id": "a" * 32, "name": "x", "args": {"account_id": account}}]
            )
    bundle = tmp_path / "bundle"
    export(tmp_path / "good.avro", tmp_path / "bad.avro", "-o", bundle)
    assert [d["path"] for d in differences(bundle / "good.jsonl", bundle / "bad.jsonl")] == [
        "$.args.account_id"
    ]
    assert "44719" not in contents(bundle)


@pytest.mark.parametrize("format", ["otlp-proto", "otlp-json"])
def test_reads_runs_from_a_topic_by_trace_id(tmp_path, kafka, format):
    topic = kafka.topic("raw", partitions=3)
    chats = [traffic.story(bug=False), traffic.story(bug=True), next(traffic.conversations(seed=1))]
    mixed = [record.value for record in traffic.records(chats, format, batch=5)]
    kafka.produce(topic, [*mixed, b"\xffjunk", {"value": None, "key": b"k"}, mixed[0]])
    good, bad = (",".join(turn[0].trace_id for turn in chat.turns) for chat in chats[:2])
    config = tmp_path / "spanmask.yaml"
    route = {"from": topic, "to": "masked", "format": format}
    config.write_text(json.dumps({"kafka": {"brokers": kafka.brokers}, "routes": [route]}))
    source = ("--brokers", kafka.brokers) if format == "otlp-proto" else ("-c", config)
    bundle = tmp_path / "bundle"

    result = export(
        "--topic", topic, *source, "--trace", f"good={good}", "--trace", f"bad={bad}", "-o", bundle
    )
    assert (result.exit_code, "skipped 1 record" in result.stderr) == (0, True)
    assert_keeps_the_bug_and_no_value(bundle, ".pb" if format == "otlp-proto" else ".jsonl")
    assert export("--topic", "absent", *source, "--trace", good, "-o", bundle).exit_code == 2


def test_a_topic_is_exported_under_its_routes_policy(tmp_path, kafka):
    topic = kafka.topic("raw")
    kafka.produce(topic, [json.dumps(span(1, prompt="my badge is ZK~88")).encode()])
    (tmp_path / "policy.yaml").write_text(json.dumps({"kinds": {"badge": {"pattern": r"ZK~\d+"}}}))
    route = {"from": topic, "to": "masked", "format": "json", "policy": "policy.yaml"}
    config = tmp_path / "spanmask.yaml"
    config.write_text(json.dumps({"kafka": {"brokers": kafka.brokers}, "routes": [route]}))
    export("--topic", topic, "-c", config, "--trace", "a" * 32, "-o", tmp_path / "bundle")
    assert "my badge is <badge:" in contents(tmp_path / "bundle")

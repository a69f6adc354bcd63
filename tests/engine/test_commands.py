import json

import pytest
from click.testing import CliRunner

from spanmask import traffic
from spanmask.cli import main
from spanmask.formats.files import RecordFile
from tests.engine.masking import SECRET, placeholder

LINES = [{"prompt": "mail jo@example.org }"}, {"args": {"account_id": 4471902, "reply_to": "al@example.org"}}]
CLEAN = "".join(json.dumps(line) + "\n" for line in LINES)


def spanmask(*arguments, key=SECRET.hex(), stdin=None):  # noqa: B008
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, {"SPANMASK_KEY": key})


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in" / "day").mkdir(parents=True)
    path = tmp_path / "in" / "day" / "spans.jsonl"
    path.write_text(CLEAN)
    return path


def test_a_folder_is_masked_under_the_same_names_with_the_recogniser(source, tmp_path):
    source.write_text(json.dumps({"prompt": "My name is Helen Ashworth and my parcel is late."}))
    (tmp_path / "in" / "README.md").write_text("# Helen's traces")
    result = spanmask("mask", tmp_path / "in", "-o", tmp_path / "out")
    assert result.exit_code == 0
    assert "README.md" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["day"]
    masked = json.loads((tmp_path / "out" / "day" / "spans.jsonl").read_text())
    assert masked["prompt"] == f"My name is {placeholder('person', 'Helen Ashworth')} and my parcel is late."


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n \n"),
        CLEAN.rstrip(),
        "\n".join(json.dumps(line, indent=2) for line in LINES),
        "\n".join(json.dumps(line, indent=0) for line in LINES),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(text):
    clean = spanmask("mask", "-", "--no-ner", stdin=CLEAN.encode()).stdout
    assert "ACCT-S66LFYJX56NH" in clean
    assert spanmask("mask", "-", "--no-ner", stdin=text.encode()).stdout == clean


@pytest.mark.parametrize("frame", [lambda record: record, lambda record: len(record).to_bytes(4) + record])
def test_protobuf_files(tmp_path, frame):
    record = next(iter(traffic.records([traffic.story()], "otlp-proto", batch=100)))
    (tmp_path / "in.pb").write_bytes(frame(record.value))
    assert spanmask("mask", tmp_path / "in.pb", "-o", tmp_path / "out.pb", "--no-ner").exit_code == 0
    (masked,) = RecordFile(tmp_path / "out.pb")
    assert [item.span_id for item in masked.document.items if item.span_id] == list(record.span_ids)
    assert b"4471902" not in (tmp_path / "out.pb").read_bytes()


def test_a_bad_line_is_named_and_earlier_output_stays(source, tmp_path):
    source.write_text(CLEAN + '{"jo@example.org"\n')
    (tmp_path / "out.jsonl").write_text("earlier")
    result = spanmask("mask", source, "-o", tmp_path / "out.jsonl", "--no-ner")
    assert result.exit_code == 1
    assert "spans.jsonl:3: not JSON" in result.stderr
    assert "example.org" not in result.output
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.jsonl"]


@pytest.mark.parametrize("key", [None, "00" * 31, "not hex"])
def test_no_good_key_no_start(source, key):
    result = spanmask("mask", source, key=key)
    assert (result.exit_code, result.stdout) == (2, "")


def test_the_input_is_never_overwritten(source):
    assert spanmask("mask", source, "-o", source.parent).exit_code == 2
    assert source.read_text() == CLEAN


def test_explain_names_rules_and_suggests_one_that_works(source, tmp_path):
    report = json.loads(spanmask("explain", source, "--json", "--no-ner", key=None).stdout)
    assert [(f["line"], f["path"], f["kind"], f["source"], f["rule"]) for f in report["findings"]] == [
        (1, "$.prompt", "email", "pattern", "e-mail"),
        (2, "$.args.account_id", "account", "field", "name:accountid"),
        (2, "$.args.reply_to", "email", "pattern", "e-mail"),
    ]
    shown = spanmask("explain", source, "--no-ner").stdout
    assert "example.org" not in shown
    (tmp_path / "policy.yaml").write_text(shown[shown.index("fields:") :])
    again = json.loads(
        spanmask("explain", source, "--json", "--no-ner", "-p", tmp_path / "policy.yaml").stdout
    )
    assert report["suggestions"] == {"args.reply_to": "email"}
    assert (again["suggestions"], again["findings"][-1]["source"]) == ({}, "field")


def test_explain_does_not_show_a_key_that_is_a_known_name():
    span = json.dumps({"crm": {"Okafor": {"phone": "5550122"}}, "last_name": "Okafor"})
    shown = spanmask("explain", "-", "--no-ner", stdin=span).stdout
    assert "$.crm.*.phone" in shown
    assert "Okafor" not in shown


def test_an_unexpected_failure_does_not_quote_the_record(source, monkeypatch):
    monkeypatch.setattr("spanmask.detect.reader.fold", int)
    source.write_text('{"jo@example.org": 1}')
    result = spanmask("mask", source, "--no-ner")
    assert result.exit_code == 1
    assert "unexpected failure: ValueError at reader.py" in result.stderr
    assert "example.org" not in result.output

import gzip
import io
import json
import os
from pathlib import Path
from urllib.parse import quote

import fastavro
import pytest

from spanmask.audit.erasure import Erasure
from spanmask.audit.file_store import FileStore
from spanmask.errors import SpanmaskError
from spanmask.formats.files import RecordFile
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.scopes import Scope
from spanmask.pseudonyms.sources import KeySettings, open_keys
from spanmask.pseudonyms.values import parse_values
from tests.keys.harness import (
    ACCOUNT,
    CHATS,
    EMAIL,
    KEY,
    OLD_KEY,
    PERSON,
    POLICY,
    content,
    held_the_person,
    items,
    masked,
    raw,
    spanmask,
    survivors,
)

PLACEHOLDER = POLICY.kinds["email"].placeholder(KEY, EMAIL)
TOKEN = PLACEHOLDER[2:14]


def save(folder, records, name="spans.jsonl"):
    framed = (len(one).to_bytes(4) + one if name.endswith(".pb") else one + b"\n" for one in records)
    (path := folder / name).write_bytes(b"".join(framed))
    return path


def stored(path):
    return [item for record in RecordFile(path) for item in record.document.items if item.role != "resource"]


def described(entries):
    return [(item.trace_id, item.span_id, content(item.members)) for item in entries]


def line(**fields):
    return json.dumps({"spanmask.key_id": KEY.id, **fields}).encode()


def erase(folder, *options, status=0):
    return spanmask("erase", *PERSON, "--files", folder, *options, status=status)


@pytest.mark.parametrize("format", ["json", "otlp-json", "otlp-json-logs", "otlp-proto", "otlp-proto-logs"])
@pytest.mark.parametrize("reach", ["global", "run"])
def test_exactly_the_persons_spans_go(tmp_path, old_key, format, reach):
    records = masked(raw(format), format, scope=Scope(reach=reach))
    path = save(tmp_path, records, "spans.pb" if "proto" in format else "spans.jsonl")
    before = path.read_bytes()

    listed = erase(tmp_path, "--key-file", old_key).stdout.splitlines()
    theirs = [item.span_id for item in items(raw(format), format) if held_the_person(item)]
    assert [row.split("\t")[3] for row in listed] == theirs
    assert path.read_bytes() == before

    erase(tmp_path, "--key-file", old_key, "--apply")
    assert described(stored(path)) == described(survivors(raw(format), records, format))
    assert list(tmp_path.iterdir()) == [path]


def test_untouched_lines_and_files_keep_their_bytes(tmp_path):
    others = [b'\xef\xbb\xbf{ "a" : 1.50, "b":"\\u00e9" }\r\n', b"\r\n", b"not JSON\n", b'{"last": 1e3}']
    theirs = line(prompt=PLACEHOLDER) + b"\r\n"
    (path := tmp_path / "a.jsonl").write_bytes(theirs.join(others))
    path.chmod(0o640)
    untouched = save(tmp_path, [line()], "b.jsonl")
    inode = untouched.stat().st_ino
    erase(tmp_path, "--apply")
    assert path.read_bytes() == b"".join(others)
    assert path.stat().st_mode & 0o777 == 0o640
    assert untouched.stat().st_ino == inode


def test_an_indented_array_loses_only_its_element(tmp_path):
    (path := tmp_path / "run.json").write_text(json.dumps([{"a": PLACEHOLDER}, {"b": 1}], indent=2))
    erase(path, "--apply")
    assert json.loads(path.read_text()) == [{"b": 1}]


@pytest.mark.parametrize(
    "spelling",
    [
        json.dumps(quote(quote(f"<{PLACEHOLDER}>"))),
        json.dumps(json.dumps(json.dumps({PLACEHOLDER: 1}))),
        json.dumps({PLACEHOLDER: 1}),
        f'"\\u003ctel%3A{TOKEN}ABC"',
        '"' + "".join(f"\\u{ord(character):04X}" for character in PLACEHOLDER) + '"',
    ],
)
def test_any_escaping(tmp_path, spelling):
    near_miss = line(prompt=TOKEN[:11] + ("A" if TOKEN[11] != "A" else "B"))
    path = save(tmp_path, [b'{"prompt":%s}' % spelling.encode(), near_miss])
    erase(tmp_path, "--apply")
    assert path.read_bytes() == near_miss + b"\n"


@pytest.mark.parametrize("width", [8, 20])
def test_the_policys_width_need_not_be_given(tmp_path, width):
    (policy := tmp_path / ".policy").write_text(f"kinds: {{email: {{width: {width}}}}}")
    save(tmp_path, masked([json.dumps({"email": EMAIL}).encode()], keys=[KEY], policy=load_policy(policy)))
    assert "Found 1 span." in erase(tmp_path).stderr


def test_a_tenant_that_was_itself_masked(tmp_path):
    spans = [json.dumps({"tenant.id": f"{name}@corp.example", "email": EMAIL}).encode() for name in "ab"]
    records = masked(spans, keys=[KEY], scope=Scope(reach="tenant"))
    assert b"corp.example" not in records[0]
    save(tmp_path, records)
    assert "Found 2 spans." in erase(tmp_path).stderr
    printed = spanmask("token", f"email={EMAIL}", "--files", tmp_path).stdout.split()
    assert set(printed) == {PLACEHOLDER, *(json.loads(record)["email"] for record in records)}


def test_a_value_is_also_sought_as_the_kind_its_shape_names(tmp_path):
    save(tmp_path, masked([json.dumps({"user_id": EMAIL}).encode()], keys=[KEY]))
    assert "Found 1 span." in spanmask("erase", f"user_id={EMAIL}", "--files", tmp_path).stderr


def test_a_value_on_the_resource_takes_its_spans(tmp_path):
    def group(email, span_id):
        resource = {"attributes": [{"key": "user.email", "value": {"stringValue": email}}]}
        return {"resource": resource, "scopeSpans": [{"spans": [{"spanId": span_id * 16}]}]}

    record = json.dumps({"resourceSpans": [group(EMAIL, "a"), group("other@example.com", "b")]})
    path = save(tmp_path, masked([record.encode()], keys=[KEY]))
    erase(tmp_path, "--apply")
    assert [item.span_id for item in stored(path)] == ["b" * 16]
    assert TOKEN not in path.read_text()


@pytest.mark.parametrize("format", ["otlp-json", "otlp-proto"])
@pytest.mark.parametrize("whole", ["trace", "conversation"])
def test_widening(tmp_path, format, whole):
    path = save(tmp_path, masked(raw(format), format, [KEY]), "a.pb" if "proto" in format else "a.jsonl")
    card = dict(CHATS[1].planted)["card"]
    spanmask("erase", f"card={card}", "--files", tmp_path, "--whole", whole, "--apply")
    turns = [turn for turn in CHATS[1].turns if whole == "conversation" or card in str(turn)]
    assert 0 < len(turns) <= len(CHATS[1].turns) - (whole == "trace")
    gone = {span.span_id for turn in turns for span in turn}
    everything = [span.span_id for chat in CHATS for span in chat.spans]
    assert [item.span_id for item in stored(path)] == [id_ for id_ in everything if id_ not in gone]


@pytest.mark.parametrize("session", ["chat/é 1", 7])
def test_widening_stops_at_other_tenants_and_at_absent_ids(tmp_path, session):
    def span(tenant, **fields):
        return line(trace_id="0" * 32, **{"tenant.id": tenant, "session.id": session}, **fields)

    others = [span("south"), line(trace_id="0" * 32), line()]
    path = save(tmp_path, [span("north", email=PLACEHOLDER), span("north"), *others])
    erase(tmp_path, "--whole", "conversation", "--apply")
    assert path.read_bytes().splitlines() == others


def test_a_missing_key_is_named_and_fails(tmp_path):
    (folder := tmp_path / "spans").mkdir()
    save(folder, masked(raw()))
    result = erase(folder, "--apply", "--receipt", tmp_path / "receipt", status=1)
    assert f"key {OLD_KEY.id} is missing" in result.stderr
    receipt = json.loads((tmp_path / "receipt").read_text())
    assert (receipt["erased"], receipt["missing_keys"], receipt["left"]) == (False, [OLD_KEY.id], 0)


def test_a_quoted_stamp_is_no_missing_key(tmp_path):
    save(tmp_path, [line(prompt="spanmask.key_id: AAAAAAAA spanmask.scope run-AAAAAAAAAAAAAAAA-AAAAAAAA")])
    assert erase(tmp_path).stderr == "Found no spans.\n"


def test_unmasked_records_are_pointed_out(tmp_path):
    save(tmp_path, raw()[:3])
    assert "3 records without a key id" in erase(tmp_path).stderr


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("cut.jsonl", line(prompt=PLACEHOLDER)[:-2]),
        ("spans.jsonl.gz", gzip.compress(line(prompt=PLACEHOLDER), mtime=0)),
        ("wide.jsonl", line(prompt=PLACEHOLDER).decode().encode("utf-16")),
        ("cut.pb", b"\0\0\1\0abc"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_kept_and_the_rest_is_erased(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    readable = save(tmp_path, [line(prompt=PLACEHOLDER)], "z.jsonl")
    assert name in erase(tmp_path, "--apply", status=1).stderr
    assert (tmp_path / name).read_bytes() == data
    assert readable.read_bytes() == b""


def test_the_receipt(tmp_path):
    save(tmp_path, [line(trace_id="a" * 32, span_id="b" * 16, prompt=PLACEHOLDER)], f"{EMAIL}.jsonl")
    stdin = "\n".join(PERSON)
    spanmask("erase", "--files", tmp_path, "--apply", "--reference", "DSR-12", stdin=stdin)
    (path,) = Path(os.environ["XDG_STATE_HOME"], "spanmask").iterdir()
    receipt = json.loads(path.read_text())
    assert receipt.pop("time").endswith("+00:00")
    assert receipt == {
        "version": 1,
        "reference": "DSR-12",
        "store": "files",
        "kinds": {"account": 1, "email": 1},
        "whole": "span",
        "keys": [KEY.id],
        "missing_keys": [],
        "unsearched_places": 0,
        "unstamped_records": 0,
        "found": [{"role": "span", "trace_id": "a" * 32, "span_id": "b" * 16}],
        "left": 0,
        "erased": True,
    }


def test_nothing_is_deleted_without_a_place_for_the_receipt(tmp_path, old_key):
    path = save(tmp_path, [line(prompt=PLACEHOLDER)])
    erase(tmp_path, "--apply", "--receipt", tmp_path / "receipt.json", status=2)
    assert "receipt" in erase(tmp_path, "--apply", "--receipt", old_key / "receipt.json", status=1).stderr
    assert list(tmp_path.iterdir()) == [path]
    assert TOKEN in path.read_text()


@pytest.mark.parametrize("pair", ["person=Jane Doe", "address=Leeds", "dob=1974-02-25"])
def test_a_shared_value_deletes_only_when_allowed(tmp_path, pair):
    kind, value = pair.split("=")
    path = save(tmp_path, [line(prompt=POLICY.kinds[kind].placeholder(KEY, value))])
    command = ["erase", *PERSON, pair, "--files", tmp_path]
    assert "Found 1 span." in spanmask(*command).stderr
    assert value not in spanmask(*command, "--apply", status=2).output
    assert path.read_bytes()
    spanmask(*command, "--apply", "--allow-shared")
    assert not path.read_bytes()


def test_a_file_that_is_being_written_loses_nothing(tmp_path):
    path = save(tmp_path, [line(prompt=PLACEHOLDER)])
    erasure = Erasure(FileStore(tmp_path), [open_keys(KeySettings())], parse_values(PERSON, POLICY.kinds))
    grown = save(tmp_path, [line(prompt=PLACEHOLDER), line()]).read_bytes()
    with pytest.raises(SpanmaskError, match="changed meanwhile"):
        erasure.apply()
    assert path.read_bytes() == grown
    assert list(tmp_path.iterdir()) == [path]


def test_a_deletion_that_fails_quietly_is_caught(tmp_path, monkeypatch):
    save(tmp_path, [line(prompt=PLACEHOLDER)])
    monkeypatch.setattr(FileStore, "delete", lambda *_: None)
    assert "a second search finds 1 span" in erase(tmp_path, "--apply", status=1).stderr


def test_avro_with_keyed_numbers(tmp_path):
    fields = [{"name": name, "type": type_} for name, type_ in [("account_id", "long"), ("note", "string")]]
    rows = [
        {"account_id": int(ACCOUNT), "note": "by number"},
        {"account_id": 4471902, "note": f"by text, {EMAIL}"},
        {"account_id": 4471902, "note": "another"},
    ]
    with (tmp_path / "raw.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Call", "fields": fields}, rows, "deflate")
    spanmask("mask", tmp_path / "raw.avro", "-o", path := tmp_path / "masked.avro", "--no-ner")
    before = list(fastavro.reader(io.BytesIO(path.read_bytes())))
    erase(path, "--apply")
    assert list(fastavro.reader(io.BytesIO(path.read_bytes()))) == before[2:]


@pytest.mark.parametrize(
    ("attribute", "found"),
    [("traceloop.association.properties.session_id", "2 spans"), ("thread_id", "1 span")],
)
def test_a_librarys_session_is_a_conversation_and_a_thread_is_not(tmp_path, attribute, found):
    save(tmp_path, [line(**{attribute: "s7"}, email=PLACEHOLDER), line(**{attribute: "s7"})])
    said = erase(tmp_path, "--whole", "conversation").stderr
    assert f"Found {found}." in said
    assert ("name no conversation" in said) == (attribute == "thread_id")


@pytest.mark.parametrize("pasted", [f'"{EMAIL}"', f"Jo Doe <{EMAIL}>", f"mailto:{EMAIL}"])
def test_an_email_as_people_paste_it(tmp_path, pasted):
    save(tmp_path, [line(prompt=PLACEHOLDER)])
    assert "Found 1 span." in spanmask("erase", "--files", tmp_path, stdin=f"email={pasted}\r\n").stderr


def test_a_part_of_a_value_is_not_sought(tmp_path):
    save(tmp_path, [line(prompt=PLACEHOLDER)])
    assert "no spans" in spanmask("erase", f"email=team={EMAIL}", "--files", tmp_path).stderr


def test_a_shared_value_under_another_kind_still_needs_leave(tmp_path):
    path = save(tmp_path, masked([b'{"user_id": "203.0.113.9"}'], keys=[KEY]))
    spanmask("erase", "user_id=203.0.113.9", "--files", tmp_path, "--apply", status=2)
    assert b"<ip:" in path.read_bytes()


def test_the_receipt_hides_an_id_that_holds_a_placeholder(tmp_path):
    path = save(tmp_path, masked([json.dumps({"trace_id": f"chat {EMAIL}"}).encode()], keys=[KEY]))
    erase(path, "--receipt", receipt := tmp_path / "receipt")
    assert json.loads(receipt.read_text())["found"] == [{"role": "span", "trace_id": "*", "span_id": ""}]

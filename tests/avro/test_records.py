"""Masked Avro is valid under its writer's schema, and differs only where it must."""

import hashlib
import json
import random
import subprocess
import sys
from pathlib import Path

import fastavro.schema
import pytest

from spanmask.audit.tripwire import Tripwire
from spanmask.errors import BadRecordError, ConfigError
from spanmask.formats import DECODERS
from spanmask.formats.avro import SPAN_SCHEMA, AvroSettings, avro_decoder
from spanmask.policy.loading import load_policy
from spanmask.stage.fitting import fit
from tests.avro.records import (
    ACCOUNT,
    EMAIL,
    SPAN,
    TEXT_MAP,
    array,
    decoded,
    engine,
    masked,
    read,
    record,
    span,
    written,
)

STAMPS = ["spanmask.key_id", "spanmask.policy"]
ANY_VALUE = record(
    "AnyValue",
    string_value=["null", "string"],
    int_value=["null", "long"],
    array_value=["null", array("AnyValue")],
    kvlist_value=["null", array("KeyValue")],
)
TREE = record("Tree", child=["null", "Tree"])


def long(number):
    return written("long", number)


def test_the_span_schema_is_a_stored_format():
    published = Path(__file__).parents[2] / "schemas" / "span.v1.avsc"
    assert published.read_bytes() == SPAN_SCHEMA.read_bytes()
    canonical = fastavro.schema.to_parsing_canonical_form(SPAN)
    assert hashlib.sha256(canonical.encode()).hexdigest()[:16] == "29c2589631dca655"


def test_every_part_of_a_span_is_masked_and_it_is_stamped():
    about = {"attributes": {"note": [EMAIL, 7], EMAIL: True, "account_id": 4471902, "blob": EMAIL.encode()}}
    link = {"trace_id": "ab" * 16, "span_id": "4111111111111111", "trace_state": f"v={EMAIL}", **about}
    raw = span(
        name=f"mail {EMAIL}",
        trace_state=f"v={EMAIL}",
        status={"code": "ERROR", "message": f"no {EMAIL}"},
        events=[{"name": EMAIL, "time_unix_nano": 1_790_000_000_000_000_005, **about}],
        links=[link],
        resource=about,
        scope={"name": EMAIL},
        **about,
    )
    document = DECODERS["avro"](written(SPAN, raw))
    engine().mask([document])
    out = read(SPAN, document.encode())
    assert b"byron" not in document.encode()
    for part in (out, out["events"][0], out["links"][0], out["resource"]):
        assert (part["attributes"]["account_id"], part["attributes"]["note"][1]) == (ACCOUNT, 7)
    assert (out["links"][0]["span_id"], out["status"]["code"]) == (link["span_id"], "ERROR")
    assert list(out["attributes"])[-2:] == STAMPS
    assert document.headers == []


def test_a_span_has_its_ids_start_and_attributes():
    raw = span(parent_span_id="ab" * 8, resource={"attributes": {"service.name": "shop"}})
    (item,) = DECODERS["avro"](written(SPAN, raw)).items
    assert (item.trace_id, item.span_id, item.parent_id) == (raw["trace_id"], raw["span_id"], "ab" * 8)
    assert item.start_nanos == raw["start_time_unix_nano"]
    assert (item.get("service.name"), item.get("user.email")) == ("shop", EMAIL)


def test_the_strict_policy_keeps_the_frame_of_a_span():
    raw = span(
        kind="CLIENT",
        status={"code": "ERROR", "message": "timed out"},
        attributes={"gen_ai.request.model": "small", "colour": "red"},
        events=[{"name": "retry", "time_unix_nano": 1_790_000_000_000_000_005}],
        links=[{"trace_id": "ab" * 16, "span_id": "cd" * 8}],
        resource={"attributes": {"service.name": "shop", "colour": "red"}},
        scope={"name": "openai", "version": "1.2"},
    )
    out, expected = read(SPAN, masked(SPAN, raw, "strict").encode()), read(SPAN, written(SPAN, raw))
    del expected["attributes"]["colour"], expected["resource"]["attributes"]["colour"]
    for stamp in STAMPS:
        del out["attributes"][stamp]
    assert out == expected


def test_a_first_byte_of_zero_is_not_taken_for_framing(tmp_path):
    schema = record(parent=["null", "string"], prompt="string")
    path = tmp_path / "span.avsc"
    path.write_text(json.dumps(schema, indent=1), encoding="utf-8-sig", newline="\r\n")
    data = written(schema, {"parent": None, "prompt": EMAIL})
    document = avro_decoder(AvroSettings(schema_file=path))(data, None)
    engine().mask([document])
    assert data[0] == 0
    assert read(schema, document.encode())["prompt"].endswith("@masked.invalid")


@pytest.mark.parametrize("note", ["all is well", EMAIL])
def test_look_alike_branches_are_kept(note):
    schema = record(
        step=[record("ToolCall", text="string"), record("ToolResult", text="string")],
        count=["int", "long"],
        share=["double", "float"],
        level=["string", {"type": "enum", "name": "Level", "symbols": ["LOW"]}],
        note="string",
    )
    branches = b"\x02\x04ok" + b"\x02\x0a" + b"\x02" + written("float", 0.1) + b"\x02\x00"
    document = masked(schema, branches + written("string", note))
    expected = engine().mask_text(note)
    assert document.encode() == branches + written("string", expected)
    assert [name for name, _ in document.headers] == STAMPS


def test_a_record_with_nothing_to_change_keeps_even_its_blocks():
    data = long(-1) + long(1) + long(5) + long(1) + long(6) + long(0)
    assert masked(record(counts=array("long")), data).encode() == data


def test_a_repeated_map_key_hides_nothing():
    pairs = [{"key": "to", "value": EMAIL}, {"key": "to", "value": "nobody"}]
    data = written(array(record(key="string", value="string")), pairs)
    assert b"byron" not in masked(record(tags=TEXT_MAP), data).encode()


def test_map_keys_are_masked_and_field_names_are_not():
    schema = record(ACCT_4471902="string", seen={"type": "map", "values": "long"})
    raw = {"ACCT_4471902": "open", "seen": {"ACCT-4471902": 3}}
    assert read(schema, masked(schema, raw).encode()) == {"ACCT_4471902": "open", "seen": {ACCOUNT: 3}}


def test_attributes_shaped_like_otlp_are_read_by_their_keys_and_stamped():
    schema = record(attributes=array(record("KeyValue", key="string", value=ANY_VALUE)))
    pairs = [
        {"key": "account_id", "value": {"int_value": 4471902}},
        {"key": "to", "value": {"array_value": [{"string_value": EMAIL}]}},
        {"key": "args", "value": {"kvlist_value": [{"key": "account_id", "value": {"int_value": 7}}]}},
    ]
    data = masked(schema, {"attributes": pairs}).encode()
    out = read(schema, data)["attributes"]
    assert out[0]["value"] == {
        "string_value": ACCOUNT,
        "int_value": None,
        "array_value": None,
        "kvlist_value": None,
    }
    assert out[2]["value"]["kvlist_value"][0]["value"]["string_value"].startswith("ACCT-")
    assert [pair["key"] for pair in out[3:]] == STAMPS
    assert b"byron" not in data


@pytest.mark.parametrize(
    ("attributes", "value"), [(["null", TEXT_MAP], None), ({"type": "map", "values": "long"}, {"tries": 1})]
)
def test_attributes_that_cannot_take_stamps_leave_them_to_the_headers(attributes, value):
    schema = record(attributes=attributes)
    document = masked(schema, {"attributes": value})
    assert document.encode() == written(schema, {"attributes": value})
    assert [name for name, _ in document.headers] == STAMPS


def test_binary_ids_pass_only_if_they_are_well_formed():
    schema = record(traceId={"type": "fixed", "name": "Id", "size": 16}, spanId="bytes", parentSpanId="bytes")
    raw = {"traceId": b"\xff" * 16, "spanId": bytes(range(8)), "parentSpanId": EMAIL.encode()}
    document = masked(schema, raw)
    out = read(schema, document.encode())
    assert document.items[0].trace_id == "ff" * 16
    assert out.pop("parentSpanId").startswith(b"<media:")
    assert out.items() <= raw.items()


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ("string", json.dumps({"to": EMAIL})),
        (TEXT_MAP, {"to": EMAIL}),
        (array("string"), [EMAIL]),
        ([record("A", a="long"), record("B", b="string")], {"b": EMAIL}),
    ],
)
def test_any_type_can_be_the_root(schema, value):
    assert "@masked.invalid" in str(read(schema, masked(schema, value).encode()))


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_batch_is_stamped_and_split_by_span(wrapped):
    spans = [span(number, name="x " * 200) for number in range(1, 5)]
    schema = record("Batch", sent_by="string", spans=array(SPAN)) if wrapped else array(SPAN)
    data = masked(schema, {"sent_by": EMAIL, "spans": spans} if wrapped else spans).encode()
    parts = [read(schema, part) for part in fit(data, 1500, lambda part: decoded(schema, part), str)]
    out = [one for part in parts for one in (part["spans"] if wrapped else part)]
    assert (len(parts), [int(one["span_id"]) for one in out]) == (2, [1, 2, 3, 4])
    assert all(STAMPS[0] in one["attributes"] for one in out)
    assert b"byron" not in data


def test_a_span_that_cannot_fit_loses_its_largest_fields_and_stays_valid():
    events = [{"name": "token " * 30, "time_unix_nano": 1}] * 40
    data = masked(SPAN, span(attributes={"big": "word " * 900, "many": [1.5] * 900}, events=events)).encode()
    (part,) = fit(data, 500, DECODERS["avro"], lambda text: engine().replace_whole(text, "text"))
    out = read(SPAN, part)
    assert [out["attributes"][key][:6] for key in ("big", "many")] == ["<text:"] * 2
    assert (out["events"], out["span_id"], list(out["attributes"])[2:]) == ([], f"{1:016x}", STAMPS)


def test_a_drop_takes_out_what_it_can_and_blanks_the_rest():
    schema = record(
        text="string",
        number="long",
        optional=["string", "null"],
        either=["string", "double"],
        listed=array("string"),
        inner=record("Inner", span_id="string", secret="bytes"),
        colour={"type": "enum", "name": "Colour", "symbols": ["RED", "NONE", "BLUE"], "default": "NONE"},
        attributes=TEXT_MAP,
    )
    raw = {
        "text": "a",
        "number": 7,
        "optional": "b",
        "either": 1.5,
        "listed": ["c"],
        "colour": "BLUE",
        "inner": {"span_id": "ab" * 8, "secret": b"d"},
        "attributes": {"e": "f", "session.id": "s1"},
    }
    data = masked(schema, raw, "strict").encode()
    out = read(schema, data)
    assert list(out.pop("attributes")) == ["session.id", *STAMPS]
    assert out == {
        "text": "",
        "number": 0,
        "optional": None,
        "either": 0.0,
        "listed": [],
        "colour": "NONE",
        "inner": {"span_id": "ab" * 8, "secret": b""},
    }
    tripwire = Tripwire(load_policy("default").overlaid(fields={f"$.{name}": "drop" for name in out}))
    assert list(tripwire.escapes([decoded(schema, data)])) == []
    assert len(list(tripwire.escapes([decoded(schema, written(schema, raw))], stamped=False))) == len(out)


@pytest.mark.parametrize(
    ("schema", "data", "reason"),
    [
        ("string", long(2**62) + EMAIL.encode(), "undecodable"),
        ("string", long(-3) + EMAIL.encode(), "undecodable"),
        ("string", written("bytes", EMAIL.encode() + b"\xff"), "undecodable"),
        ("string", written("string", "a") + EMAIL.encode(), "undecodable"),
        ("string", b"", "undecodable"),
        ("long", b"\xff" * 2**20, "undecodable"),
        (["null", "string"], long(2) + EMAIL.encode(), "undecodable"),
        ({"type": "enum", "name": "E", "symbols": ["A"]}, long(-1), "undecodable"),
        (TEXT_MAP, long(2**62) + written("string", EMAIL), "undecodable"),
        (array("null"), long(2**62) + long(0), "undecodable"),
        (array(record("Empty", nothing="null")), long(10**6) + long(0), "too_large"),
        (TREE, b"\x02" * 2**20 + b"\x00", "too_deep"),
        (record("Endless", again="Endless"), b"", "too_deep"),
    ],
    ids=lambda _: "",
)
def test_corrupt_records_are_refused_without_quoting_them(schema, data, reason):
    with pytest.raises(BadRecordError) as refusal:
        decoded(record(field=schema), data)
    assert refusal.value.reason == reason
    assert "byron" not in str(refusal.value)


def test_recursion_and_empty_items_within_the_limits_are_read():
    schema = record(tree=TREE, nulls=array("null"), to="string")
    data = b"\x02" * 45 + b"\x00" + long(3) + long(0)
    assert masked(schema, data + written("string", EMAIL)).encode().startswith(data + b"\x3au_")


def test_a_damaged_record_is_refused_or_masked_and_never_anything_else():
    chance, masker, outcomes = random.Random(0), engine(), set()
    data = written(SPAN, span(attributes={"a": [1, 2.5, None], "b": b"x", "c": True, "d": EMAIL}))
    for _ in range(1000):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] = chance.randrange(256)
        try:
            document = DECODERS["avro"](bytes(damaged))
        except BadRecordError:
            outcomes.add("refused")
        else:
            masker.mask([document])
            assert EMAIL not in str(read(SPAN, document.encode()))
            outcomes.add("masked")
    assert len(outcomes) == 2


def test_a_batch_cannot_declare_endless_empty_spans():
    with pytest.raises(BadRecordError, match="items of no bytes"):
        decoded(array(record()), long(10**6) + long(0))


def test_an_int_out_of_range_is_refused_without_quoting_it():
    with pytest.raises(BadRecordError, match="not Avro of this schema"):
        masked(record(count="int", to="string"), long(2**40) + written("string", EMAIL)).encode()


def test_a_default_of_the_wrong_type_is_no_obstacle():
    schema = {"type": "record", "name": "Old", "fields": [{"name": "to", "type": "string", "default": None}]}
    assert b"@masked.invalid" in masked(schema, written("string", EMAIL)).encode()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ('{\n"type": }', "not JSON at line 2"),
        ('{"type": "record", "fields": []}', "is not Avro"),
        (json.dumps(record(a="Missing")), "does not define"),
    ],
)
def test_a_bad_schema_file_is_a_mistake_in_the_configuration(tmp_path, text, cause):
    if text:
        (tmp_path / "s.avsc").write_text(text)
    with pytest.raises(ConfigError, match=f"s.avsc: .*{cause}"):
        avro_decoder(AvroSettings(schema_file=tmp_path / "s.avsc"))


def test_the_libraries_load_only_when_avro_is_used():
    script = "import sys, spanmask.formats.files; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"spanmask.formats.avro", "fastavro", "confluent_kafka"} & set(loaded) == {"spanmask.formats.avro"}

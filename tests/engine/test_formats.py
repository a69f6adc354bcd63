import base64
import json

import pytest
from google.protobuf import json_format
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spanmask.errors import BadRecordError
from spanmask.formats import DECODERS
from spanmask.policy.loading import load_policy
from tests.engine.masking import KEY, Masking, placeholder

# As base64 these decode to 16 and 8 bytes; OTLP/JSON proper writes ids in hex.
IDS = {"otlp-proto": ("A" * 21 + "Q==", "A" * 10 + "E="), "otlp-json": ("0" * 31 + "1", "4111111111111111")}
BYTES = base64.b64encode(b"\x89PNG").decode()


def pairs(values):
    return [{"key": key, "value": value} for key, value in values.items()]


def everywhere(format_name, signal, email, number, media, stamps=()):
    trace_id, span_id = IDS[format_name]
    text = {"stringValue": email}
    attributes = pairs(
        {
            "array": {"arrayValue": {"values": [text, {"boolValue": True}]}},
            "map": {"kvlistValue": {"values": pairs({email: text, "account_id": number})}},
            "bytes": media,
            "gen_ai.usage.input_tokens": {"intValue": "903"},
        }
    )
    entry = {"traceId": trace_id, "spanId": span_id, "attributes": attributes + list(stamps)}
    if signal == "Spans":
        entry |= {
            "name": f"GET {email}",
            "traceState": f"a={email}",
            "startTimeUnixNano": "1798800000000000000",
            "status": {"message": email},
            "events": [{"name": email, "attributes": attributes}],
            "links": [{"traceId": trace_id, "traceState": email, "attributes": attributes}],
        }
    else:
        entry |= {"timeUnixNano": "1", "body": text, "eventName": email, "severityText": email}
    scope = {"scope": {"name": email, "attributes": attributes}, "schemaUrl": email}
    scope["spans" if signal == "Spans" else "logRecords"] = [entry]
    return {f"resource{signal}": [{"resource": {"attributes": attributes}, f"scope{signal}": [scope]}]}


def encoded(format_name, tree):
    if format_name == "otlp-json":
        return json.dumps(tree).encode()
    return json_format.ParseDict(
        tree, TracesData() if "resourceSpans" in tree else LogsData()
    ).SerializeToString()


def masked(mask, format_name, record):
    document = DECODERS[format_name](record)
    mask.engine.mask([document])
    return document


def raw(format_name, signal="Spans"):
    return everywhere(format_name, signal, "jo@example.org", {"intValue": "4471902"}, {"bytesValue": BYTES})


@pytest.mark.parametrize("signal", ["Spans", "Logs"])
@pytest.mark.parametrize("format_name", IDS)
def test_every_place_is_masked_and_nothing_else_changes(mask, format_name, signal):
    stamps = {"spanmask.key_id": KEY.id, "spanmask.policy": mask.engine.policy.digest}
    expected = everywhere(
        format_name,
        signal,
        placeholder("email", "jo@example.org"),
        {"stringValue": "ACCT-S66LFYJX56NH"},
        {"stringValue": placeholder("media", BYTES)},
        pairs({key: {"stringValue": value} for key, value in stamps.items()}),
    )
    once = masked(mask, format_name, encoded(format_name, raw(format_name, signal))).encode()
    assert once == DECODERS[format_name](encoded(format_name, expected)).encode()
    assert masked(mask, format_name, once).encode() == once


@pytest.mark.parametrize("format_name", IDS)
def test_strict_drops_unlisted_attributes(format_name):
    output = masked(
        Masking(load_policy("strict")), format_name, encoded(format_name, raw(format_name))
    ).encode()
    span = DECODERS[format_name](output).items[-1]
    assert set(span.attributes) == {"gen_ai.usage.input_tokens", "spanmask.key_id", "spanmask.policy"}
    assert b"example.org" not in output


@pytest.mark.parametrize("format_name", IDS)
def test_a_part_of_a_batch_keeps_its_resource(mask, format_name):
    tree = raw(format_name)
    spans = tree["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans.append(spans[0] | {"startTimeUnixNano": "7"})
    document = masked(mask, format_name, encoded(format_name, tree))
    resource, span = DECODERS[format_name](document.encode(only=document.items[-1:])).items
    assert span.start_nanos == 7
    assert resource.attributes["bytes"] == placeholder("media", BYTES)


def test_protobuf_fields_that_cannot_be_examined_do_not_pass(mask):
    record = encoded("otlp-proto", raw("otlp-proto")) + b"\xfa\x01\x06hidden"
    assert b"hidden" not in masked(mask, "otlp-proto", record).encode()


def test_json_fields_outside_the_protocol_and_malformed_ids_are_examined(mask):
    tree = raw("otlp-json") | {"extra": "a@b.org"}
    tree["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= {
        "spanId": "a@b.org",
        "kind": "a@b.org",
        "x": ["a@b.org"],
    }
    assert b"a@b.org" not in masked(mask, "otlp-json", encoded("otlp-json", tree)).encode()


def test_awkward_json_values_survive(mask):
    record = b'{"big":123456789012345678901234567890,"nan":NaN,"cut":"\\ud83d","f":1.0}'
    assert masked(mask, "json", b"\xef\xbb\xbf" + record).encode().startswith(record[:-1])


@pytest.mark.parametrize(
    ("format_name", "record", "reason"),
    [
        ("otlp-proto", b"<html>secret", "undecodable"),
        ("otlp-proto", b'{"resourceSpans": ["secret"]}', "undecodable"),
        ("otlp-json", b'{"secret": 1}', "undecodable"),
        ("otlp-json", b'{"resourceSpans": ["secret"]}', "undecodable"),
        ("json", b'"secret"', "undecodable"),
        ("json", b'{"secret": \xff}', "undecodable"),
        ("json", b'{"secret":' * 200 + b"1" + b"}" * 200, "too_deep"),
        ("json", b"[" * 100_000, "too_deep"),
    ],
    ids=range(8),
)
def test_a_bad_record_is_refused_without_quoting_it(format_name, record, reason):
    with pytest.raises(BadRecordError) as refusal:
        DECODERS[format_name](record)
    assert refusal.value.reason == reason
    assert "secret" not in str(refusal.value)

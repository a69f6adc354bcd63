"""Schemas, and Avro written and read by libraries that know nothing of ours."""

import io
import json

import avro.io
import avro.schema
import fastavro

from spanmask.formats.avro import SPAN_SCHEMA
from spanmask.formats.avro_document import AvroDocument
from spanmask.formats.avro_schema import Schema
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.sources import KeySettings, open_keys

KEY = bytes(range(32)).hex()
EMAIL = "ada.byron@example.com"
ACCOUNT = "ACCT-S66LFYJX56NH"  # 4471902
SPAN = json.loads(SPAN_SCHEMA.read_text())
TEXT_MAP = {"type": "map", "values": "string"}


def record(record_name="Span", /, **fields):
    listed = [{"name": name, "type": schema} for name, schema in fields.items()]
    return {"type": "record", "name": record_name, "fields": listed}


def array(items):
    return {"type": "array", "items": items}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def written(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def read(schema, data, **options):
    """Apache's library must take all the bytes, and find the value valid."""
    parsed, stream = avro.schema.parse(json.dumps(schema)), io.BytesIO(data)
    assert parsed.validate(avro.io.DatumReader(parsed).read(avro.io.BinaryDecoder(stream)))
    assert stream.read() == b""
    return fastavro.schemaless_reader(io.BytesIO(data), schema, **options)


def decoded(schema, data, headers=()):
    compiled = Schema(json.dumps(schema))
    return AvroDocument(compiled, compiled.read_whole(data), data, dict(headers))


def engine(policy="default", **overlay):
    return Engine(load_policy(policy).overlaid(**overlay), open_keys(KeySettings()))


def masked(schema, value, policy="default", **overlay):
    document = decoded(schema, value if isinstance(value, bytes) else written(schema, value))
    engine(policy, **overlay).mask([document])
    return document


def span(number=1, **fields):
    """A value of the span schema."""
    return {
        "trace_id": "5b8efff798038103d269b633813fc60c",
        "span_id": f"{number:016x}",
        "name": "chat",
        "start_time_unix_nano": 1_790_000_000_000_000_000,
        "end_time_unix_nano": 1_790_000_001_000_000_000,
        "attributes": {"user.email": EMAIL},
        **fields,
    }

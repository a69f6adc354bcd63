"""What the benchmarks mask."""

import base64
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from random import Random
from typing import Any

import fastavro
from google.protobuf import json_format
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spanmask import traffic
from spanmask.formats import DECODERS
from spanmask.formats.avro import SPAN_SCHEMA
from spanmask.traffic.people import invent_customer

AVRO_SCHEMA = fastavro.parse_schema(json.loads(SPAN_SCHEMA.read_bytes()))


@dataclass
class Workload:
    name: str
    lines: list[bytes]  # of JSON, one record each

    @property
    def spans(self) -> int:
        return sum(item.role != "resource" for line in self.lines for item in DECODERS["json"](line).items)

    def as_protobuf(self) -> list[bytes]:
        trees = (
            json.loads(line, object_hook=_ids_in_base64) for line in self.lines if b"resourceSpans" in line
        )
        return [json_format.ParseDict(tree, TracesData()).SerializeToString() for tree in trees]


def _ids_in_base64(message: dict[str, Any]) -> dict[str, Any]:
    ids = message.keys() & {"traceId", "spanId", "parentSpanId"}
    return message | {key: base64.b64encode(bytes.fromhex(message[key])).decode() for key in ids}


def generated(conversations: int, encoding: str, batch: int | None = 1, seed: int = 1) -> list[bytes]:
    if encoding == "avro":
        return [_bare_avro(record) for record in generated(conversations, "otlp-proto", 1, seed)]
    chats = islice(traffic.conversations(seed), conversations)
    return [record.value for record in traffic.records(chats, encoding, batch)]


def as_avro(record: bytes) -> dict[str, Any]:
    resource, span = DECODERS["otlp-proto"](record).items
    times = {"start_time_unix_nano": span.start_nanos, "end_time_unix_nano": span.handle.end_time_unix_nano}
    scalars = ({k: v for k, v in item.attributes.items() if type(v) is not list} for item in (span, resource))
    ids = {"trace_id": span.trace_id, "span_id": span.span_id, "name": span.handle.name}
    return ids | times | {"attributes": next(scalars), "resource": {"attributes": next(scalars)}}


def _bare_avro(record: bytes) -> bytes:
    fastavro.schemaless_writer(written := io.BytesIO(), AVRO_SCHEMA, as_avro(record))
    return written.getvalue()


def interleaved(conversations: int, at_once: int) -> list[bytes]:
    """As protobuf, with this many conversations taking turns to send a span."""
    chats = [
        [record.value for record in traffic.records([chat])]
        for chat in islice(traffic.conversations(1), conversations)
    ]
    groups = (chats[first : first + at_once] for first in range(0, conversations, at_once))
    return [record for group in groups for turn in zip_longest(*group) for record in turn if record]


def from_path(path: Path) -> Workload:
    """OTLP/JSON Lines, or JSON Lines of `{"text": ...}`, which become one span each."""
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    lines = [line for file in files for line in file.read_bytes().splitlines() if line.strip()]
    if "text" in json.loads(lines[0]):
        texts = dict.fromkeys(json.loads(line)["text"] for line in lines)
        spans = ({"trace_id": f"{n:032x}", "attributes": {"input.value": t}} for n, t in enumerate(texts, 1))
        lines = [json.dumps(span).encode() for span in spans]
    return Workload(path.name, lines)


def tool_spans(count: int) -> Iterator[dict[str, Any]]:
    """Attributes of about 1 kB as OTLP, with five personal fields that no two spans share, and no prose."""
    random = Random(2)
    for number in range(count):
        customer = invent_customer(random, unique=True)
        result = {
            "account_id": f"ACCT-{customer.account}",
            "name": customer.name,
            "contact_email": customer.email,
            "phone": customer.phone,
            "billing_address": customer.street,
            "plan": "annual",
            "status": "active",
            "balance_cents": number * 7 % 9000,
            "created_at": f"2026-{number % 12 + 1:02}-{number % 28 + 1:02}T09:{number % 60:02}:00Z",
            "invoices": [{"id": f"inv_{number}_{n}", "amount": 12.5 + n, "status": "paid"} for n in range(4)],
            "entitlements": [
                {"sku": sku, "seats": 5, "renews": True} for sku in ("base", "storage", "support")
            ],
        }
        yield {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "lookup_account",
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": f"call_{random.randbytes(12).hex()}",
            "gen_ai.tool.call.arguments": json.dumps({"account_id": int(customer.account)}),
            "gen_ai.tool.call.result": json.dumps(result),
        }

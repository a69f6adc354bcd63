"""Every command, format and the SDK, on generated traffic."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastavro
import orjson
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.engine_alone import engine_seconds
from benchmarks.measuring import KEY, SPANMASK, call_seconds, command_seconds, table
from benchmarks.workloads import AVRO_SCHEMA, as_avro, generated, tool_spans
from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS
from spanmask.sdk import Masker, MaskingSpanProcessor

CONVERSATIONS = 700
TOOL_SPANS = 4000
TOOL_FIELDS = {
    "account_id": "account",
    "name": "person",
    "contact_email": "email",
    "phone": "phone",
    "billing_address": "address",
}


def run(folder: Path) -> None:
    table("Commands", ("command", "input", "CPU µs a span", "start-up, CPU s"), _commands(folder))
    table("A 1 kB tool span, fields only", ("interface", "CPU µs"), _tool_span())
    waits = []
    for _ in range(5):
        begun = time.monotonic()
        subprocess.run([*SPANMASK, "--help"], capture_output=True, check=True)
        waits.append(time.monotonic() - begun)
    print(f"\n`spanmask --help` takes {statistics.median(waits):.2f} s.")


def _write(folder: Path, conversations: int) -> dict[str, Path]:
    folder.mkdir()
    files = {}
    for label, encoding, batch in (
        ("protobuf", "otlp-proto", 1),
        ("protobuf, 1 MB batches", "otlp-proto", 700),
        ("OTLP/JSON", "otlp-json", 1),
        ("OTLP/JSON, 1 MB batches", "otlp-json", 450),
        ("plain JSON", "json", 1),
    ):
        is_binary = encoding == "otlp-proto"
        files[label] = folder / f"{encoding}-{batch}.{'pb' if is_binary else 'jsonl'}"
        records = generated(conversations, encoding, batch)
        files[label].write_bytes(
            b"".join(len(r).to_bytes(4) + r if is_binary else r + b"\n" for r in records)
        )
    files["Avro"] = folder / "spans.avro"
    with files["Avro"].open("wb") as container:
        fastavro.writer(container, AVRO_SCHEMA, map(as_avro, generated(conversations, "otlp-proto")))
    return files


def _commands(folder: Path) -> Iterator[tuple[object, ...]]:
    sizes = _write(folder / "small", 1), _write(folder / "large", CONVERSATIONS)
    spans = len(generated(CONVERSATIONS, "json")) - len(generated(1, "json"))

    def row(label: str, *words: object, statuses: tuple[int, ...] = (0,)) -> tuple[object, ...]:
        start, total = (
            command_seconds(*SPANMASK, *(str(w).format(files[label]) for w in words), statuses=statuses)
            for files in sizes
        )
        return f"`{words[0]}`", label, 1e6 * (total - start) / spans, start

    for label, path in sizes[0].items():
        yield row(label, "mask", "{}", "-o", "{}.masked" + path.suffix, "--workers", 1)
    masked = "{}.masked.jsonl"
    yield row("OTLP/JSON", "tripwire", masked)
    yield row("OTLP/JSON", "erase", "account=4471902", "--files", masked)
    yield row("OTLP/JSON", "diff", masked, masked)


def _tool_span() -> Iterator[tuple[object, ...]]:
    spans = list(tool_spans(TOOL_SPANS))
    records = []
    for number, attributes in enumerate(spans, 1):
        pairs = [{"key": key, "value": {"string_value": value}} for key, value in attributes.items()]
        span = {
            "trace_id": number.to_bytes(16),
            "span_id": number.to_bytes(8),
            "name": "execute_tool",
            "attributes": pairs,
        }
        records.append(TracesData(resource_spans=[{"scope_spans": [{"spans": [span]}]}]).SerializeToString())
    yield "five fixed keys, nothing examined", 1e6 * call_seconds(lambda: _mask_barely(records)) / TOOL_SPANS
    yield "engine, protobuf in and out", 1e6 * engine_seconds(records[1:], records[0]) / (TOOL_SPANS - 1)
    masker = Masker(key=KEY, recogniser=False)
    yield "`Masker.mask`", 1e6 * call_seconds(lambda: [masker.mask(span) for span in spans]) / TOOL_SPANS
    unmasked = _calling_thread_seconds(spans, None)
    for label, defer in (("", False), (" with `defer`", True)):
        queue = {
            "max_queue_size": 2 * TOOL_SPANS,
            "max_export_batch_size": 2 * TOOL_SPANS,
            "schedule_delay_millis": 600_000,
        }
        processor = MaskingSpanProcessor(
            InMemorySpanExporter(), Masker(key=KEY, recogniser=False), defer=defer, **queue
        )
        added = _calling_thread_seconds(spans, processor) - unmasked
        yield f"`MaskingSpanProcessor`{label}, added on the calling thread", 1e6 * added / TOOL_SPANS


def _mask_barely(records: list[bytes]) -> None:
    """The least that any masker in Python must do to a tool span."""
    key, kinds = Key(KEY), {field: BUILT_IN_KINDS[kind] for field, kind in TOOL_FIELDS.items()}
    for record in records:
        traces = TracesData.FromString(record)
        for attribute in traces.resource_spans[0].scope_spans[0].spans[0].attributes:
            if (text := attribute.value.string_value).startswith("{"):
                tree = orjson.loads(text)
                for field in tree.keys() & kinds.keys():
                    tree[field] = kinds[field].placeholder(key, str(tree[field]))
                attribute.value.string_value = orjson.dumps(tree)
        traces.SerializeToString()


def _calling_thread_seconds(spans: list[dict[str, Any]], processor: MaskingSpanProcessor | None) -> float:
    provider = TracerProvider()
    if processor:
        provider.add_span_processor(processor)
    tracer, begun = provider.get_tracer("bench"), time.thread_time()
    for attributes in spans:
        tracer.start_span("execute_tool", attributes=attributes).end()
    seconds = time.thread_time() - begun
    provider.shutdown()
    return seconds

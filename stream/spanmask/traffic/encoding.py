"""Conversations as records: OTLP as the Collector's Kafka exporter writes it, or plain JSON."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import orjson

from spanmask.traffic import otlp
from spanmask.traffic.recording import Conversation, Log, Span


class Record(NamedTuple):
    key: bytes | None  # the trace id, if the record holds one trace
    value: bytes
    span_ids: list[str]


def plain_json(spans: Sequence[Span]) -> bytes:
    (span,) = spans
    fields: dict[str, Any] = {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_id": span.parent_id or None,
        "seq": span.seq,
        "name": span.name,
        "kind": span.kind,
        "status": "error" if span.error else "ok",
    }
    if call := span.call:
        fields |= {
            "tool": call.tool,
            "args": call.arguments,
            "output": call.result,
            "error": call.error or None,
        }
    elif span.kind == "llm":
        fields["prompt"] = orjson.Fragment(str(span.attributes["gen_ai.input.messages"]))
        fields["output"] = orjson.Fragment(str(span.attributes["gen_ai.output.messages"]))
    else:
        fields["args"] = {"email": span.attributes["user.email"]}
    return orjson.dumps(fields)


FORMATS: dict[str, Callable[[Any], bytes]] = {
    "otlp-proto": lambda spans: otlp.traces(spans).SerializeToString(),
    "otlp-proto-logs": lambda logs: otlp.logs(logs).SerializeToString(),
    "otlp-json": lambda spans: otlp.as_json(otlp.traces(spans)),
    "otlp-json-logs": lambda logs: otlp.as_json(otlp.logs(logs)),
    "json": plain_json,
}


def records(
    conversations: Iterable[Conversation], format: str = "otlp-proto", batch: int | None = 1
) -> Iterator[Record]:
    """Records of `batch` spans or log records each, or with None of one trace each.

    A plain JSON record always holds one span.
    """

    def traces(conversation: Conversation) -> Sequence[Sequence[Span | Log]]:
        return [[log] for log in conversation.logs] if format.endswith("-logs") else conversation.turns

    groups: Iterator[Sequence[Span | Log]] = chain.from_iterable(map(traces, conversations))
    if size := 1 if format == "json" else batch:
        items = chain.from_iterable(groups)
        groups = iter(lambda: list(islice(items, size)), [])
    for group in groups:
        key = group[0].trace_id.encode() if group[0].trace_id == group[-1].trace_id else None
        yield Record(key, FORMATS[format](group), [item.span_id for item in group])

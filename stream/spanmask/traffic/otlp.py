"""Recorded spans and logs as OTLP messages."""

import base64
from collections.abc import Sequence
from typing import Any

import orjson
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, LogsData
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from spanmask.traffic.recording import Attributes, Log, Span

RESOURCE = Resource(
    attributes=[
        KeyValue(key="service.name", value=AnyValue(string_value="support-agent")),
        KeyValue(key="deployment.environment.name", value=AnyValue(string_value="demo")),
    ]
)
SCOPE = InstrumentationScope(name="spanmask.traffic")


def traces(spans: Sequence[Span]) -> TracesData:
    message = TracesData()
    scope = message.resource_spans.add(resource=RESOURCE).scope_spans.add(scope=SCOPE)
    for span in spans:
        added = scope.spans.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_id),
            name=span.name,
            kind=trace_pb2.Span.SPAN_KIND_CLIENT if span.kind == "llm" else trace_pb2.Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=span.start_nanos,
            end_time_unix_nano=span.end_nanos,
            status=Status(code=Status.STATUS_CODE_ERROR, message=span.error) if span.error else None,
        )
        set_attributes(added, span.attributes)
    return message


def logs(entries: Sequence[Log]) -> LogsData:
    message = LogsData()
    scope = message.resource_logs.add(resource=RESOURCE).scope_logs.add(scope=SCOPE)
    for log in entries:
        added = scope.log_records.add(
            trace_id=bytes.fromhex(log.trace_id),
            span_id=bytes.fromhex(log.span_id),
            time_unix_nano=log.start_nanos,
            severity_number=SEVERITY_NUMBER_INFO,
        )
        added.body.string_value = log.body
        set_attributes(added, log.attributes)
    return message


def set_attributes(owner: Any, attributes: Attributes) -> None:
    for key, value in attributes.items():
        held = owner.attributes.add(key=key).value
        if isinstance(value, str):
            held.string_value = value
        else:
            held.int_value = value


def as_json(message: TracesData | LogsData) -> bytes:
    """OTLP/JSON is protobuf's JSON, but with enums as numbers and ids in hex."""
    document = MessageToDict(message, use_integers_for_enums=True)
    signal, items = ("Spans", "spans") if isinstance(message, TracesData) else ("Logs", "logRecords")
    for item in document[f"resource{signal}"][0][f"scope{signal}"][0][items]:
        for name in item.keys() & {"traceId", "spanId", "parentSpanId"}:
            item[name] = base64.b64decode(item[name]).hex()
    return orjson.dumps(document)

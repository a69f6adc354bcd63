"""OTLP traces and logs as protobuf."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spanmask.errors import BadRecordError
from spanmask.formats.document import Document, Item, Member
from spanmask.formats.limits import check_size

_TRACE_LEVELS = ("resource_spans", "scope_spans", "spans")
_LOG_LEVELS = ("resource_logs", "scope_logs", "log_records")


class OtlpProtoDocument(Document):
    """A handle is the message that holds the value and either the field's name or the list it is in."""

    def __init__(self, record: bytes) -> None:
        check_size(record)
        self._message, self._levels = _parse(record)
        self._message.DiscardUnknownFields()  # they cannot be examined
        self._dropped: dict[int, tuple[Any, set[int]]] = {}
        self.items = list(self._read())

    def _read(self) -> Iterator[Item]:
        resources, scopes, entries = self._levels
        read_entry = _span if entries == "spans" else _log
        for group in getattr(self._message, resources):
            attributes = _attributes(group.resource.attributes)
            members: list[Member] = [("attributes", attributes, None), *_texts(group, "schema_url")]
            # Entity references name attribute keys; masking could not keep the two in step.
            if group.resource.entity_refs:
                group.resource.ClearField("entity_refs")
            resource = Item("resource", members, {key: value for key, value, _ in attributes}, group)
            yield resource
            for scoped in getattr(group, scopes):
                about = [*_texts(scoped.scope, "name", "version"), *_texts(scoped, "schema_url")]
                members.append(("scope", [*about, *_attributed(scoped.scope)], None))
                for entry in getattr(scoped, entries):
                    yield read_entry(entry, resource)

    def write(self, handle: Any, value: str) -> None:
        message, where = handle
        if type(where) is str:
            setattr(message, where, value)
        else:
            getattr(message, "value", message).string_value = value

    def rename(self, handle: Any, key: str) -> None:
        handle[0].key = key

    def drop(self, handle: Any) -> None:
        message, where = handle
        if type(where) is str:
            message.ClearField(where)
        elif where is None:
            message.Clear()
        else:
            self._dropped.setdefault(id(where), (where, set()))[1].add(id(message))

    def stamp(self, item: Item, stamps: Mapping[str, str]) -> None:
        attributes = item.handle.attributes
        for key, value in stamps.items():
            earlier = [pair for pair in attributes if pair.key == key] if key in item.attributes else ()
            for pair in earlier or [attributes.add(key=key)]:
                pair.value.string_value = value

    def encode(self, only: Sequence[Item] | None = None) -> bytes:
        while self._dropped:
            siblings, dropped = self._dropped.popitem()[1]
            for index in reversed(range(len(siblings))):
                if id(siblings[index]) in dropped:
                    del siblings[index]
        message = self._message if only is None else self._part({id(item.handle) for item in only})
        return bytes(message.SerializeToString())

    def _part(self, wanted: set[int]) -> Any:
        resources, scopes, entries = self._levels
        part = type(self._message)()
        for group in getattr(self._message, resources):
            kept = [
                {"scope": scoped.scope, "schema_url": scoped.schema_url, entries: chosen}
                for scoped in getattr(group, scopes)
                if (chosen := [entry for entry in getattr(scoped, entries) if id(entry) in wanted])
            ]
            if kept:
                fields = {"resource": group.resource, "schema_url": group.schema_url, scopes: kept}
                getattr(part, resources).add(**fields)
        return part


def _parse(record: bytes) -> tuple[Any, tuple[str, str, str]]:
    # Nothing names the signal. But a log record has other wire types where a span has its ids and start.
    try:
        traces = TracesData.FromString(record)
        spans = (span for group in traces.resource_spans for s in group.scope_spans for span in s.spans)
        first = next(spans, None)
        if first is None and record and not traces.resource_spans:
            raise _undecodable()
        if first is None or first.trace_id or first.span_id or first.start_time_unix_nano:
            return traces, _TRACE_LEVELS
    except DecodeError:
        pass
    try:
        logs = LogsData.FromString(record)
    except DecodeError:
        raise _undecodable() from None
    entries = (log for group in logs.resource_logs for s in group.scope_logs for log in s.log_records)
    if not all(log.time_unix_nano or log.observed_time_unix_nano or _is_bare(log) for log in entries):
        raise _undecodable()
    return logs, _LOG_LEVELS


def _is_bare(log: Any) -> bool:
    """Whether an undated log record has no field that is foreign to one, as a damaged span would."""
    size = log.ByteSize()
    log.DiscardUnknownFields()
    return bool(size == log.ByteSize())


def _undecodable() -> BadRecordError:
    return BadRecordError("undecodable", "not OTLP protobuf traces or logs")


def _span(span: Any, resource: Item) -> Item:
    attributes = _attributes(span.attributes)
    members: list[Member] = [("attributes", attributes, None), *_texts(span, "name", "trace_state")]
    if span.status.message:
        members.append(("status", _texts(span.status, "message"), None))
    if span.events:
        events: list[Member] = [(None, [*_texts(e, "name"), *_attributed(e)], None) for e in span.events]
        members.append(("events", events, None))
    for link in span.links:
        _hex(link.trace_id, 16), _hex(link.span_id, 8)
        members.append(("links", [*_texts(link, "trace_state"), *_attributed(link)], None))
    return Item(
        "span",
        members,
        {key: value for key, value, _ in attributes},
        span,
        _hex(span.trace_id, 16),
        _hex(span.span_id, 8),
        _hex(span.parent_span_id, 8),
        span.start_time_unix_nano,
        resource,
    )


def _log(log: Any, resource: Item) -> Item:
    attributes = _attributes(log.attributes)
    members: list[Member] = [
        ("attributes", attributes, None),
        ("body", _value(log.body), (log.body, None)),
        *_texts(log, "event_name", "severity_text"),
    ]
    lookup = {key: value for key, value, _ in attributes}
    time = log.time_unix_nano or log.observed_time_unix_nano
    return Item("log", members, lookup, log, _hex(log.trace_id, 16), _hex(log.span_id, 8), "", time, resource)


def _hex(identifier: bytes, size: int) -> str:
    if identifier and len(identifier) != size:
        raise BadRecordError("undecodable", "a trace or span id has the wrong length")
    return identifier.hex()


def _texts(message: Any, *names: str) -> list[Member]:
    return [(name, text, (message, name)) for name in names if (text := getattr(message, name))]


def _attributed(message: Any) -> list[Member]:
    return [("attributes", _attributes(message.attributes), None)] if message.attributes else []


def _attributes(pairs: Any) -> list[Member]:
    return [(pair.key, pair.value.string_value or _value(pair.value), (pair, pairs)) for pair in pairs]


def _value(any_value: Any) -> Any:
    kind = any_value.WhichOneof("value")
    if kind == "kvlist_value":
        return _attributes(any_value.kvlist_value.values)
    if kind == "array_value":
        values = any_value.array_value.values
        return [(None, _value(value), (value, values)) for value in values]
    return getattr(any_value, kind) if kind else None

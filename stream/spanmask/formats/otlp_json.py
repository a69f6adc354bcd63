"""OTLP traces and logs as JSON. Fields that the protocol does not define are examined like any other."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spanmask.errors import BadRecordError
from spanmask.formats.document import Item, Member
from spanmask.formats.json_tree import DROPPED, TreeDocument, dump, is_well_formed_id, member_of, members_of
from spanmask.formats.limits import MAX_DEPTH, too_deep

SIGNALS = {
    "resourceSpans": ("span", "scopeSpans", "spans"),
    "resourceLogs": ("log", "scopeLogs", "logRecords"),
}
_IDS = frozenset({"traceId", "spanId", "parentSpanId"})
_NUMBERS = frozenset(
    {"startTimeUnixNano", "endTimeUnixNano", "timeUnixNano", "observedTimeUnixNano"}
    | {"kind", "flags", "code", "severityNumber"}
    | {"droppedAttributesCount", "droppedEventsCount", "droppedLinksCount"}
)
_PARTS = frozenset({"resource", "scope", "status"})
# As the protobuf fields are called, so that one rule serves both encodings.
_FIELD_NAMES = {
    "traceState": "trace_state",
    "schemaUrl": "schema_url",
    "eventName": "event_name",
    "severityText": "severity_text",
}


class OtlpJsonDocument(TreeDocument):
    """A handle is a container and a key or index; an OTLP value's also says whether it has a key."""

    def __init__(self, tree: dict[str, Any]) -> None:
        super().__init__(tree)
        try:
            self.items = list(self._read())
        except (AttributeError, KeyError, TypeError, ValueError):
            raise BadRecordError("undecodable", "JSON, but not laid out as OTLP traces or logs") from None

    def _read(self) -> Iterator[Item]:
        if extras := [member_of(self.tree, key) for key in self.tree if key not in SIGNALS]:
            yield Item("resource", extras, {}, self.tree)
        for signal, (role, scopes, entries) in SIGNALS.items():
            for group in self.tree.get(signal) or ():
                members = _fields(group, scopes)
                resource = Item("resource", members, _lookup(_part(members, "resource")), group)
                yield resource
                for scoped in group.get(scopes) or ():
                    members += _fields(scoped, entries)
                    for entry in scoped.get(entries) or ():
                        yield _entry(role, entry, resource)

    def write(self, handle: Any, value: str) -> None:
        if len(handle) == 2:
            super().write(handle, value)
        elif handle[2]:
            handle[0][handle[1]]["value"] = {"stringValue": value}
        else:
            handle[0][handle[1]] = {"stringValue": value}

    def rename(self, handle: Any, key: str) -> None:
        if len(handle) == 2:
            super().rename(handle, key)
        else:
            handle[0][handle[1]]["key"] = key

    def stamp(self, item: Item, stamps: Mapping[str, str]) -> None:
        attributes = item.handle["attributes"] = item.handle.get("attributes") or []
        for key, value in stamps.items():
            stamp = {"key": key, "value": {"stringValue": value}}
            restamping = key in item.attributes
            earlier = [p for p in attributes if p is not DROPPED and p["key"] == key] if restamping else []
            for pair in earlier:
                pair.update(stamp)
            if not earlier:
                attributes.append(stamp)

    def encode(self, only: Sequence[Item] | None = None) -> bytes:
        tree = self.tidy()
        if only is None:
            return dump(tree)
        wanted = {id(item.handle) for item in only}
        part = {
            signal: _pruned(tree[signal] or (), (scopes, entries), wanted)
            for signal, (_, scopes, entries) in SIGNALS.items()
            if signal in tree
        }
        return dump(tree | part)


def _pruned(groups: Any, levels: tuple[str, ...], wanted: set[int]) -> list[Any]:
    if not levels:
        return [entry for entry in groups if id(entry) in wanted]
    inner = ((group, _pruned(group.get(levels[0]) or (), levels[1:], wanted)) for group in groups)
    return [group | {levels[0]: kept} for group, kept in inner if kept]


def _entry(role: Any, entry: dict[str, Any], resource: Item) -> Item:
    members = _fields(entry)
    time = entry.get("startTimeUnixNano") or entry.get("timeUnixNano") or entry.get("observedTimeUnixNano")
    trace_id, span_id, parent_id = (
        str(entry.get(key) or "").lower() for key in ("traceId", "spanId", "parentSpanId")
    )
    start = int(time) if _is_number(time) else 0  # type: ignore[arg-type]
    return Item(role, members, _lookup(members), entry, trace_id, span_id, parent_id, start, resource)


def _part(members: list[Member], name: str) -> Any:
    for key, value, _ in members:
        if key == name and type(value) is list:
            return value
    return []


def _lookup(members: list[Member]) -> dict[str | None, Any]:
    return {key: value for key, value, _ in _part(members, "attributes")}


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is str and value.isdecimal() and len(value) <= 20)


def _fields(message: dict[str, Any], but: str = "") -> list[Member]:
    members: list[Member] = []
    for key, value in message.items():
        if value is None or key == but:
            continue
        if key == "attributes":
            members.append((key, _pairs(value, 0), None))
        elif (key in _NUMBERS and _is_number(value)) or (key in _IDS and is_well_formed_id(value)):
            continue
        elif key in _PARTS and type(value) is dict:
            members.append((key, _fields(value), None))
        elif key == "events" or key == "links":
            members.append((key, [(None, _fields(part), None) for part in value], None))
        elif key == "body":
            members.append((key, _value(value, 0), (message, key, False)))
        else:
            members.append((_FIELD_NAMES.get(key, key), members_of(value), (message, key)))
    return members


def _pairs(pairs: list[Any], depth: int) -> list[Member]:
    members: list[Member] = []
    for index, pair in enumerate(pairs):
        key = pair.setdefault("key", "")
        if type(key) is not str or len(pair) > 1 + ("value" in pair):
            raise ValueError
        members.append((key, _value(pair.get("value"), depth), (pairs, index, True)))
    return members


def _value(any_value: dict[str, Any] | None, depth: int) -> Any:
    if not any_value:
        return None
    ((kind, value),) = any_value.items()
    if value is None or (kind == "stringValue" and type(value) is str):
        return value
    if kind == "intValue":
        return int(value)
    if kind == "bytesValue":
        return base64.b64decode(value + "==", "-_")
    if depth > MAX_DEPTH:
        raise too_deep()
    if kind in ("kvlistValue", "arrayValue") and value.keys() <= {"values"}:
        values = value.get("values") or []
        if kind == "kvlistValue":
            return _pairs(values, depth + 1)
        return [(None, _value(item, depth + 1), (values, i, False)) for i, item in enumerate(values)]
    if kind in ("doubleValue", "boolValue", "stringValue"):
        return members_of(value)
    raise ValueError

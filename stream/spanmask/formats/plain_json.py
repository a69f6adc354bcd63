"""JSON spans of any shape: an object, or an array of them."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from spanmask.errors import BadRecordError
from spanmask.formats.document import Item
from spanmask.formats.json_tree import TreeDocument, dump, is_well_formed_id, member_of

_TRACE_IDS = ("trace_id", "traceId", "traceID")
_SPAN_IDS = ("span_id", "spanId", "spanID")
_PARENT_IDS = ("parent_id", "parent_span_id", "parentId", "parentSpanId")
_IDS = frozenset(_TRACE_IDS + _SPAN_IDS + _PARENT_IDS)
_STARTS = ("start_time", "start_time_unix_nano", "startTime", "startTimeUnixNano", "start", "timestamp", "ts")


class PlainJsonDocument(TreeDocument):
    def __init__(self, tree: Any) -> None:
        super().__init__(tree)
        spans = tree if isinstance(tree, list) else [tree]
        if not all(isinstance(span, dict) for span in spans):
            raise BadRecordError("undecodable", "a JSON span must be an object")
        self.items = [_item(span) for span in spans]

    def stamp(self, item: Item, stamps: Mapping[str, str]) -> None:
        attributes = item.handle.get("attributes")
        (attributes if isinstance(attributes, dict) else item.handle).update(stamps)

    def encode(self, only: Sequence[Item] | None = None) -> bytes:
        tree = self.tidy()
        return dump([item.handle for item in only] if only is not None and isinstance(tree, list) else tree)


def _item(span: dict[str, Any]) -> Item:
    members = [member_of(span, key) for key in span if not (key in _IDS and is_well_formed_id(span[key]))]
    attributes, context, resource = span.get("attributes"), span.get("context"), span.get("resource")
    lookup: dict[Any, Any] = dict(span)
    if isinstance(resource, dict):
        lookup |= resource["attributes"] if isinstance(resource.get("attributes"), dict) else resource
    if isinstance(attributes, dict):
        lookup |= attributes
    ids = context | span if isinstance(context, dict) else span
    trace_id, span_id, parent_id = (str(_first(ids, keys)) for keys in (_TRACE_IDS, _SPAN_IDS, _PARENT_IDS))
    return Item("span", members, lookup, span, trace_id, span_id, parent_id, _nanos(_first(span, _STARTS)))


def _first(span: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if span.get(key) is not None:
            return span[key]
    return ""


def _nanos(time: Any) -> int:
    """An ISO time, or a count of seconds or of any thousandth of them since 1970; otherwise 0."""
    try:
        if isinstance(time, str) and not time.replace(".", "", 1).isdigit():
            moment = datetime.fromisoformat(time)
            time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        number = int(time) if isinstance(time, str) and time.isdigit() else time
        thousands = max(0, (19 - int(math.log10(float(number)))) // 3)
        return int((float(number) if isinstance(number, str) else number) * 1000**thousands)
    except (ValueError, TypeError, OverflowError):
        return 0

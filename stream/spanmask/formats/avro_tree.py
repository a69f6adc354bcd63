"""A decoded Avro value as members, and the changes to it that its schema allows."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from spanmask.errors import BadRecordError
from spanmask.formats.avro_schema import BOXED, NULL, Shape, undecodable
from spanmask.formats.avro_values import Leaf, as_placeholder
from spanmask.formats.document import Member
from spanmask.formats.json_tree import is_well_formed_id

_MAX_EMPTY_ITEMS = 256  # the size of the record does not bound them

is_id_name = re.compile(r"(?i)(?:trace|span|parent|parent_?span)_?id").fullmatch
_is_time_name = re.compile(r"(?i)(?:start|end|(?:start|end)?_?time(?:stamp)?)(?:_?unix_?nano)?|ts").fullmatch
_is_inner_id_name = re.compile(r"(?i)(?:trace|span|parent_?span)_?id").fullmatch
_is_inner_time_name = re.compile(r"(?i)(?:start|end|observed)?_?time_?unix_?nano").fullmatch
_is_time = re.compile(r"[12]\d{9}(?:\d{3}){0,3}|20\d\d-\d\d-\d\dT[\d:.]{8,18}Z").fullmatch


class Spot(NamedTuple):
    """Where a value is kept. This is the handle of its member."""

    holder: Any
    slot: Any
    shape: Shape
    siblings: list[Any] | None = None  # the array or map that it can be taken out of

    def unwrapped(self) -> tuple[Any, Shape]:
        return unwrapped(self.holder[self.slot], self.shape)


def unwrapped(value: Any, shape: Shape) -> tuple[Any, Shape]:
    """What is inside unions and variant records."""
    while True:
        if shape.kind == "union":
            value, shape = value[1][BOXED], shape.parts[value[0]]
        elif shape.is_variant:
            inner = [unwrapped(value[name], part) for name, part in shape.parts.items()]
            held = [one for one in inner if one[0]] or [one for one in inner if one[0] is not None][:1]
            return held[0] if len(held) == 1 else (value, shape)
        else:
            return value, shape


def shown(value: Any, shape: Shape, is_masked: bool) -> Any:
    """A scalar, or a list of members."""
    if shape.parts:
        value, shape = unwrapped(value, shape)
    match shape.kind:
        case "string":
            return value
        case "record":
            return examined(fields_of(value, shape, is_masked))
        case "pairs":
            part = shape.pair_value
            return [
                (pair["key"], shown(pair["value"], part, is_masked), Spot(pair, "value", part, value))
                for pair in value
            ]
        case "array":
            part = shape.parts["item"]
            if part is NULL and len(value) > _MAX_EMPTY_ITEMS:
                raise BadRecordError("too_large", f"an array has over {_MAX_EMPTY_ITEMS} items of no bytes")
            return [
                (None, shown(v, part, is_masked), Spot(value, n, part, value)) for n, v in enumerate(value)
            ]
    leaf = shape.leaf
    if is_masked and leaf.is_stand_in(value):
        return as_placeholder(value)
    try:
        return leaf.show(value) if leaf.show else value
    except KeyError:  # an enum has no such symbol
        raise undecodable() from None


def fields_of(record: dict[str, Any], shape: Shape, is_masked: bool) -> list[Member]:
    """Null is how Avro leaves a field out, and in a masked record a blank may be what a drop left."""
    members: list[Member] = []
    for name, part in shape.parts.items():
        raw, inner = unwrapped(record[name], part) if part.parts else (record[name], part)
        value = raw if inner.kind == "string" else shown(raw, inner, is_masked and not is_id_name(name))
        if value is not None and not (is_masked and (raw == inner.leaf.blank or value == [])):
            members.append((name, value, Spot(record, name, part)))
    return members


def examined(fields: list[Member], of_span: bool = False) -> list[Member]:
    """All but well-formed ids and times. Below a span's own fields, only unmistakable names count."""
    return [
        field for field in fields if not (test := _test_for(field[0], of_span)) or not test(plain(field[1]))
    ]


@functools.lru_cache(4096)
def _test_for(name: str, of_span: bool) -> Callable[[Any], object] | None:
    if (is_id_name if of_span else _is_inner_id_name)(name):
        return is_well_formed_id
    if (_is_time_name if of_span else _is_inner_time_name)(name):
        return lambda value: _is_time(str(value))
    return None


def plain(value: Any) -> Any:
    """A member's value, as a JSON span would have an id or a time."""
    return value.hex() if type(value) is bytes else None if type(value) is list else value


def leaves(members: list[Member]) -> Iterator[tuple[Any, Leaf]]:
    """Each raw value that is not a string. A search for placeholders as text misses their stand-ins."""
    for _, value, spot in members:
        if type(value) is list:
            yield from leaves(value)
        elif (found := spot.unwrapped())[1].kind == "leaf":
            yield found[0], found[1].leaf


def as_text(shape: Shape, text: str) -> Any:
    """The text as a value of this shape, or None if that has no place for a string."""
    if shape.kind == "string":
        return text
    name = shape.text_part
    return _holding(shape, name, as_text(shape.parts[name], text)) if name else None


def _holding(shape: Shape, name: str, value: Any) -> Any:
    return (name, {BOXED: value}) if shape.kind == "union" else blank(shape) | {name: value}


def replaced(value: Any, shape: Shape, text: str) -> Any:
    """The text where the shape can hold it, and otherwise a stand-in for it."""
    if (held := as_text(shape, text)) is not None:
        return held
    match shape.kind:
        case "union":
            return _holding(shape, value[0], replaced(value[1][BOXED], shape.parts[value[0]], text))
        case "record":
            filled = [spot for _, inner, spot in examined(fields_of(value, shape, False)) if inner]
            return value | {spot.slot: replaced(value[spot.slot], spot.shape, text) for spot in filled}
        case "array":
            return [held] if (held := as_text(shape.parts["item"], text)) is not None else []
        case "pairs":
            held = as_text(shape.pair_value, text)
            return [{"key": "text", "value": held}] if held is not None else []
    return shape.leaf.stand_in(text)


def emptied(value: Any, shape: Shape) -> Any:
    """What a drop leaves where the schema demands a value. Ids and times stay."""
    if shape.kind == "union" and not _null_tag(shape):
        return _holding(shape, value[0], emptied(value[1][BOXED], shape.parts[value[0]]))
    if shape.kind == "record":
        fields = examined(fields_of(value, shape, False))
        return value | {name: emptied(value[name], spot.shape) for name, _, spot in fields}
    return blank(shape)


def blank(shape: Shape) -> Any:
    match shape.kind:
        case "union":
            tag = _null_tag(shape) or next(iter(shape.parts))
            return _holding(shape, tag, blank(shape.parts[tag]))
        case "record":
            return {name: blank(part) for name, part in shape.parts.items()}
        case "array" | "pairs":
            return []
    return shape.leaf.blank


def _null_tag(union: Shape) -> str | None:
    return next((tag for tag, branch in union.parts.items() if branch is NULL), None)

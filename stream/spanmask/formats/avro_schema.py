"""A writer's schema, recast as one with the same encoding under which fastavro loses nothing.

Read as written, a union forgets its branch, a map its repeated keys, and a logical type its raw value. So
each branch is boxed in a record of its own, maps become arrays of pairs, and logical types are left off.
"""

import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, Literal

import fastavro
from fastavro.schema import UnknownType

from spanmask.errors import BadRecordError
from spanmask.formats.avro_values import Leaf, leaf_of

BOXED = "boxed"  # a union's value is (tag, {BOXED: value})
READ_ERRORS = (EOFError, IndexError, OverflowError, ValueError)  # their messages can quote the data

_MAX_FIXED_BYTES = 2**20
_is_variant = re.compile(r"(?i)values?|(?:string|bool|int|long|double|bytes|array|kvlist)_?value").fullmatch


@dataclass(slots=True, eq=False)
class Shape:
    # `pairs` is a map, or an array of records of key and value.
    kind: Literal["null", "string", "leaf", "record", "union", "array", "pairs"]
    parts: dict[str, "Shape"] = field(default_factory=dict)  # fields by name, branches by tag, or "item"
    leaf: Leaf = field(default_factory=Leaf)
    is_variant: bool = False  # a record that only wraps one value, like OTLP's AnyValue
    text_part: str | None = None  # the branch, or the variant's field, that can hold a string

    @property
    def pair_value(self) -> "Shape":
        return self.parts["item"].parts["value"]


NULL = Shape("null")  # also any record that takes no bytes
_STRING = Shape("string", leaf=Leaf(blank=""))


class Schema:
    def __init__(self, text: str | bytes, references: Iterable[str] = ()) -> None:
        """`references` define the names that it uses, each after those that it uses itself."""
        self._definitions: dict[str, Any] = {}
        self._records: dict[str, tuple[Shape, str]] = {}
        self._arrays: list[Shape] = []
        self._names = (f"t{number}" for number in itertools.count())
        try:
            for source in [*references, text]:
                tree = json.loads(source, object_hook=_without_default)
                parsed = fastavro.parse_schema(tree, self._definitions)
            self.root, wire = self._recast(parsed)
            for array in filter(_holds_pairs, self._arrays):  # only now is a recursive item complete
                array.kind = "pairs"
            self._wire = fastavro.parse_schema(record_of(next(self._names), {BOXED: wire}))
        except json.JSONDecodeError as error:
            raise BadRecordError("unknown_schema", f"the schema is not JSON at line {error.lineno}") from None
        except UnknownType:
            raise BadRecordError("unknown_schema", "the schema uses a type that it does not define") from None
        except Exception:  # fastavro raises many types, and quotes its input
            raise BadRecordError("unknown_schema", "the schema is not Avro") from None

    def read(self, stream: BytesIO) -> Any:
        """The next value, boxed."""
        try:
            return fastavro.schemaless_reader(stream, self._wire, None, return_record_name=True)
        except RecursionError:
            raise BadRecordError("too_deep", "the record nests too deeply") from None
        except READ_ERRORS:
            raise undecodable() from None

    def read_whole(self, data: bytes) -> Any:
        box = self.read(stream := BytesIO(data))
        if stream.tell() < len(data):
            raise BadRecordError("undecodable", "bytes follow the Avro record: check the schema and framing")
        return box

    def write(self, box: Any) -> bytes:
        try:
            fastavro.schemaless_writer(stream := BytesIO(), self._wire, box)
        except (OverflowError, ValueError):  # it read an `int` that only a `long` can hold
            raise undecodable() from None
        return stream.getvalue()

    def _recast(self, schema: Any) -> tuple[Shape, Any]:
        """The type's shape, and the schema that reads it."""
        if isinstance(schema, list):
            return self._union(schema)
        if isinstance(schema, str):
            schema = self._definitions.get(schema) or {"type": schema}
        match schema["type"]:
            case "record" | "error":
                return self._records.get(schema["name"]) or self._record(schema)
            case "map":
                value, wire = self._recast(schema["values"])
                pair = Shape("record", {"key": _STRING, "value": value})
                return self._array(pair, record_of(next(self._names), {"key": "string", "value": wire}))
            case "array":
                return self._array(*self._recast(schema["items"]))
            case "null":
                return NULL, "null"
            case "string" if schema.get("logicalType") != "uuid":
                return _STRING, "string"
            case "fixed":
                if schema["size"] > _MAX_FIXED_BYTES:
                    raise ValueError("its blank alone would take that much memory")
                wire = {"type": "fixed", "name": next(self._names), "size": schema["size"]}
                return Shape("leaf", leaf=leaf_of(schema)), wire
            case kind:
                return Shape("leaf", leaf=leaf_of(schema)), "int" if kind == "enum" else kind

    def _array(self, item: Shape, wire: Any) -> tuple[Shape, Any]:
        self._arrays.append(Shape("array", {"item": item}))
        return self._arrays[-1], {"type": "array", "items": wire}

    def _union(self, schemas: list[Any]) -> tuple[Shape, Any]:
        branches, boxes = {}, []
        for schema in schemas:
            tag = next(self._names)
            branches[tag], wire = self._recast(schema)
            boxes.append(record_of(tag, {BOXED: wire}))
        return Shape("union", branches, text_part=_text_part(branches)), boxes

    def _record(self, schema: Any) -> tuple[Shape, Any]:
        shape, name = self._records[schema["name"]] = Shape("record"), next(self._names)  # it may hold itself
        wires = {}
        for entry in schema["fields"]:
            part, wire = self._recast(entry["type"])
            if entry["name"] in wires:
                raise ValueError("a field named twice would hide a value")
            if part is not NULL:
                shape.parts[entry["name"]], wires[entry["name"]] = part, wire
        if not wires:
            self._records[schema["name"]] = NULL, "null"
            return NULL, "null"
        if all(map(_is_variant, wires)):
            shape.is_variant, shape.text_part = True, _text_part(shape.parts)
        return shape, record_of(name, wires)


def record_of(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def undecodable() -> BadRecordError:
    return BadRecordError("undecodable", "not Avro of this schema: check the schema and framing")


def _without_default(part: dict[str, Any]) -> dict[str, Any]:
    """A field's default plays no part in reading, and older writers let through ones of the wrong type."""
    if part.get("type") != "enum":
        part.pop("default", None)
    return part


def _holds_pairs(array: Shape) -> bool:
    fields = array.parts["item"].parts
    return fields.keys() == {"key", "value"} and fields["key"] is _STRING


def _text_part(parts: dict[str, Shape]) -> str | None:
    strings = [name for name, part in parts.items() if part is _STRING]
    return next(iter(strings + [name for name, part in parts.items() if part.text_part]), None)

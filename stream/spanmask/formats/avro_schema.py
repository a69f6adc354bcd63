"""A writer's schema, recast as one with the same encoding under which fastavro loses nothing.

Read as written, a union forgets its branch, a map its repeated keys, and a logical type its raw value; and a
few corrupt bytes can ask for endless nulls or overflow the C stack. So each branch is boxed in a record of
its own, maps become arrays of pairs, logical types are left off, and recursion is unrolled to the limit.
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
from spanmask.formats.limits import MAX_DEPTH, MAX_RECORD_BYTES, too_deep

BOXED = "boxed"  # a union's value is (tag, {BOXED: value})

_MAX_EMPTY_ITEMS = 100_000
_MAX_FIXED_BYTES = 2**20
_BOTTOM = MAX_RECORD_BYTES + 1  # the size of the `fixed` that stands for all that lies too deep
_is_variant = re.compile(r"(?i)values?|(?:string|bool|int|long|double|bytes|array|kvlist)_?value").fullmatch


@dataclass(slots=True, eq=False)
class Shape:
    # `pairs` is a map, or an array of records of key and value.
    kind: Literal["null", "string", "leaf", "record", "union", "array", "pairs"]
    parts: dict[str, "Shape"] = field(default_factory=dict)  # fields by name, branches by tag, or "item"
    leaf: Leaf = field(default_factory=Leaf)
    is_variant: bool = False  # a record that only wraps one value, like OTLP's AnyValue
    text_part: str | None = None  # the branch, or the variant's field, that can hold a string

    def __post_init__(self) -> None:
        if self.kind == "union" or self.is_variant:
            strings = [name for name, part in self.parts.items() if part.kind == "string"]
            wrapped = [name for name, part in self.parts.items() if part.text_part]
            self.text_part = next(iter(strings + wrapped), None)


_NULL = Shape("null")


class Schema:
    def __init__(self, text: str | bytes, references: Iterable[str] = ()) -> None:
        """`references` define the names that it uses, each after those that it uses itself."""
        self._definitions: dict[str, Any] = {}
        self._records: dict[tuple[str, int], tuple[Shape, Any]] = {}
        self._names = (f"t{number}" for number in itertools.count())
        self._needs_guard = False
        try:
            for source in [*references, text]:
                parsed = fastavro.parse_schema(json.loads(source), self._definitions)
            self.root, wire = self._recast(parsed, 0)
            self._wire = fastavro.parse_schema(self._record({BOXED: wire}))
        except json.JSONDecodeError as error:
            raise BadRecordError("unknown_schema", f"the schema is not JSON at line {error.lineno}") from None
        except Exception as error:  # fastavro raises many types, and quotes its input
            cause = "uses a type that it does not define" if isinstance(error, UnknownType) else "is not Avro"
            raise BadRecordError("unknown_schema", f"the schema {cause}") from None

    def stream(self, data: bytes) -> BytesIO:
        return _Guarded(data) if self._needs_guard else BytesIO(data)

    def read(self, stream: BytesIO) -> Any:
        """The next value, boxed."""
        try:
            return fastavro.schemaless_reader(stream, self._wire, None, return_record_name=True)
        except (EOFError, IndexError, OverflowError, ValueError):
            raise undecodable() from None

    def read_whole(self, data: bytes) -> Any:
        stream = self.stream(data)
        box = self.read(stream)
        if stream.tell() < len(data):
            raise BadRecordError("undecodable", "bytes follow the Avro record: check the schema and framing")
        return box

    def write(self, box: Any) -> bytes:
        stream = BytesIO()
        fastavro.schemaless_writer(stream, self._wire, box)
        return stream.getvalue()

    def _recast(self, schema: Any, depth: int) -> tuple[Shape, Any]:
        """The type's shape, and the schema that reads it."""
        if depth > MAX_DEPTH:
            return Shape("leaf"), self._guarded(_BOTTOM)
        if isinstance(schema, list):
            return self._union(schema, depth)
        if isinstance(schema, str):
            schema = self._definitions.get(schema) or {"type": schema}
        match schema["type"]:
            case "record" | "error":
                return self._named_record(schema, depth)
            case "map":
                value, wire = self._recast(schema["values"], depth + 1)
                pair = Shape("record", {"key": self._recast("string", 0)[0], "value": value})
                return _array(pair, self._record({"key": "string", "value": wire}))
            case "array":
                item, wire = self._recast(schema["items"], depth + 1)
                return _array(item, self._guarded(0) if item is _NULL else wire)
            case "null":
                return _NULL, "null"
            case "fixed":
                if not 0 <= schema["size"] <= _MAX_FIXED_BYTES:
                    raise ValueError("no such size")
                wire = {"type": "fixed", "name": next(self._names), "size": schema["size"]}
                return (Shape("leaf", leaf=leaf_of(schema)), wire) if schema["size"] else (_NULL, "null")
            case kind:
                leaf = leaf_of(schema)
                return Shape(
                    "string" if leaf.is_text else "leaf", leaf=leaf
                ), "int" if kind == "enum" else kind

    def _union(self, schemas: list[Any], depth: int) -> tuple[Shape, Any]:
        branches, boxes = {}, []
        for schema in schemas:
            shape, wire = self._recast(schema, depth)
            boxes.append(self._record({BOXED: wire}))
            branches[boxes[-1]["name"]] = shape
        return Shape("union", branches), boxes

    def _named_record(self, schema: Any, depth: int) -> tuple[Shape, Any]:
        if known := self._records.get((schema["name"], depth)):
            return known
        fields = {field["name"]: self._recast(field["type"], depth + 1) for field in schema["fields"]}
        if len(fields) < len(schema["fields"]):
            raise ValueError("a field is named twice")
        shapes = {name: shape for name, (shape, _) in fields.items() if shape is not _NULL}
        if not shapes:  # it takes no bytes
            return self._records.setdefault((schema["name"], depth), (_NULL, "null"))
        shape = Shape("record", shapes, is_variant=all(map(_is_variant, shapes)))
        wire = self._record({name: fields[name][1] for name in shapes})
        self._records[schema["name"], depth] = shape, wire["name"]
        return shape, wire

    def _record(self, fields: dict[str, Any]) -> dict[str, Any]:
        listed = [{"name": name, "type": wire} for name, wire in fields.items()]
        return {"type": "record", "name": next(self._names), "fields": listed}

    def _guarded(self, size: int) -> dict[str, Any]:
        self._needs_guard = True
        return {"type": "fixed", "name": next(self._names), "size": size}


def _array(item: Shape, wire: Any) -> tuple[Shape, Any]:
    is_pair = item.kind == "record" and item.parts.keys() == {"key", "value"}
    is_map = is_pair and item.parts["key"].kind == "string"
    return Shape("pairs" if is_map else "array", {"item": item}), {"type": "array", "items": wire}


class _Guarded(BytesIO):
    """Ends the two kinds of reading that the length of the data does not bound."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._empty_reads_left = len(data) + _MAX_EMPTY_ITEMS

    def read(self, size: int | None = -1, /) -> bytes:
        if size == _BOTTOM:
            raise too_deep()
        if size == 0:
            self._empty_reads_left -= 1
            if self._empty_reads_left < 0:
                raise BadRecordError("too_large", f"arrays declare over {_MAX_EMPTY_ITEMS:,} empty items")
        return super().read(size)


def undecodable() -> BadRecordError:
    return BadRecordError("undecodable", "not Avro of this schema: check the schema and framing")

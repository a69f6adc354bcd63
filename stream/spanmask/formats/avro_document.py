"""One Avro record: a span, an array of spans, or a record with such an array in `spans`."""

from collections.abc import Mapping, Sequence
from typing import Any

from spanmask.formats.avro_schema import BOXED, NULL, Schema, Shape
from spanmask.formats.avro_tree import (
    Spot,
    as_text,
    emptied,
    examined,
    fields_of,
    is_id_name,
    plain,
    replaced,
    shown,
    unwrapped,
)
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP, Document, Item, Member
from spanmask.formats.json_tree import DROPPED
from spanmask.formats.plain_json import PlainJsonDocument
from spanmask.pseudonyms.scopes import SCOPE_STAMP


class AvroDocument(Document):
    prefix = b""
    framing_headers: Sequence[tuple[str, bytes]] = ()

    def __init__(self, schema: Schema, box: Any, encoded: bytes, headers: Mapping[str, bytes | None]) -> None:
        """`headers` may hold the stamps of an earlier masking."""
        self._schema, self._box = schema, box
        self._unchanged: bytes | None = encoded
        self._untidy: dict[int, tuple[list[Any], bool]] = {}
        self._has_unstamped_span = False
        self.stamps = {
            name: value.decode(errors="replace")
            for name in (KEY_ID_STAMP, POLICY_STAMP, SCOPE_STAMP)
            if (value := headers.get(name))
        }
        self._batch: list[Any] = []
        self.items = self._read(Spot(box, BOXED, schema.root))

    @property
    def headers(self) -> list[tuple[str, bytes]]:
        """To send with the record: its schema's id, and the stamps if the schema has no place for them."""
        stamps = self.stamps.items() if self._has_unstamped_span else ()
        return [*self.framing_headers, *((name, value.encode()) for name, value in stamps)]

    def _read(self, root: Spot) -> list[Item]:
        value, shape = root.unwrapped()
        is_wrapped = shape.kind == "record" and not any(map(is_id_name, shape.parts))
        batch, array = _field(value, shape, "spans") if is_wrapped else (value, shape)
        if array.kind != "array" or array.parts["item"] is NULL:
            return [self._item(root)]
        self._batch = batch
        spans = [self._item(Spot(batch, index, array.parts["item"])) for index in range(len(batch))]
        if not is_wrapped:
            return spans
        shared = Shape("record", {name: part for name, part in shape.parts.items() if name != "spans"})
        members = fields_of(value, shared, any(span.get(KEY_ID_STAMP) for span in spans))
        resource = Item("resource", examined(members, of_span=True), _lookup(members), None)
        for span in spans:
            span.resource = resource
        return [resource, *spans]

    def _item(self, spot: Spot) -> Item:
        value, shape = spot.unwrapped()
        if shape.kind != "record":
            body = shown(value, shape, bool(self.stamps))
            return Item("span", [("body", body, spot)], dict(self.stamps.items()), spot)
        pairs, attributes = _field(value, shape, "attributes")
        is_stamped = attributes.kind == "pairs" and any(pair["key"] == KEY_ID_STAMP for pair in pairs)
        members = fields_of(value, shape, is_stamped or bool(self.stamps))

        # Ids and the start go by the same names as in JSON.
        outline = {name: plain(inner) for name, inner, _ in members if type(inner) is not list}
        if (context := _field(value, shape, "context"))[1].kind == "record":
            outline["context"] = {name: plain(inner) for name, inner, _ in fields_of(*context, False)}
        item = PlainJsonDocument(outline).items[0]
        item.members, item.handle = examined(members, of_span=True), spot
        item.attributes = dict(self.stamps.items()) | _lookup(members)
        return item

    def write(self, handle: Spot, value: str) -> None:
        self._unchanged = None
        handle.holder[handle.slot] = replaced(handle.holder[handle.slot], handle.shape, value)

    def rename(self, handle: Spot, key: str) -> None:
        if handle.siblings is not None:  # a field's name is the schema's, and is not in the record
            self._unchanged = None
            handle.holder["key"] = key

    def drop(self, handle: Spot) -> None:
        self._unchanged = None
        holder, slot, shape, siblings = handle
        if siblings is None:
            holder[slot] = emptied(holder[slot], shape)
        else:
            holder[slot] = DROPPED
            self._untidy[id(siblings)] = siblings, holder is not siblings

    def stamp(self, item: Item, stamps: Mapping[str, str]) -> None:
        self.stamps = dict(stamps)
        span: Spot = item.handle
        pairs, attributes = _field(*span.unwrapped(), "attributes")
        if attributes.kind != "pairs" or as_text(shape := attributes.pair_value, "") is None:
            self._has_unstamped_span = True
            return
        self._unchanged = None
        pairs[:] = [pair for pair in pairs if pair["key"] not in stamps]
        pairs += [{"key": key, "value": as_text(shape, text)} for key, text in stamps.items()]

    def encode(self, only: Sequence[Item] | None = None) -> bytes:
        while self._untidy:
            siblings, are_pairs = self._untidy.popitem()[1]
            siblings[:] = [one for one in siblings if (one["value"] if are_pairs else one) is not DROPPED]
        if only is None or not self._batch:
            return self.prefix + (self._unchanged or self._schema.write(self._box))
        whole = self._batch[:]
        self._batch[:] = [whole[item.handle.slot] for item in only]
        try:
            return self.prefix + self._schema.write(self._box)
        finally:
            self._batch[:] = whole


def _field(record: Any, shape: Shape, name: str) -> tuple[Any, Shape]:
    if shape.kind == "record" and name in shape.parts:
        return unwrapped(record[name], shape.parts[name])
    return None, NULL


def _lookup(members: list[Member]) -> dict[Any, Any]:
    """Attributes first, then the resource's, then fields."""
    fields = {name: value for name, value, _ in members}
    lookup = dict(fields)
    for name in ("resource", "attributes"):
        if type(inner := fields.get(name)) is list:
            lookup |= _lookup(inner)
    return lookup

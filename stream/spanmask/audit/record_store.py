"""What files and topics share: encoded records, of which only the few that matter are decoded."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import NamedTuple

from spanmask.audit.stores import (
    CONVERSATION_KEYS,
    KEY_ID_PATTERN,
    Candidate,
    Entry,
    Needles,
    Store,
    conversations_of,
)
from spanmask.errors import BadRecordError
from spanmask.formats.avro_tree import leaves
from spanmask.formats.document import KEY_ID_STAMP, Document, Item, Member
from spanmask.pseudonyms.scopes import SCOPE_PATTERN, SCOPE_STAMP, parent_id


def _values_after(name: str, pattern: str) -> Callable[[bytes], list[bytes]]:
    """In JSON and protobuf alike, a value follows its attribute's name closely."""
    return re.compile(f"{re.escape(name)}(?:.{{0,200}}?({pattern}))?".encode(), re.DOTALL).findall


_key_ids = _values_after(KEY_ID_STAMP, KEY_ID_PATTERN)
_scopes = _values_after(SCOPE_STAMP, SCOPE_PATTERN)
_is_hex_trace_id = re.compile("[0-9a-f]{32}").fullmatch
# JSON lets a writer escape even letters and digits.
_ESCAPED_ALPHANUMERIC = [b"\\u00%02x" % c for c in b"234567ABCDEFGHIJKLMNOPQRSTUVWXYZ"]


class Stored(NamedTuple):
    data: bytes
    decode: Callable[[bytes], Document]
    handle: Hashable
    envelope: bytes = b""  # a Kafka record's key and headers
    is_avro: bool = False  # always decoded: its stamps may be in headers, and its placeholders not text


class RecordStore(Store):
    """An entry's handle is its record's, and its index among the record's items."""

    def __init__(self, name: str, tenant_attribute: str) -> None:
        super().__init__(name)
        self._tenant_attribute = tenant_attribute

    @abstractmethod
    def records(self) -> Iterator[Stored]: ...

    @abstractmethod
    def place(self, record: Stored) -> str: ...

    def stamps(self) -> set[str]:
        key_ids: set[bytes] = set()
        scopes: set[bytes] = set()
        self.unstamped = 0
        for record in self.records():
            seeming_ids, seeming_scopes = _key_ids(record.data), _scopes(record.data)
            # A prompt can quote a stamp, so a new key id counts only once it is seen to be an attribute.
            if record.is_avro or not key_ids.issuperset(seeming_ids) or b"" in seeming_scopes:
                items = document.items if (document := self._decoded(record)) else []
                key_ids.update(seeming_ids := _stamps_on(items, KEY_ID_STAMP, KEY_ID_PATTERN))
                seeming_scopes = _stamps_on(items, SCOPE_STAMP, SCOPE_PATTERN)
            scopes.update(seeming_scopes)
            self.unstamped += not seeming_ids
        stamps = (stamp.decode() for stamp in key_ids | scopes)
        return {stamp for stamp in stamps if parent_id(stamp).encode() in key_ids}

    def _decoded(self, record: Stored) -> Document | None:
        try:
            return record.decode(record.data)
        except BadRecordError as error:
            self.gaps[self.place(record)] = str(error)
            return None

    def search(self, needles: Collection[str]) -> Iterator[Candidate]:
        spellings = {
            *_ESCAPED_ALPHANUMERIC,
            *(escape[:4] + escape[4:].upper() for escape in _ESCAPED_ALPHANUMERIC),
        }
        for needle in needles:
            spellings.add(needle.encode("utf-8", "replace"))
            if _is_hex_trace_id(needle):
                spellings |= {needle.upper().encode(), bytes.fromhex(needle)}
        any_in = Needles(spellings).any_in
        for record in self.records():
            is_hit = record.is_avro or any_in(record.data) or (record.envelope and any_in(record.envelope))
            if is_hit and (document := self._decoded(record)):
                yield from self._candidates(record, document)

    def _candidates(self, record: Stored, document: Document) -> Iterator[Candidate]:
        place, envelope = self.place(record), record.envelope.decode("latin-1")
        resources = {item.resource for item in document.items}
        texts = {item: "\n".join(_texts(item.members)) for item in document.items}
        for index, item in enumerate(document.items):
            if item in resources:
                continue
            parts = [item, item.resource] if item.resource else [item]
            conversations = conversations_of(
                item.get(self._tenant_attribute), map(item.get, CONVERSATION_KEYS)
            )
            values = (value for part in parts for value in leaves(part.members)) if record.is_avro else ()
            yield Candidate(
                Entry(place, item.role, item.trace_id, item.span_id, conversations, (record.handle, index)),
                "\n".join([*map(texts.__getitem__, parts), envelope]),
                [(raw, leaf) for raw, leaf in values if leaf.is_stand_in(raw)],
            )


def _stamps_on(items: list[Item], name: str, pattern: str) -> list[bytes]:
    values = (str(item.attributes.get(name)) for item in items)
    return [value.encode() for value in values if re.fullmatch(pattern, value)]


def _texts(members: list[Member]) -> Iterator[str]:
    for key, value, _ in members:
        yield key or ""
        if isinstance(value, list):
            yield from _texts(value)
        else:
            yield value.decode("latin-1") if isinstance(value, bytes) else str(value)

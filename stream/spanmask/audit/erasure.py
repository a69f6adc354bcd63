"""Finds a person's spans in a store, deletes them, and accounts for it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from spanmask.audit.placeholders import Tokens, stamped_keys
from spanmask.audit.stores import CONVERSATION_KEYS, Entry, Store
from spanmask.pseudonyms.keyring import Keyring
from spanmask.pseudonyms.values import RealValue

# Another person can have the same value, and would lose their spans too.
SHARED_KINDS = frozenset({"person", "address", "dob", "ip", "os_user"})
RECEIPT_VERSION = 1


@dataclass
class _Wanted:
    tokens: Tokens
    traces: set[str] = field(default_factory=set)
    conversations: set[tuple[str, str]] = field(default_factory=set)

    def entries(self, store: Store) -> list[Entry]:
        needles = {*self.tokens.needles, *(trace.removeprefix("0x") for trace in self.traces)}
        for _, id_ in self.conversations:
            needles.update(_conversation_needles(id_))
        return [
            entry
            for entry, text, stand_ins in store.search(needles)
            if entry.trace_id in self.traces
            or not self.conversations.isdisjoint(entry.conversations)
            or self.tokens.any_in(text)
            or self.tokens.any_stand_in(stand_ins)
        ]

    def add_traces(self, entries: Sequence[Entry]) -> None:
        # An id of zeros means that there is no trace.
        self.traces.update(entry.trace_id for entry in entries if entry.trace_id.strip("0x-"))


def _conversation_needles(id_: str) -> Sequence[str]:
    """A piece that no escaping changes. A number may be stored in binary, so then the attribute's name."""
    piece = max(re.findall(r"[A-Za-z0-9_-]+", id_), key=len, default="")
    return [piece] if piece.strip("-0123456789") else CONVERSATION_KEYS


class Erasure:
    """Making one searches the store and changes nothing. `whole` is span, trace or conversation."""

    def __init__(
        self, store: Store, keyrings: Sequence[Keyring], values: Sequence[RealValue], whole: str = "span"
    ) -> None:
        self.store, self._whole = store, whole
        self._kinds = Counter(value.kind.name for value in values)
        keys, self.missing_keys = stamped_keys(keyrings, store.stamps())
        self._key_ids = sorted(key.id for key in keys if not key.scope)
        # A span that lost its stamp, or was stamped again, may hold placeholders of any of these.
        unstamped = [key for keyring in keyrings for key in keyring.at_hand()]
        self._wanted = wanted = _Wanted(Tokens(values, {*keys, *unstamped}))
        self.left: list[Entry] | None = None  # known after `apply`

        self.entries = wanted.entries(store)
        if self.entries and whole != "span":
            wanted.add_traces(self.entries)
            self.entries = wanted.entries(store)
        if self.entries and whole == "conversation":
            wanted.conversations.update(*(entry.conversations for entry in self.entries))
            wanted.add_traces(wanted.entries(store))
            self.entries = wanted.entries(store)

    def apply(self) -> None:
        """Delete, then search again."""
        self.store.delete(self.entries)
        self.left = self._wanted.entries(self.store) if self.entries else []

    def _shown(self, id_: str) -> str:
        """An application's own ids can be made of the very value."""
        return "*" if self._wanted.tokens.any_in(id_) else id_

    def receipt(self, reference: str | None) -> dict[str, Any]:
        """Holds no value and no placeholder; nor a file's name, which can be a person's."""
        return {
            "version": RECEIPT_VERSION,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "reference": reference,
            "store": self.store.name,
            "kinds": dict(self._kinds),
            "whole": self._whole,
            "keys": self._key_ids,
            "missing_keys": self.missing_keys,
            "unsearched_places": len(self.store.gaps),
            "unstamped_records": self.store.unstamped,
            "found": [
                {"role": e.role, "trace_id": self._shown(e.trace_id), "span_id": self._shown(e.span_id)}
                for e in self.entries
            ],
            "left": None if self.left is None else len(self.left),
            "erased": self.left == [] and not self.missing_keys and not self.store.gaps,
        }

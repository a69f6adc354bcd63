"""The one walk: over the fields of a span, and over the members of the text nested in them."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from spanmask.detect.findings import Path
from spanmask.detect.headings import Columns, Headed, are_rows, is_array, of_parameters
from spanmask.detect.leaves import with_cut_tail
from spanmask.detect.readings import Reading
from spanmask.detect.siblings import Siblings, owner, siblings_matter, tool_among
from spanmask.detect.slots import DROP, Slot, container, note_harmless
from spanmask.detect.words import key_may_name_someone
from spanmask.formats.document import Member
from spanmask.formats.limits import MAX_TEXT_CHARACTERS
from spanmask.nesting.codecs import BETWEEN_LITERALS, VERBATIM
from spanmask.nesting.literals import CLASS_KEY, read_literal
from spanmask.nesting.positions import TooDeepError
from spanmask.policy.places import Guess, Places

# Given a scalar, its place and its depth. None if it can hold nothing.
ReadValue: TypeAlias = Callable[[Any, int, int], Reading | None]

_MAX_REMEMBERED_KEYS = 10_000
_is_plain_key = re.compile(r"[\w$.:/-]{0,100}").fullmatch
is_chunk_key = re.compile(
    r"(?i)(?:chunks?|deltas?|^tokens?|logprobs\.\w+\.\d+\.token)(?:\.\d+(?:\..*)?)?\Z"
).search


class _Key(NamedTuple):
    place: int
    label: Path
    reading: Reading | None
    is_entered: bool
    harmless: set[str]
    needs_siblings: bool
    is_chunk: bool
    owner: Guess | None  # what it says about a `name` beside it


class Walker:
    def __init__(self, places: Places, read_key: Callable[[str, int], Reading]) -> None:
        self.places, self._read_key = places, read_key
        self._keys: dict[int, dict[str | None, _Key]] = defaultdict(dict)
        self._keys_remembered = 0
        self.chunks_met = 0  # grows whenever a key is met that is named like part of a stream

    def slots(
        self, members: list[Member], place: int, depth: int, read: ReadValue, headed: Headed | None = None
    ) -> list[Slot]:
        """The keys and values in which something is, or may yet be, found. A span's own have depth 0."""
        slots: list[Slot] = []
        self._walk(members, place, (), depth, read, headed, slots)
        return slots

    def _walk(
        self,
        members: list[Member],
        place: int,
        path: Path,
        depth: int,
        read: ReadValue,
        headed: Headed | None,
        slots: list[Slot],
    ) -> None:
        places = self.places
        if places.tools and (tool := tool_among(members, places)):
            place = places.with_tool(place, tool)
        keys = self._keys[place]
        siblings: Siblings | None = None
        for index, member in enumerate(members):
            key, value, handle = member
            entry = keys.get(key) or self._key(place, key)
            child, label, key_reading, is_entered, harmless, needs_siblings, is_chunk, _ = entry
            read_member, headed_inside = read, headed
            if is_chunk:
                self.chunks_met += 1
            needs_siblings = needs_siblings and (key is not None or len(members) == 2)
            if needs_siblings or (type(value) is list and are_rows(value)):
                siblings = siblings or Siblings(members, place, places, self._owner)
                if needs_siblings:
                    child, harmless = siblings.place_of(index, child), set()
                    is_entered = places.all[child].is_entered
                # An allowlist drops whole rows: with only some cells gone, the others would change columns.
                if places.all[child].action != "drop":
                    if type(value) is list:
                        headed_inside = siblings.headed(index, value) or headed
                    elif columns := siblings.columns_of(index):
                        read_member = functools.partial(self._written_out, columns, read)
            if headed and (guesses := headed.get(id(member))):
                child, harmless = places.with_guesses(child, guesses + places.all[child].guesses[:2]), set()
            if type(value) is list:
                if is_entered:
                    inside = depth + 1 if depth else 0
                    self._walk(value, child, path + label, inside, read, headed_inside, slots)
                elif handle is not None:
                    slots.append((DROP, handle, path + label, members))
                    continue
            elif value not in harmless:
                if depth and handle.codec is BETWEEN_LITERALS:
                    child = places.with_literals(child, False)
                reading = read_member(value, child, depth)
                if reading is DROP:
                    slots.append((DROP, handle, path + label, members))
                    continue
                if reading:
                    is_cut = depth and handle.cut and reading.is_prose
                    slots.append((with_cut_tail(reading) if is_cut else reading, handle, path + label, None))
                elif type(value) is str:
                    note_harmless(harmless, value)
            if key_reading and handle is not None and (not depth or handle.match):
                slots.append((key_reading, handle, path + label, members))

    def _written_out(
        self, columns: Columns, read: ReadValue, text: str, place: int, depth: int
    ) -> Reading | None:
        """Bound parameters as the text of a tuple. Not cached, as no place records the statement."""
        with contextlib.suppress(TooDeepError):
            members, end = read_literal(text, 0) if len(text) <= MAX_TEXT_CHARACTERS else ([], 0)
            values = members[0][1] if end == len(text) else None
            if is_array(values) and not any(type(v) is str and at.codec is VERBATIM for _, v, at in values):
                headed = of_parameters(values, columns)
                return container(text, self.slots(values, place, depth + 1, read, headed))
        return read(text, place, depth)

    def _owner(self, place: int, key: str) -> Guess | None:
        return (self._keys[place].get(key) or self._key(place, key)).owner

    def _key(self, place: int, key: str | None) -> _Key:
        places, reading, name = self.places, None, key or ""
        child = places.structural if key == CLASS_KEY else places.child(place, key)
        if key:
            reading = self._read_key(
                key, places.free_text if key_may_name_someone(key) else places.structural
            )
        is_suspect = bool(reading and (reading.own or reading.parts or reading.asked))
        self._keys_remembered += 1 + len(name) // 100
        if self._keys_remembered > _MAX_REMEMBERED_KEYS:
            self.forget()
        self._keys[place][key] = found = _Key(
            child,
            # Paths are shown to people who must not see the data.
            () if key == "" else ("*",) if is_suspect or not _is_plain_key(name) else (key,),
            reading if is_suspect or (reading and reading.is_searched) else None,
            places.all[child].is_entered,
            set(),
            siblings_matter(key, places.all[place], places.all[child], places),
            bool(is_chunk_key(name)),
            owner(name, places.all[child]),
        )
        return found

    def forget(self) -> None:
        self._keys_remembered = 0
        for keys in self._keys.values():
            keys.clear()

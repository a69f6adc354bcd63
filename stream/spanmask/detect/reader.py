"""Reads each string in a place once: opens what is nested in it, and looks for fields and patterns."""

import re
from typing import Any

from spanmask.cache import Cache
from spanmask.detect import leaves
from spanmask.detect.fields import first_that_fits
from spanmask.detect.findings import resolve
from spanmask.detect.histories import LONG_HISTORY, Histories
from spanmask.detect.labels import Labels
from spanmask.detect.layouts import Layouts
from spanmask.detect.readings import Batch, Concluder, Reading, replaced_whole
from spanmask.detect.scanner import Scanner
from spanmask.detect.slots import DROP, Slot, container
from spanmask.detect.walker import Walker
from spanmask.detect.words import is_commonplace, may_name_someone
from spanmask.formats.document import Member
from spanmask.formats.limits import MAX_DEPTH, MAX_TEXT_CHARACTERS
from spanmask.nesting.codecs import BETWEEN_LITERALS
from spanmask.nesting.folding import fold
from spanmask.nesting.literals import Recall
from spanmask.nesting.opening import is_array_of_objects, open_literal, open_prose, starts_literal
from spanmask.nesting.positions import TooDeepError
from spanmask.policy.loading import Policy
from spanmask.policy.places import Guess
from spanmask.pseudonyms.scopes import SCOPE_PATTERN

CACHE_BYTES = 40 * 2**20

_SHORTEST_BARE_ID = 100_000
_SHORTEST_SHARED = 40
_EXAMINING = ("scan", "keep", "open")
_is_stamp = re.compile(f"[A-Z2-7]{{8}}|[0-9a-f]{{8}}|{SCOPE_PATTERN}").fullmatch


class Reader:
    def __init__(self, policy: Policy, recognises: bool) -> None:
        self.places = policy.places()
        self._kinds, self._recognises = policy.kinds, recognises
        self._scanner = Scanner(policy.kinds, policy.leave)
        self._labels = Labels(self.places, policy.kinds)
        self.concluder = Concluder(policy.kinds, self._scanner)
        self.walker = Walker(self.places, self.read)
        self._recall = Recall(CACHE_BYTES // 8)
        self.batch = Batch()  # free text met since the caller last replaced this
        self.hits = self.misses = 0
        self.forget()

    def forget(self) -> None:
        self._cache: Cache[tuple[int, str], Reading] = Cache(CACHE_BYTES)
        self._histories = Histories(self.read, CACHE_BYTES)
        self._layouts = Layouts(self.walker, self._value, CACHE_BYTES // 4)
        self.walker.forget()

    def slots(self, members: list[Member]) -> list[Slot]:
        return self.walker.slots(members, self.places.root, 0, self._value)

    def read(self, text: str, place: int, depth: int = 0) -> Reading:
        walker = self.walker
        if reading := self._cache.get((place, text)):
            self.hits += 1
            walker.chunks_met += reading.has_chunks
        else:
            self.misses += 1
            chunks_before = walker.chunks_met
            try:
                reading = self._read(text, place, depth)
            except TooDeepError:
                if depth:
                    raise
                reading = Reading(text, [replaced_whole(text, "too_deep")])
            if walker.chunks_met > chunks_before and reading is not DROP:
                reading.has_chunks = True
            if reading.is_history:
                self._histories.remember(reading, place)
            if not reading.is_history or len(text) < LONG_HISTORY:
                # Room for an index of its words, which few get.
                weight = 700 + len(text) * (6 if reading.is_searched else 2) + 200 * len(reading.parts)
                self._cache.put((place, text), reading, weight)
        if depth and depth + reading.height > MAX_DEPTH:
            raise TooDeepError
        return reading

    def _value(self, value: Any, place: int, depth: int) -> Reading | None:
        reading = (
            self.read(value, place, depth)
            if type(value) is str and value
            else self._other(value, place, depth)
        )
        return reading if reading and (reading.own or reading.parts or reading.is_searched) else None

    def _other(self, value: Any, number: int, depth: int) -> Reading | None:
        place = self.places.all[number]
        if not value or value is True:
            return DROP if place.action == "drop" and not place.guesses else None
        if type(value) is bytes:
            return DROP if place.action == "drop" else leaves.of_bytes(value, self._kinds["media"])
        is_whole = type(value) is int or value.is_integer()
        is_too_small = not is_whole or abs(value) < _SHORTEST_BARE_ID
        if is_too_small and place.action in _EXAMINING and not place.guesses:
            return None
        return self.read(str(int(value) if is_whole else value), self.places.as_number(number), depth)

    def _read(self, text: str, number: int, depth: int) -> Reading:
        place = self.places.all[number]
        if depth > MAX_DEPTH:
            raise TooDeepError
        if len(text) > MAX_TEXT_CHARACTERS:
            return DROP if place.action == "drop" else Reading(text, [replaced_whole(text, "too_long")])
        may_open = starts_literal(text) and place.has_literals and place.is_entered
        if may_open and (reading := self._literal(text, number, depth)):
            return reading
        treatment, rule = place.action, place.rule or "unlisted"
        if rule.startswith("spanmask.") and _is_stamp(text):  # a key id can look like an IBAN
            return Reading(text, [])
        if place.guesses and (guess := self._guess(place.guesses, text.strip())):
            treatment, rule = guess.treatment, guess.rule
        if treatment == "drop":
            return DROP
        if treatment not in _EXAMINING:
            kind = self._kinds["text" if treatment == "tokenise" else treatment]
            return leaves.of_field(text, kind, rule, self._scanner)
        inner = self.places.for_scanning(number, treatment == "keep")
        if inner == number or len(text) < _SHORTEST_SHARED:
            return self._scanned(text, inner, depth)
        return self.read(text, inner, depth)  # one text in many places is then scanned once

    def _literal(self, text: str, place: int, depth: int) -> Reading | None:
        if reading := self._histories.reading(text, place, depth):
            self.walker.chunks_met += reading.has_chunks
            return reading
        if reading := self._layouts.reading(text, place, depth):
            reading.is_history = text.startswith("[{")
            return reading
        if not (members := open_literal(text, self._recall)):
            return None
        slots = self.walker.slots(members, place, depth + 1, self._value)
        if slots and slots[0][0] is DROP and slots[0][3] is members:
            return DROP
        reading = container(text, slots)
        reading.is_history = not reading.own and is_array_of_objects(text, members)
        return reading

    def _guess(self, guesses: tuple[Guess, ...], text: str) -> Guess | None:
        if guess := first_that_fits(guesses, text):
            return guess
        # What an earlier pass put there fits too, or an allowlist would now drop the field.
        if guess := next((guess for guess in guesses if guess.treatment != "keep"), None):
            shape = self._scanner.shape_of(text, "")
            return guess if shape and shape.source == "placeholder" else None
        return None

    def _scanned(self, text: str, number: int, depth: int) -> Reading:
        place, folded = self.places.all[number], fold(text)
        members, covers_text, urls = open_prose(text, folded, place.has_literals)
        if members:
            inside = self.places.with_literals(number, True)
            reading = container(text, self.walker.slots(members, inside, depth + 1, self._value))
        else:
            reading = Reading(text, [])
        if covers_text:
            if members[0][2].codec is BETWEEN_LITERALS:  # a table goes on past a cell that holds a literal
                cells = self.concluder.admitted(reading, self._labels.between(text, members))
                reading.own = resolve(text, reading.own + cells)
            return reading
        reading.urls, reading.is_prose = urls, place.action == "scan"
        found = self._scanner.scan(text, folded, place.never) + self._labels.find(text, folded)
        if found:
            reading.own = resolve(text, self.concluder.admitted(reading, found))
            if reading.own and reading.own[0][:2] == (0, len(text)):
                return reading
        if self._recognises and reading.is_prose and may_name_someone(text):
            reading.asked = self._ask(text)
        # Ordinary words count as a known name only with a capital or in pairs, and never in a key or a code.
        is_short_word = len(text) < 40 and (not reading.is_prose or (text.isalpha() and text.islower()))
        is_short_word &= " " not in text
        reading.is_searched = bool(reading.asked) or not (is_short_word and is_commonplace(text))
        return reading

    def _ask(self, text: str) -> tuple[Batch, int]:
        """One text met in several places goes to the recogniser once."""
        earlier = self._cache.get((-1, text))
        if earlier is None or earlier.asked is None:
            earlier = self._cache.put((-1, text), Reading(text, []), 400 + len(text))
            earlier.asked = self.batch, len(self.batch.texts)
            self.batch.texts.append(text)
        return earlier.asked

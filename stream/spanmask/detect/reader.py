"""The one walk: over the fields of a span, and over the text nested in them."""

import base64
import re
from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import unquote

from spanmask.cache import Cache
from spanmask.detect import siblings
from spanmask.detect.fields import first_that_fits, past_scheme
from spanmask.detect.findings import Finding, Path, Rank, Value, resolve
from spanmask.detect.labels import Labels
from spanmask.detect.readings import Batch, Concluder, Part, Reading, replaced_whole
from spanmask.detect.scanner import Scanner
from spanmask.detect.slots import DROP, Slot, container
from spanmask.detect.words import ORDINARY, is_commonplace, key_may_name_someone, may_name_someone
from spanmask.formats.document import Member
from spanmask.formats.limits import MAX_DEPTH, MAX_TEXT_CHARACTERS
from spanmask.nesting.codecs import BETWEEN_LITERALS, escapes_in
from spanmask.nesting.folding import fold
from spanmask.nesting.literals import CLASS_KEY, Recall
from spanmask.nesting.opening import open_literal, open_prose
from spanmask.nesting.positions import Position, TooDeepError
from spanmask.policy.loading import Policy
from spanmask.policy.places import Guess, Place
from spanmask.pseudonyms.scopes import SCOPE_PATTERN

CACHE_BYTES = 48 * 2**20

_SHORTEST_BARE_ID = 100_000
_MAX_REMEMBERED_KEYS = 10_000
_MAX_HARMLESS = 16
_EXAMINING = ("scan", "keep", "open")
_is_plain_key = re.compile(r"[\w$.:/-]{0,100}").fullmatch
_is_stamp = re.compile(f"[A-Z2-7]{{8}}|[0-9a-f]{{8}}|{SCOPE_PATTERN}").fullmatch
is_chunk_key = re.compile(r"(?i)(?:chunks?|deltas?|^token|^tokens)(?:\.\d+(?:\..*)?)?\Z").search
_cut_marker = re.compile(r"(?i)(?:\.\.\.|…)?\s*+[\[(<][^\])>]*truncated.*\Z|(?:\.\.\.|…)\Z").search
_cut_tail = re.compile(r"(?:(?<=\s)|^)(?:\S*[\dA-Z@_\x80-\U0010ffff]\S*)(?: [\d(+-]\S*){0,8} ?\Z").search


class _Key(NamedTuple):
    place: int
    label: Path
    reading: Reading | None
    is_entered: bool
    harmless: set[str]  # values met here in which nothing can ever be found, such as a message's role
    needs_siblings: bool
    is_chunk: bool
    owner: Guess | None  # what it says about a `name` beside it


class Reader:
    def __init__(self, policy: Policy, recognises: bool) -> None:
        self.places = policy.places()
        self._kinds, self._recognises = policy.kinds, recognises
        self._scanner = Scanner(policy.kinds, policy.leave)
        self._labels = Labels(self.places, policy.kinds)
        self.concluder = Concluder(policy.kinds, self._scanner)
        self._cache: Cache[tuple[int, str], Reading] = Cache(CACHE_BYTES)
        self._recall = Recall(CACHE_BYTES // 8)
        self._keys: dict[int, dict[str | None, _Key]] = defaultdict(dict)
        self._keys_remembered = 0
        self._inner_places: dict[tuple[int, str], int] = {}
        self.batch = Batch()  # free text met since the caller last replaced this
        self.hits = self.misses = 0
        self.chunks_met = 0  # grows whenever a key is met that is named like part of a stream

    def forget(self) -> None:
        self._cache = Cache(CACHE_BYTES)
        self._forget_keys()

    def slots(self, members: list[Member]) -> list[Slot]:
        """The keys and values among a span's members in which something is, or may yet be, found."""
        slots: list[Slot] = []
        self._walk(members, self.places.root, (), slots, 0)
        return slots

    def read(self, text: str, place: int, depth: int = 0) -> Reading:
        if reading := self._cache.get((place, text)):
            self.hits += 1
            self.chunks_met += reading.has_chunks
        else:
            self.misses += 1
            chunks_before = self.chunks_met
            try:
                reading = self._read(text, place, depth)
            except TooDeepError:
                if depth:
                    raise
                reading = Reading(text, [replaced_whole(text, "too_deep")])
            if self.chunks_met > chunks_before and reading is not DROP:
                reading.has_chunks = True
            # An index of words takes about ten times the room of their text.
            weight = 700 + len(text) * (10 if reading.is_searched else 2) + 200 * len(reading.parts)
            self._cache.put((place, text), reading, weight)
        if depth + reading.height > MAX_DEPTH and depth:
            raise TooDeepError
        return reading

    def _walk(self, members: list[Member], place: int, path: Path, slots: list[Slot], depth: int) -> None:
        places = self.places
        if places.tools and (tool := siblings.tool_among(members, places)):
            place = places.with_tool(place, tool)
        keys = self._keys[place]
        owners: list[dict[str, Guess]] = []
        for member in members:
            key, value, handle = member
            entry = keys.get(key) or self._key(place, key)
            child, label, key_reading, is_entered, harmless, needs_siblings, is_chunk, _ = entry
            if is_chunk:
                self.chunks_met += 1
            if needs_siblings and (key or len(members) == 2):
                child, harmless = self._among_siblings(member, members, place, child, owners), set()
            if type(value) is list:
                if is_entered:
                    self._walk(value, child, path + label, slots, depth and depth + 1)
                elif handle is not None:
                    slots.append((DROP, handle, path + label, members))
                    continue
            elif value not in harmless:
                reading = self._value(value, child, handle, depth)
                if reading is DROP:
                    slots.append((DROP, handle, path + label, members))
                    continue
                if reading and (reading.own or reading.parts or reading.is_searched):
                    slots.append((reading, handle, path + label, None))
                elif len(harmless) < _MAX_HARMLESS and type(value) is str and len(value) < 40:
                    harmless.add(value)
            if key_reading and handle is not None and (not depth or handle.match):
                slots.append((key_reading, handle, path + label, members))

    def _among_siblings(
        self, member: Member, members: list[Member], parent: int, place: int, owners: list[dict[str, Guess]]
    ) -> int:
        """The member's place, given its neighbours. `owners` keeps what is worked out once for them all."""
        places, (key, value, _) = self.places, member
        if key is None:
            guesses = siblings.of_pair(members, places) if member is members[1] else ()
        elif key.endswith(".arguments"):
            tool = siblings.tool_beside(key, members, places)
            return places.child(places.with_tool(parent, tool), key) if tool else place
        elif key.lower() == "value":
            guesses = places.named(siblings.label_of_value(members))
        else:
            if not owners:
                owners.append(siblings.owners((k, self._owner(parent, k)) for k, _, _ in members))
            guesses = siblings.of_name(value, owners[0].get(key.rpartition(".")[0]))
        return places.with_guesses(place, guesses) if guesses else place

    def _owner(self, place: int, key: str | None) -> Guess | None:
        return (self._keys[place].get(key) or self._key(place, key)).owner

    def _key(self, place: int, key: str | None) -> _Key:
        places, reading, name = self.places, None, key or ""
        child = places.structural if key == CLASS_KEY else places.child(place, key)
        if key:
            reading = self.read(key, places.free_text if key_may_name_someone(key) else places.structural)
        is_suspect = bool(reading and (reading.own or reading.parts or reading.asked))
        self._keys_remembered += 1 + len(name) // 100
        if self._keys_remembered > _MAX_REMEMBERED_KEYS:
            self._forget_keys()
        self._keys[place][key] = found = _Key(
            child,
            # Paths are shown to people who must not see the data.
            () if key == "" else ("*",) if is_suspect or not _is_plain_key(name) else (key,),
            reading if is_suspect or (reading and reading.is_searched) else None,
            places.all[child].is_entered,
            set(),
            not places.all[place].is_envelope and siblings.matter_to(key, places.all[child], places),
            bool(is_chunk_key(name)),
            siblings.owner(name, places.all[child]),
        )
        return found

    def _forget_keys(self) -> None:
        self._keys_remembered = 0
        for keys in self._keys.values():
            keys.clear()

    def _value(self, value: Any, number: int, handle: Any, depth: int) -> Reading | None:
        if type(value) is str and value:
            if depth and handle.codec is BETWEEN_LITERALS:
                number = self._with_literals(number, False)
            reading = self.read(value, number, depth)
            return self._with_cut_tail(reading) if depth and handle.cut and reading.is_prose else reading
        place = self.places.all[number]
        if not value or value is True:
            return DROP if place.action == "drop" and not place.guesses else None
        if type(value) is bytes:
            return DROP if place.action == "drop" else self._bytes(value)
        is_whole = type(value) is int or value.is_integer()
        if (
            place.action in _EXAMINING
            and not place.guesses
            and (not is_whole or abs(value) < _SHORTEST_BARE_ID)
        ):
            return None
        return self.read(str(int(value) if is_whole else value), self._as_number(number), depth)

    def _as_number(self, number: int) -> int:
        place = self.places.all[number]
        return (
            self.places.number(place._replace(action="keep")) if place.action in ("scan", "open") else number
        )

    def _bytes(self, data: bytes) -> Reading:
        text = base64.b64encode(data).decode()
        return Reading(
            text, [Finding(0, len(text), Value(self._kinds["media"], text, "field", "bytes", Rank.FIELD))]
        )

    def _read(self, text: str, number: int, depth: int) -> Reading:
        place = self.places.all[number]
        if depth > MAX_DEPTH:
            raise TooDeepError
        if len(text) > MAX_TEXT_CHARACTERS:
            return DROP if place.action == "drop" else Reading(text, [replaced_whole(text, "too_long")])
        if place.is_entered and place.has_literals and (members := open_literal(text, self._recall)):
            slots = self._inner_slots(members, number, depth)
            is_all_dropped = slots and slots[0][0] is DROP and slots[0][3] is members
            return DROP if is_all_dropped else container(text, slots)
        if place.rule.startswith("spanmask.") and _is_stamp(text):  # a key id can look like an IBAN
            return Reading(text, [])
        treatment, rule = place.action, place.rule or "unlisted"
        if place.guesses and (guess := self._guess(place.guesses, text.strip())):
            treatment, _, rule = guess
        if treatment == "drop":
            return DROP
        if treatment in _EXAMINING:
            inner = self._inner_place(number, "keep" if treatment == "keep" else "scan")
            # One text in many places is then scanned once.
            return self._scanned(text, number, depth) if inner == number else self.read(text, inner, depth)
        return self._field(text, "text" if treatment == "tokenise" else treatment, rule)

    def _guess(self, guesses: tuple[Guess, ...], text: str) -> Guess | None:
        if guess := first_that_fits(guesses, text):
            return guess
        # What an earlier pass put there fits too, or an allowlist would now drop the field.
        shape = self._scanner.shape_of(text, "")
        is_masked = shape and shape.source == "placeholder"
        return next((guess for guess in guesses if guess.treatment != "keep"), None) if is_masked else None

    def _field(self, text: str, kind: str, rule: str) -> Reading:
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        start = past_scheme(text, start) if kind == "secret" else start
        if not (written := text[start:end]):
            return Reading(text, [])
        if kind != "secret":
            codec = escapes_in(written)
            written = unquote(codec.decode(written) if codec else written)
        value = self._scanner.shape_of(written, kind)
        if value is None or value.source != "placeholder":
            value = Value(value.kind if value else self._kinds[kind], written, "field", rule, Rank.FIELD)
        whole = Finding(start, end, value)
        return Reading(text, self._scanner.without_left_alone(text, [whole]))

    def _scanned(self, text: str, number: int, depth: int) -> Reading:
        place, folded = self.places.all[number], fold(text)
        members, covers_text, urls = open_prose(text, folded, place.has_literals)
        slots = self._inner_slots(members, self._with_literals(number, True), depth) if members else []
        reading = container(text, slots) if slots else Reading(text, [])
        if covers_text:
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

    def _inner_place(self, number: int, action: str) -> int:
        """The place without all that no longer matters once its text is to be scanned."""
        if (inner := self._inner_places.get((number, action))) is None:
            place = self.places.all[number]
            rule = "" if action == self.places.unlisted else "text"
            plain = Place(action, rule, (), place.never, place.steps, is_final=place.is_final)
            inner = self._with_literals(self.places.number(plain), place.has_literals)
            self._inner_places[number, action] = inner
        return inner

    def _with_literals(self, number: int, has_literals: bool) -> int:
        place = self.places.all[number]
        is_same = place.has_literals == has_literals
        return number if is_same else self.places.number(place._replace(has_literals=has_literals))

    def _inner_slots(self, members: list[Member], place: int, depth: int) -> list[Slot]:
        slots: list[Slot] = []
        self._walk(members, place, (), slots, depth + 1)
        return slots

    def _with_cut_tail(self, reading: Reading) -> Reading:
        """Half a value matches no pattern, so the last word before a cut goes unless it is a plain one."""
        text = reading.text
        marker = _cut_marker(text, max(0, len(text) - 60))
        end = marker.start() if marker else len(text)
        tail = _cut_tail(text, max(0, end - 200), end)
        if not tail or tail[0].lower().rstrip(".,") in ORDINARY:
            return reading
        value = Value(self._kinds["text"], tail[0], "limit", "cut_off", Rank.KNOWN_PART, False)
        return Reading(text, [Finding(*tail.span(), value)], [Part(reading, Position(0, len(text)), (), 0)])

"""What is known about one string and the strings inside it. Readings are cached; masked text never is."""

import functools
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TypeAlias

from spanmask.detect.entities import Recognised
from spanmask.detect.findings import Finding, Path, Rank, Value, resolve
from spanmask.detect.known import NO_TABLES, Lesson, Tables, find_known, index_of
from spanmask.detect.scanner import Scanner
from spanmask.detect.scores import findings_among
from spanmask.nesting.codecs import Codec, escape_for_url
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS, Kind

# A third of the time of Finding(...), in the engine's hottest loop.
_finding = functools.partial(tuple.__new__, Finding)
# An index takes ten times the room of its text, so only what many conversations repeat gets one.
_SEARCHES_BEFORE_INDEX = 3
_NO_LESSONS: frozenset[Lesson] = frozenset()


class Batch:
    """Texts that go to the recogniser together."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.answer: Future[Recognised] = Future()


# A text inside another: its reading, start, end, codec and path. Last, for a key, a number that tells its
# object from others; otherwise 0. A plain tuple, as the engine makes more of these than of anything else.
Part: TypeAlias = tuple["Reading", int, int, Codec, Path, int]


class Reading:
    __slots__ = (
        "asked", "digest", "findings", "has_chunks", "height", "index", "is_history", "is_prose",
        "is_searched", "lessons", "own", "parts", "searches", "signature", "text", "urls",
    )  # fmt: skip

    def __init__(self, text: str, own: list[Finding], parts: Sequence[Part] = ()) -> None:
        self.text = text
        self.own = own  # found in this text itself, not in its parts
        self.parts = parts
        self.height: int = 1 + max([part[0].height for part in parts]) if parts else 0
        self.is_searched = False  # for known values
        self.is_prose = False
        self.is_history = False  # strict JSON, and an array that starts with an object
        self.has_chunks = False  # of a streamed reply, somewhere inside
        self.urls: Sequence[tuple[int, int]] = ()
        self.asked: tuple[Batch, int] | None = None
        self.lessons: frozenset[Lesson] | None = None
        self.index: frozenset[str] | None = None  # of the words that a known value could be among
        self.searches = 0  # for known values, with different tables
        # The last search's result, and the digest and the signature of its tables.
        self.findings = own
        self.digest: int | None = None
        self.signature: int | None = None


def replaced_whole(text: str, reason: str) -> Finding:
    return Finding(
        0, len(text), Value(BUILT_IN_KINDS["text"], text, "limit", reason, Rank.PLACEHOLDER, False)
    )


class Concluder:
    """Completes readings with the recogniser's answers and with known values."""

    def __init__(self, kinds: dict[str, Kind], scanner: Scanner) -> None:
        self._kinds, self._scanner = kinds, scanner

    def lessons(self, reading: Reading) -> frozenset[Lesson]:
        """The values in it that we are sure of. Waits for the recogniser."""
        if reading.lessons is None:
            if reading.asked:
                self._add_entities(reading, *reading.asked)
                reading.asked = None
            found: list[Lesson] = []
            for _, _, value, _, _ in reading.own:
                if isinstance(value, Value) and value.is_certain:
                    found.append((value.kind, value.text))
            for inner, _, _, _, _, _ in reading.parts:
                found += self.lessons(inner) if inner.lessons is None else inner.lessons
            reading.lessons = frozenset(found) if found else _NO_LESSONS
        return reading.lessons

    def _add_entities(self, reading: Reading, batch: Batch, number: int) -> None:
        text, entities = reading.text, batch.answer.result()[number]
        if entities is None:
            reading.own = [replaced_whole(text, "recogniser_failed")]
        elif entities:
            found = list(findings_among(entities, text, self._kinds))
            reading.own = resolve(text, reading.own + self.admitted(reading, found))

    def admitted(self, reading: Reading, findings: list[Finding]) -> list[Finding]:
        """Without what the policy leaves alone, and what a URL's own reader judges better."""
        findings = self._scanner.without_left_alone(reading.text, findings)
        if not reading.urls or not findings:
            return findings
        in_url = bytearray(len(reading.text))
        for start, end in reading.urls:
            in_url[start:end] = b"\1" * (end - start)
        outside = [f for f in findings if in_url.find(0, f.start, f.end) >= 0]
        inside = [f for f in findings if in_url.find(0, f.start, f.end) < 0]
        kept = (f for f in inside if isinstance(f.value, Value) and f.value.source == "pattern")
        return outside + [finding._replace(wraps=(escape_for_url,)) for finding in kept]

    def findings(self, reading: Reading, tables: Tables) -> list[Finding]:
        """All that is to be replaced in the text, in order. Call `lessons` first."""
        if not (reading.is_searched or reading.parts):
            return reading.own
        if reading.digest == tables.digest:
            return reading.findings
        reading.searches += 1
        if reading.searches <= _SEARCHES_BEFORE_INDEX:
            reading.findings = self._gather(reading, tables)
        else:
            reading.index = _index(reading)
            if (signature := tables.signature(reading.index)) != reading.signature:
                reading.findings = self._gather(reading, tables if signature else NO_TABLES)
                reading.signature = signature
        reading.digest = tables.digest
        return reading.findings

    def _gather(self, reading: Reading, tables: Tables) -> list[Finding]:
        own = reading.own
        if (
            reading.is_searched
            and tables.all
            and (known := list(find_known(reading.text, tables.all, reading.is_prose)))
        ):
            own = _with_known(reading.text, own, self.admitted(reading, known))
        if not reading.parts:
            return own
        lifted: list[Finding] = []
        keys_taken: dict[object, int] = {}
        for part in reading.parts:
            if inner := self.findings(part[0], tables):
                if keys_of := part[-1]:
                    inner = kept_distinct(part[0].text, inner, keys_of, keys_taken)
                lifted += lift(reading.text, part, inner)
        if not lifted:
            return own
        return resolve(reading.text, lifted + own) if own or reading.is_searched else lifted


def _index(reading: Reading) -> frozenset[str]:
    if reading.index is not None:
        return reading.index
    own = index_of(reading.text) if reading.is_searched else frozenset()
    return own.union(*[_index(part[0]) for part in reading.parts])


def _with_known(text: str, own: list[Finding], known: list[Finding]) -> list[Finding]:
    # Where both cover the same words, what we knew names the kind better than the recogniser does.
    places = {finding[:2] for finding in known}
    rest = [f for f in own if f[:2] not in places or not _has_rank(f, Rank.RECOGNISED)]
    findings: list[Finding] = []
    for finding in resolve(text, rest + known):
        if (
            findings
            and _are_one_name(text, findings[-1], finding)
            and isinstance(value := finding.value, Value)
        ):
            start = findings.pop().start
            name = Value(value.kind, text[start : finding.end], value.source, value.rule, Rank.KNOWN, False)
            finding = Finding(start, finding.end, name)
        findings.append(finding)
    return findings


def _has_rank(finding: Finding, rank: Rank) -> bool:
    return isinstance(finding.value, Value) and finding.value.rank is rank


def _are_one_name(text: str, left: Finding, right: Finding) -> bool:
    """A first name and a last name, each known from a field of its own."""
    return (
        text[left.end : right.start] in ("", " ")
        and all(isinstance(f.value, Value) and f.value.kind.name == "person" for f in (left, right))
        and all(_has_rank(f, Rank.KNOWN_PART) or _has_rank(f, Rank.RECOGNISED) for f in (left, right))
        and (_has_rank(left, Rank.KNOWN_PART) or _has_rank(right, Rank.KNOWN_PART))
    )


def lift(outer: str, part: Part, findings: list[Finding]) -> list[Finding]:
    """The part's findings, as findings in the text around it."""
    reading, start, end, codec, path, _ = part
    wraps = (codec.wrap,) if codec.wrap else ()
    if codec.whole:
        value = findings[0].value
        if findings[0][:2] != (0, len(reading.text)) and isinstance(value, Value):
            value = Value(BUILT_IN_KINDS["text"], reading.text, value.source, value.rule, Rank.CONTEXT, False)
        return [Finding(start, end, value, wraps, path)]
    bare = () if codec.is_quoted else wraps
    if end - start == len(reading.text):
        return [
            _finding((start + s, start + e, value, w + wraps if w else bare, path + p))
            for s, e, value, w, p in findings
        ]
    locate = codec.locator(outer[start:end])
    return [
        _finding((start + locate(s), start + locate(e), value, w + wraps if w else bare, path + p))
        for s, e, value, w, p in findings
    ]


def kept_distinct(key: str, findings: list[Finding], keys_of: int, taken: dict[object, int]) -> list[Finding]:
    """Two keys of one object may be two spellings of one value. The later ones get ~2, ~3 and so on."""
    starts, ends = [f.start for f in findings], [f.end for f in findings]
    between = [key[start:end] for start, end in zip([0, *ends], [*starts, len(key)], strict=True)]
    masked = (keys_of, *between, *(getattr(f.value, "message", f.value) for f in findings))
    count = taken[masked] = taken.get(masked, 0) + 1
    return findings if count == 1 else [*findings, Finding(len(key), len(key), f"~{count}")]

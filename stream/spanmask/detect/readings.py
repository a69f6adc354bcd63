"""What is known about one string and the strings inside it. Readings are cached; masked text never is."""

import functools
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from spanmask.detect.entities import Recognised
from spanmask.detect.findings import Finding, Path, Rank, Value, resolve
from spanmask.detect.known import Known, Lesson, find_known, index_of
from spanmask.detect.scanner import Scanner
from spanmask.detect.scores import findings_among
from spanmask.nesting.codecs import escape_for_url
from spanmask.nesting.positions import Position
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS, Kind

# A third of the time of Finding(...), in the engine's hottest loop.
_finding = functools.partial(tuple.__new__, Finding)
_NO_LESSONS: frozenset[Lesson] = frozenset()


class Batch:
    """Texts that go to the recogniser together."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.answer: Future[Recognised] = Future()


class Part(NamedTuple):
    reading: "Reading"
    position: Position
    path: Path
    keys_of: int  # for a key, tells its object from others; otherwise 0


class Reading:
    __slots__ = (
        "asked", "findings", "has_chunks", "height", "index", "is_prose", "is_searched", "lessons", "own",
        "parts", "signature", "text", "urls", "was_used",
    )  # fmt: skip

    def __init__(self, text: str, own: list[Finding], parts: Sequence[Part] = ()) -> None:
        self.text = text
        self.own = own  # found in this text itself, not in its parts
        self.parts = parts
        self.height: int = 1 + max([part.reading.height for part in parts]) if parts else 0
        self.is_searched = False  # for known values
        self.is_prose = False
        self.has_chunks = False  # of a streamed reply, somewhere inside
        self.urls: Sequence[tuple[int, int]] = ()
        self.asked: tuple[Batch, int] | None = None
        self.lessons: frozenset[Lesson] | None = None
        self.index: frozenset[str] | None = None  # of the words that a known value could be among
        self.was_used = False
        self.signature: int | None = None
        self.findings: list[Finding] = []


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
            values = [finding.value for finding in reading.own]
            found = {(v.kind, v.text) for v in values if isinstance(v, Value) and v.is_certain}
            for part in reading.parts:
                known = part.reading.lessons
                found |= self.lessons(part.reading) if known is None else known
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

    def findings(self, reading: Reading, tables: Sequence[Known]) -> list[Finding]:
        """All that is to be replaced in the text, in order. Call `lessons` first."""
        if (index := reading.index) is None:
            # An index of all its parts pays only for text that comes again.
            if reading.parts and not reading.was_used:
                reading.was_used = True
                return self._gather(reading, tables)
            index = self._index(reading)
        current = 0
        for table in tables:
            if not table.anchored.isdisjoint(index):
                current += table.signature(index)
        if current != reading.signature:
            reading.findings = self._gather(reading, tables if current else ())
            reading.signature = current
        return reading.findings

    def _index(self, reading: Reading) -> frozenset[str]:
        if reading.index is None:
            own = index_of(_unsettled(reading)) if reading.is_searched else frozenset()
            reading.index = (
                own.union(*[self._index(part.reading) for part in reading.parts]) if reading.parts else own
            )
        return reading.index

    def _gather(self, reading: Reading, tables: Sequence[Known]) -> list[Finding]:
        own = reading.own
        if (
            tables
            and reading.is_searched
            and (known := list(find_known(reading.text, tables, reading.is_prose)))
        ):
            own = _with_known(reading.text, own, self.admitted(reading, known))
        if not reading.parts:
            return own
        lifted: list[Finding] = []
        keys_taken: dict[object, int] = {}
        for part in reading.parts:
            if inner := self.findings(part.reading, tables):
                if part.keys_of:
                    inner = kept_distinct(part.reading.text, inner, part.keys_of, keys_taken)
                lifted += lift(reading.text, part, inner)
        if not lifted:
            return own
        return resolve(reading.text, lifted + own) if own or reading.is_searched else lifted


def _unsettled(reading: Reading) -> str:
    """The text without what is already found so surely that no known value could change it."""
    pieces, at = [], 0
    for start, end, value, _, _ in reading.own:
        if isinstance(value, Value) and value.rank <= Rank.CONTEXT:
            pieces.append(reading.text[at:start])
            at = end
    return "\n".join([*pieces, reading.text[at:]]) if pieces else reading.text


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
    position, path = part.position, part.path
    codec, start = position.codec, position.start
    wraps = (codec.wrap,) if codec.wrap else ()
    if codec.whole:
        value = findings[0].value
        if findings[0][:2] != (0, len(part.reading.text)) and isinstance(value, Value):
            value = Value(
                BUILT_IN_KINDS["text"], part.reading.text, value.source, value.rule, Rank.CONTEXT, False
            )
        return [Finding(start, position.end, value, wraps, path)]
    if position.end - start == len(part.reading.text):
        return [
            _finding((start + s, start + e, value, w + wraps, path + p)) for s, e, value, w, p in findings
        ]
    locate = codec.locator(outer[start : position.end])
    return [
        _finding((start + locate(s), start + locate(e), value, w + wraps, path + p))
        for s, e, value, w, p in findings
    ]


def kept_distinct(key: str, findings: list[Finding], keys_of: int, taken: dict[object, int]) -> list[Finding]:
    """Two keys of one object may be two spellings of one value. The later ones get ~2, ~3 and so on."""
    starts, ends = [f.start for f in findings], [f.end for f in findings]
    between = [key[start:end] for start, end in zip([0, *ends], [*starts, len(key)], strict=True)]
    masked = (keys_of, *between, *(getattr(f.value, "message", f.value) for f in findings))
    count = taken[masked] = taken.get(masked, 0) + 1
    return findings if count == 1 else [*findings, Finding(len(key), len(key), f"~{count}")]

"""Values found with confidence, and how to spot them again in other spellings."""

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import compress, count, repeat
from typing import NamedTuple

from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.words import ORDINARY, WORD, plain_words, word_edges
from spanmask.pseudonyms.canonical import digits
from spanmask.pseudonyms.dates import ENGLISH_MONTHS, iso_date
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS, Kind

Lesson = tuple[Kind, str]
Words = tuple[str, ...]

_MIN_DIGITS = 6
_MAX_WORDS = 24
_NUMBER = re.compile(r"\d(?:[ .-]?\d){5,}")
_DIGITS = re.compile(r"\d+")
_DECIMAL = re.compile(r"(?<![\d.])\d++\.\d++\Z|\d\.\d{6}")
_GAP = re.compile(r"[\s_.,+'’/#-]{0,3}|[^\w\s]")
_NOT_WORTH_KNOWING = frozenset({"media", "text", "key", "ip"})
_PARTICLES = frozenset(
    [
        "de",
        "da",
        "do",
        "dos",
        "das",
        "del",
        "della",
        "di",
        "du",
        "la",
        "le",
        "van",
        "von",
        "der",
        "den",
        "al",
        "el",
        "bin",
        "ibn",
        "jr",
        "sr",
        "st",
    ]
)
_TITLES = frozenset(
    [
        "mr",
        "mrs",
        "ms",
        "miss",
        "mx",
        "dr",
        "prof",
        "sir",
        "madam",
        "dear",
        "herr",
        "frau",
        "hi",
        "hello",
        "thanks",
    ]
)
_GRAMMAR = frozenset(
    [
        "the",
        "a",
        "an",
        "this",
        "that",
        "these",
        "those",
        "it",
        "me",
        "you",
        "we",
        "i",
        "us",
        "them",
        "my",
        "your",
        "our",
        "as",
        "of",
        "all",
        "each",
    ]
)
_addresses_someone = re.compile(
    r"(?i)\b(?:(?:spoke|speak|talk|talked|speaking) (?:to|with)|ask for|tell|told|thanks|thx|hi|hey|hello"
    r"|dear|it'?s|i'?m|name is|this is|mrs?\.?|ms\.?|dr\.?),? \Z"
).search


class Spelling(NamedTuple):
    kind: Kind
    value: str  # all of it, as it was found
    rank: Rank = Rank.KNOWN


class Known:
    """The values of one conversation or record."""

    __slots__ = ("anchored", "anchors", "lengths", "lessons", "numbers", "spellings")

    def __init__(self) -> None:
        self.lessons: set[Lesson] = set()
        self.spellings: dict[Words, Spelling] = {}
        self.lengths: dict[str, int] = {}  # of the longest spelling that starts with this word
        self.numbers: dict[str, Spelling] = {}
        # A word that each spelling needs, with a hash of all that need it. See `signature`.
        self.anchors: dict[str, int] = {}
        self.anchored: set[str] = set()  # its keys, which a set compares with an index much faster

    def signature(self, index: frozenset[str]) -> int:
        """Two tables with one signature for a text find the same in it."""
        return sum([self.anchors[word] for word in self.anchored & index])

    def learn(self, lessons: frozenset[Lesson] | set[Lesson]) -> None:
        anchors = self.anchors
        for lesson in sorted(lessons - self.lessons, key=_in_fixed_order):
            self.lessons.add(lesson)
            for words, anchor, spelling, mark in _spellings(*lesson):
                if not words:
                    self.numbers.setdefault(anchor, spelling)
                elif words not in self.spellings or self.spellings[words].rank > spelling.rank:
                    self.spellings[words] = spelling
                    self.lengths[words[0]] = max(len(words), self.lengths.get(words[0], 0))
                anchors[anchor] = anchors.get(anchor, 0) + mark
                self.anchored.add(anchor)


def _in_fixed_order(lesson: Lesson) -> tuple[str, str]:
    return lesson[0].name, lesson[1]


@functools.lru_cache(4096)
def _spellings(kind: Kind, value: str) -> list[tuple[Words, str, Spelling, int]]:
    """Each spelling's words (none for a number), its anchor, and its share of the anchor's hash."""
    if kind.name in _NOT_WORTH_KNOWING:
        return []
    whole, part = Spelling(kind, value), Spelling(kind, value, Rank.KNOWN_PART)
    words = tuple(plain_words(value))
    canonical = kind.canonical(value)
    forms = [(words, whole)]
    if kind.name == "person":
        forms = _name_forms(kind, value)
    elif kind.name == "email":
        name = tuple(
            word for word in plain_words(value.partition("@")[0].partition("+")[0]) if word.isalpha()
        )
        is_name = len(name) == 2 and min(map(len, name)) > 2 and not ORDINARY.issuperset(name)
        forms = [(name, Spelling(BUILT_IN_KINDS["person"], " ".join(name)))] if is_name else []
    elif kind.name == "dob":
        forms = [(form, whole) for form in _date_forms(value) or [words] if len(form) > 2]
    elif kind.name == "address" and len(words) == 1 and words[0].isalpha():
        forms = [(words, part)]
    elif canonical.isdecimal() and kind.name != "address" and len(canonical) >= _MIN_DIGITS:
        key = _number_key(canonical)
        return [((), key, whole, hash((key, whole)))]
    elif kind.name in ("account", "order", "iban", "national_id"):
        forms.append(((canonical.lower(),), whole))
    return [
        (form, max(form, key=_rarity), spelling, hash((form, spelling)))
        for form, spelling in forms
        if 0 < len(form) <= _MAX_WORDS and _is_distinctive(form, spelling)
    ]


def _name_forms(kind: Kind, value: str) -> list[tuple[Words, Spelling]]:
    last, comma, first = value.partition(",")
    value = f"{first.strip()} {last}" if comma else value
    names = [name for word in value.split() if (name := tuple(plain_words(word)))]
    whole, turned, part = (Spelling(kind, value, r) for r in (Rank.KNOWN, Rank.KNOWN_TURNED, Rank.KNOWN_PART))
    turns = range(len(names)) if 1 < len(names) < 7 else ()
    forms = [(sum(names[turn:] + names[:turn], ()), turned if turn else whole) for turn in turns]
    if len(names) > 2:
        forms += [(names[0] + names[-1], part), (names[-2] + names[-1], part)]
    pieces = [tuple(plain_words(piece)) for piece in re.split(r"[\s_.-]+", value)]
    return forms + [(name, part) for name in (*names, *pieces) if "".join(name) not in _PARTICLES | _TITLES]


def _date_forms(value: str) -> list[Words]:
    if not (date := iso_date(value)):
        return []
    year, month, day = date.split("-")
    name = ENGLISH_MONTHS[int(month) - 1]
    pairs = [(month, day), (month.lstrip("0"), day.lstrip("0"))]
    pairs += [(spelt, day.lstrip("0")) for spelt in (name, name[:3])]
    return [form for m, d in pairs for form in ((year, m, d), (d, m, year), (m, d, year))]


def _is_distinctive(words: Words, spelling: Spelling) -> bool:
    joined = "".join(words)
    if spelling.kind.name == "person":
        return len(joined) > 1 or not joined.isascii()
    if spelling.kind.name == "address":
        return len(joined) > 3 or not joined.isascii()
    return len(joined) > 4 and not ORDINARY.issuperset(words)


def _rarity(word: str) -> tuple[bool, int]:
    return word not in ORDINARY, len(word)


def _number_key(number: str) -> str:
    """What is left of a number whatever prefix, separators and zeros it is written with."""
    return "#" + number.lstrip("0")[-10:]


def _numbers(text: str) -> Iterator[tuple[str, int, int]]:
    """Each run of digit groups that could be one number."""
    for run in _NUMBER.finditer(text):
        if run[0].isdecimal():
            yield _number_key(digits(run[0])), *run.span()
            continue
        groups = list(_DIGITS.finditer(text, *run.span()))
        for index, first in enumerate(groups):
            number = ""
            for last in groups[index : index + 6]:
                number += last[0]
                if len(number) >= _MIN_DIGITS:
                    yield _number_key(digits(number)), first.start(), last.end()


def index_of(text: str) -> frozenset[str]:
    """All in the text that can be an anchor."""
    words = plain_words(text)
    return frozenset(words + [key for key, _, _ in _numbers(text)] if _NUMBER.search(text) else words)


def find_known(text: str, tables: Sequence[Known], is_prose: bool) -> Iterator[Finding]:
    words = plain_words(text)
    edges: list[int] = []
    for table in tables:
        for key, start, end in _numbers(text) if table.numbers else ():
            if (spelling := table.numbers.get(key)) and _is_that_number(text, start, end, spelling):
                yield _finding(start, end, spelling, spelling.value)
        for first in compress(count(), map(table.lengths.__contains__, words)):
            for stop in range(first + 1, min(first + table.lengths[words[first]], len(words)) + 1):
                if spelling := table.spellings.get(spelt := tuple(words[first:stop])):
                    edges = edges or word_edges(text)
                    start, *gaps, end = edges[2 * first : 2 * stop]
                    is_unbroken = all(map(_GAP.fullmatch, repeat(text), gaps[::2], gaps[1::2]))
                    if is_unbroken and _is_meant(text, start, end, spelt, spelling, is_prose):
                        yield _finding(start, end, spelling, _value_of(text[start:end], spelling))


def _finding(start: int, end: int, spelling: Spelling, value: str) -> Finding:
    return Finding(
        start, end, Value(spelling.kind, value, "known", "seen elsewhere", spelling.rank, certain=False)
    )


def _value_of(written: str, spelling: Spelling) -> str:
    """`Doe_Jane` and `DOE, JANE` stand for the name we know; a name written plainly stands for itself."""
    if spelling.kind.name != "person":
        return spelling.value
    if spelling.rank is Rank.KNOWN_PART:
        return written.replace("_", " ")
    return written if " " in written and "," not in written else spelling.value


def _is_that_number(text: str, start: int, end: int, spelling: Spelling) -> bool:
    canonical = spelling.kind.canonical
    return not _DECIMAL.search(text, max(0, start - 2), end) and canonical(text[start:end]) == canonical(
        spelling.value
    )


def _is_meant(text: str, start: int, end: int, words: Words, spelling: Spelling, is_prose: bool) -> bool:
    """Whether words that spell a known value are that value here."""
    written, before, after = text[start:end], text[max(0, start - 24) : start], text[end : end + 24]
    if len(words) == 1 and written.isdecimal():  # a short number, such as a postcode
        return is_prose and not re.search(r"\w[.:/-]\Z|[$€£]\Z", before) and not re.match(r"[.:/-]\w", after)
    if len(words) > 1 or not written.isascii() or (len(written) > 2 and words[0] not in ORDINARY):
        return True
    # An ordinary word, as in Mark Price, is a name only where it is used as one.
    following = WORD.match(after, 1) if after[:1] == " " else None
    is_label_or_command = after[:1] == ":" or (following and following[0] in _GRAMMAR)
    if not is_prose or after[:1] in ("_", "=") or (is_label_or_command and _opens(before)):
        return False
    if _addresses_someone(before):
        return spelling.kind.name == "person" and not (
            following and following[0] in _GRAMMAR and written.islower()
        )
    if not written.istitle():
        return False
    if following and following[0].istitle() and following[0].lower() in ORDINARY and following[0] != "I":
        return False
    previous = re.search(r"([A-Z][a-z]+) \Z", before)
    return not (previous and previous[1].lower() in ORDINARY and not _opens(before[: previous.start()]))


def _opens(before: str) -> bool:
    return before.rstrip(" *\"'")[-1:] in ".!?\n-:"

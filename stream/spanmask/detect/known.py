"""Values found with confidence, and how to spot them again in other spellings."""

import functools
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, repeat
from typing import NamedTuple

from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.words import ORDINARY, WORD, plain, plain_words, word_edges
from spanmask.pseudonyms.canonical import digits
from spanmask.pseudonyms.dates import ENGLISH_MONTHS, iso_date
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS, Kind

Lesson = tuple[Kind, str]
Words = tuple[str, ...]

_MIN_DIGITS = 6
_MAX_WORDS = 24
_NUMBER = re.compile(r"\d(?:[ .-]?\d){5,}")
_DIGITS = re.compile(r"\d+")
_DECIMAL = re.compile(r"(?<![\d.])\d++\.\d++\Z|\d\.\d{6}|\d{4}-\d\d-\d\d\Z")
_GAP = re.compile(r"[\s_.,+'’/#-]{0,3}|[^\w\s]")
_NOT_WORTH_KNOWING = frozenset({"media", "text", "key", "ip"})
_JOINER = re.compile("[_.-]")
_SPELT_OUT = str.maketrans(
    dict(zip("äöüåøæÄÖÜÅØÆ", "ae oe ue aa oe ae Ae Oe Ue Aa Oe Ae".split(), strict=True))
)
_BEFORE_DIGITS = re.compile(r"(?<![^\W_])[^\W\d_]{4,}+(?=\d{1,4}(?![^\W_]))")
_glued = re.compile(r"\d(?<=[^\W\d_]{4}\d)").search  # quicker, as it starts from the digit
_PARTICLES = "de da do dos das del della di du la le van von der den al el bin ibn jr sr st".split()
_TITLES = "mr mrs ms miss mx dr prof sir madam dear herr frau hi hello thanks".split()
_NO_NAME_ALONE = frozenset([*_PARTICLES, *_TITLES, *string.ascii_lowercase, *string.digits])
_GRAMMAR = frozenset(
    "the a an this that these those it me you we i us them my your our as of all each".split()
)
_rest_of_model_name = re.compile(
    r"-(?:\d[\d.-]*)?(?:sonnet|opus|haiku|flash|pro|instruct|large|small|\d+b)\b"
).match
_has_amount = re.compile(r" (?:is|was|of) [\d$€£]").match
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

    __slots__ = ("anchored", "anchors", "digest", "is_shared", "lengths", "lessons", "numbers", "spellings")

    def __init__(self, is_shared: bool = False) -> None:
        # By several conversations, in which an ordinary word or a short number may mean anything.
        self.is_shared = is_shared
        self.lessons: set[Lesson] = set()
        self.digest = int(is_shared)  # a hash of the lessons
        self.spellings: dict[Words, Spelling] = {}
        self.lengths: dict[str, int] = {}  # of the longest spelling that starts with this word
        self.numbers: dict[str, Spelling] = {}
        # A word that each spelling needs, with a hash of all that need it. See `Tables.signature`.
        self.anchors: dict[str, int] = {}
        self.anchored: set[str] = set()  # its keys, which a set compares with an index much faster

    def learn(self, lessons: frozenset[Lesson] | set[Lesson]) -> None:
        anchors, spellings, lengths = self.anchors, self.spellings, self.lengths
        for lesson in sorted(lessons - self.lessons, key=_in_fixed_order):
            self.lessons.add(lesson)
            # Of a string, because sums of tuples' hashes stay equal when their members change places.
            self.digest += (mark := hash(lesson[0].name + ":" + lesson[1]))
            for words, anchor, spelling in _spellings(*lesson):
                if not words:
                    self.numbers.setdefault(anchor, spelling)
                elif words not in spellings or spellings[words].rank > spelling.rank:
                    spellings[words] = spelling
                    if len(words) > lengths.get(words[0], 0):
                        lengths[words[0]] = len(words)
                anchors[anchor] = anchors.get(anchor, 0) + mark
                self.anchored.add(anchor)


class Tables:
    """All that is known when one span is masked."""

    __slots__ = ("all", "digest")

    def __init__(self, tables: Iterable[Known]) -> None:
        self.all = [table for table in tables if table.anchors]
        self.digest = sum([table.digest for table in self.all])  # two with one digest find the same anywhere

    def signature(self, index: frozenset[str]) -> int:
        """Two with one signature for a text find the same in it. With 0 they find nothing."""
        signature = 0
        for table in self.all:
            if not table.anchored.isdisjoint(index):
                signature += sum([table.anchors[word] for word in table.anchored & index]) + table.is_shared
        return signature


NO_TABLES = Tables(())


def _in_fixed_order(lesson: Lesson) -> tuple[str, str]:
    return lesson[0].name, lesson[1]


@functools.lru_cache(4096)
def _spellings(kind: Kind, value: str) -> list[tuple[Words, str, Spelling]]:
    """Each spelling's words (none for a number), and its anchor."""
    name = kind.name
    if name in _NOT_WORTH_KNOWING:
        return []
    if name == "person":
        forms = _name_forms(kind, value)
        if not value.isascii() and (spelt_out := value.translate(_SPELT_OUT)) != value:
            forms += [
                (words, spelling._replace(value=value)) for words, spelling in _name_forms(kind, spelt_out)
            ]
    elif name == "email":
        forms = _name_in_email(value)
    elif name == "dob":
        whole = Spelling(kind, value)
        forms = [(form, whole) for form in _date_forms(value) or [tuple(plain_words(value))] if len(form) > 2]
    elif name == "address":
        words = tuple(plain_words(value))
        is_one_word = len(words) == 1 and words[0].isalpha()
        is_distinctive = len("".join(words)) > 3 or not value.isascii()
        forms = [
            (words, Spelling(kind, value, Rank.KNOWN_PART if is_one_word else Rank.KNOWN))
        ] * is_distinctive
    elif (canonical := kind.canonical(value)).isdecimal() and len(canonical) >= _MIN_DIGITS:
        # A round number is more often a limit or a size than this id again.
        return [] if canonical.endswith("0000") else [((), _number_key(canonical), Spelling(kind, value))]
    else:
        both = {tuple(plain_words(value)), tuple(plain_words(canonical))}
        distinctive = (words for words in both if len("".join(words)) > 4 and not ORDINARY.issuperset(words))
        forms = [(words, Spelling(kind, value)) for words in distinctive]
    return [
        (words, words[0] if len(words) == 1 else max(words, key=_rarity), spelling)
        for words, spelling in forms
        if 0 < len(words) <= _MAX_WORDS
    ]


def _name_forms(kind: Kind, value: str) -> list[tuple[Words, Spelling]]:
    last, comma, first = value.partition(",")
    value = f"{first.strip()} {last}" if comma else value
    names = [name for word in value.split() if (name := tuple(plain_words(word)))]
    forms = []
    if 1 < len(names) < 7:
        turned = Spelling(kind, value, Rank.KNOWN_TURNED)
        forms = [(sum(names[turn:] + names[:turn], ()), turned) for turn in range(1, len(names))]
        forms.append((sum(names, ()), Spelling(kind, value)))
        forms += [((joined,), turned) for words, _ in forms if (joined := "".join(words)) not in ORDINARY]
    parts = [names[0] + names[-1], names[-2] + names[-1], *names] if len(names) > 2 else names
    if _JOINER.search(value):
        parts += [tuple(plain_words(piece)) for word in value.split() for piece in _JOINER.split(word)]
    part = Spelling(kind, value, Rank.KNOWN_PART)
    return forms + [(words, part) for words in parts if len(words) != 1 or words[0] not in _NO_NAME_ALONE]


def _name_in_email(address: str) -> list[tuple[Words, Spelling]]:
    name = tuple(filter(str.isalpha, plain_words(address.partition("@")[0].partition("+")[0])))
    is_name = len(name) == 2 and min(map(len, name)) > 2 and not ORDINARY.issuperset(name)
    return [(name, Spelling(BUILT_IN_KINDS["person"], " ".join(name)))] if is_name else []


def _date_forms(value: str) -> list[Words]:
    if not (date := iso_date(value)):
        return []
    year, month, day = date.split("-")
    name = ENGLISH_MONTHS[int(month) - 1]
    pairs = [(month, day), (month.lstrip("0"), day.lstrip("0"))]
    pairs += [(spelt, day.lstrip("0")) for spelt in (name, name[:3])]
    return [form for m, d in pairs for form in ((year, m, d), (d, m, year), (m, d, year))]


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
    return frozenset(
        [*words, *map(plain, _BEFORE_DIGITS.findall(text)), *(key for key, _, _ in _numbers(text))]
    )


def find_known(text: str, tables: Sequence[Known], is_prose: bool) -> Iterator[Finding]:
    words = plain_words(text)
    edges: list[int] = []
    glued = list(_BEFORE_DIGITS.finditer(text)) if _glued(text) else ()
    for table in tables:
        for name in glued:  # as in the user name okafor84
            spelling = table.spellings.get((word := plain(name[0]),))
            if spelling and spelling.kind.name == "person" and word not in ORDINARY:
                yield _finding(*name.span(), spelling, _value_of(name[0], spelling))
        for key, start, end in _numbers(text) if table.numbers else ():
            if (spelling := table.numbers.get(key)) and _is_that_number(text, start, end, spelling):
                yield _finding(start, end, spelling, spelling.value)
        for first in compress(count(), map(table.lengths.__contains__, words)):
            for stop in range(first + 1, min(first + table.lengths[words[first]], len(words)) + 1):
                if spelling := table.spellings.get(spelt := tuple(words[first:stop])):
                    edges = edges or word_edges(text)
                    start, *gaps, end = edges[2 * first : 2 * stop]
                    is_unbroken = all(map(_GAP.fullmatch, repeat(text), gaps[::2], gaps[1::2]))
                    if is_unbroken and _is_meant(
                        text, start, end, spelt, spelling, is_prose and not table.is_shared
                    ):
                        yield _finding(start, end, spelling, _value_of(text[start:end], spelling))


def _finding(start: int, end: int, spelling: Spelling, value: str) -> Finding:
    return Finding(start, end, _seen_elsewhere(spelling.kind, value, spelling.rank))


@functools.lru_cache(1024)
def _seen_elsewhere(kind: Kind, value: str, rank: Rank) -> Value:
    return Value(kind, value, "known", "seen elsewhere", rank, certain=False)


def _value_of(written: str, spelling: Spelling) -> str:
    """`Doe_Jane` and `DOE, JANE` stand for the name we know; a name written plainly stands for itself."""
    if spelling.kind.name != "person":
        return spelling.value
    if spelling.rank is Rank.KNOWN_PART:
        return written.replace("_", " ")
    return written if " " in written and "," not in written else spelling.value


def _is_that_number(text: str, start: int, end: int, spelling: Spelling) -> bool:
    if _DECIMAL.search(text, max(0, start - 2), end):
        return False
    written, canonical = text[start:end], spelling.kind.canonical
    return written == spelling.value or canonical(written) == canonical(spelling.value)


def _is_meant(text: str, start: int, end: int, words: Words, spelling: Spelling, is_prose: bool) -> bool:
    """Whether words that spell a known value are that value here."""
    written, before, after = text[start:end], text[max(0, start - 24) : start], text[end : end + 24]
    if len(words) == 1 and written.isdecimal():  # a short number, such as a postcode
        return is_prose and not re.search(r"\w[.:/-]\Z|[$€£]\Z", before) and not re.match(r"[.:/-]\w", after)
    if len(words) > 1 or not written.isascii() or (len(written) > 2 and words[0] not in ORDINARY):
        return not _rest_of_model_name(after)
    # An ordinary word, as in Mark Price, is a name only where it is used as one.
    following = WORD.match(after, 1) if after[:1] == " " else None
    is_label_or_command = after[:1] == ":" or (following and following[0] in _GRAMMAR) or _has_amount(after)
    could_open_sentence = is_label_or_command or spelling.kind.name != "person"
    if not is_prose or after[:1] in ("_", "=") or (could_open_sentence and _opens(before)):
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

"""Words, as names are compared: in any script, letter case and accenting."""

import re
import unicodedata
from itertools import accumulate
from pathlib import Path

from spanmask.nesting.folding import UNSPACED

ORDINARY = frozenset(Path(__file__).with_name("ordinary_words.txt").read_text("utf-8").split())

# \w leaves out the combining marks that many scripts cannot spell a name without.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3"
WORD = re.compile(rf"((?:[^\W_{UNSPACED}]++|[{_MARKS}])++|[{UNSPACED}])")

_JARGON = frozenset("api args db http json kwargs llm metadata qty sdk sku telemetry url uuid".split())
_COMMONPLACE = ORDINARY | _JARGON | {f"{n:0{width}}" for width in (1, 2, 3) for n in range(10**width)}
_ASCII_WORD = re.compile("([A-Za-z0-9]+)")
_ASCII_WORDS = bytes(c if chr(c).isascii() and chr(c).isalnum() else 32 for c in range(256)).lower()
_ACCENTS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans("łøđı", "lodi")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_has_letter = re.compile(r"[^\W\d_]").search
_is_random_id = re.compile(r"(?i)[\w:.-]*?(?:\d[a-z]{1,6}\d|\d\dT\d)[\w:.+=-]*").fullmatch


def plain(word: str) -> str:
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFKD", word.casefold()).translate(_ACCENTS)


def plain_words(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return [plain(word) for word in WORD.findall(text)]


def word_edges(text: str) -> list[int]:
    """The start and the end of each of its `plain_words`, in one flat list."""
    return list(accumulate(map(len, (_ASCII_WORD if text.isascii() else WORD).split(text))))


def is_commonplace(text: str) -> bool:
    """Whether it has only words that, in a key or a code, no known value is made of."""
    return _COMMONPLACE.issuperset(plain_words(text))


def may_name_someone(text: str) -> bool:
    """Whether the recogniser could find anything. Most short values are ids or ordinary words."""
    if " " in text or "\n" in text or not text.isascii():
        return _has_letter(text) is not None
    if len(text) < 80 and _is_random_id(text):
        return False
    return any(
        len(part) > 1 and (part not in ORDINARY and not _is_code(part)) for part in _PARTS.findall(text)
    )


def _is_code(part: str) -> bool:
    return part.isupper() and (len(part) <= 3 or part.lower() in ORDINARY)


def key_may_name_someone(key: str) -> bool:
    """Keys are nearly always identifiers, in which the recogniser would only make mistakes."""
    if " " in key or not key.isascii():
        return True
    return key[:1].isupper() and any(part.lower() not in ORDINARY for part in _PARTS.findall(key))

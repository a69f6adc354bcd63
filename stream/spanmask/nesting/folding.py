"""A view of text with one byte a character, on which RE2 is fastest and its offsets are the text's own."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import re2

# Scripts written without spaces, in which a word can start at any character.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_is_unspaced = re.compile(f"[{UNSPACED}]").match
_LOOKALIKES = dict(zip("ßłŁøØđĐıæÆœ’‘“”−", "slLoOdDiaAo''\"\"-", strict=True))


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        base = _LOOKALIKES.get(character) or unicodedata.normalize("NFKD", character)[0]
        category = unicodedata.category(character)
        if base.isascii():
            folded = base
        elif category == "Nd":
            folded = str(int(character))
        elif category[0] in "LM" and not _is_unspaced(character):
            folded = "X" if character.isupper() else "x"
        else:
            folded = "-" if category == "Pd" else "\x80"
        self[code] = folded
        return folded


_FOLDS = _Folds()


def fold(text: str) -> bytes:
    """Accents go, any script's digits and dashes become ASCII's, other letters x, and the rest 0x80."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDS), text)
    return text.encode("latin-1")


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = 24 * 2**20
    return options


def folded_regex(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options())


def folded_set(patterns: Iterable[str]) -> Any:
    """Its `Match` tells in one pass which of the patterns occur."""
    together = re2.Set.SearchSet(_options())
    for pattern in patterns:
        together.Add(pattern.encode())
    together.Compile()
    return together

"""The ways inner text is written in outer text, and the way back from one to the other."""

import contextlib
import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from json.decoder import scanstring  # type: ignore[attr-defined]
from urllib.parse import quote, unquote

Wrap = Callable[[str], str]


@dataclass(frozen=True, slots=True, eq=False)
class Codec:
    escape: re.Pattern[str] | None = None  # one group, all of the match, which stands for one character
    unescape: Callable[[str], str] = str
    wrap: Wrap | None = None  # what a placeholder needs to sit in the outer text
    is_quoted: bool = False  # so a bare placeholder needs nothing: only its quotes would
    whole: bool = False  # no part of it can be replaced alone

    def decode(self, raw: str) -> str:
        if self is DOUBLE_QUOTED:
            # Nearly all such text is JSON, which the C scanner reads fifty times as fast.
            with contextlib.suppress(ValueError):
                decoded, end = scanstring(raw + '"', 0, False)
                if end > len(raw):
                    return str(decoded)
        return self.escape.sub(lambda escape: self.unescape(escape[0]), raw) if self.escape else raw

    def locator(self, raw: str) -> Callable[[int], int]:
        """Maps an offset in the decoded text to one in `raw`."""
        if self.escape is _BACKSLASH and not _has_rare_escape(raw):
            # Each backslash is then one character too many, and splitting at them takes no pattern.
            escapes = list(accumulate(map(len, raw.split("\\")[:-1])))
            return lambda offset: offset + bisect_left(escapes, offset)
        sizes = list(map(len, self.escape.split(raw) if self.escape else [raw]))
        raw_starts = [0, *accumulate(sizes)][::2]
        sizes[1::2] = [1] * (len(sizes) // 2)
        starts = [0, *accumulate(sizes)][::2]

        def locate(offset: int) -> int:
            stretch = bisect_right(starts, offset) - 1
            return raw_starts[stretch] + offset - starts[stretch]

        return locate


def _utf8(byte: str) -> str:
    """A pattern for one character's UTF-8 bytes, or for one stray byte, each written after `byte`."""
    more = f"(?:{byte}[89abAB][0-9a-fA-F])"
    leads = (f"[cdCD]{_HEX}{more}", f"[eE]{_HEX}{more}{{2}}", f"[fF][0-4]{more}{{3}}", f"{_HEX}{{2}}")
    return f"{byte}(?:{'|'.join(leads)})"


def _unpercent(escape: str) -> str:
    if escape == "+":
        return " "
    return chr(int(escape[1:], 16)) if len(escape) == 3 else unquote(escape)[0]


def _unbackslash(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    if escape[1] == "x":
        return _unpercent(escape.replace("\\x", "%"))
    return chr(int(escape[2:], 16)) if escape[1] == "U" else str(scanstring(escape + '"', 0)[0])


def _unmark(markup: str) -> str:
    if markup.endswith(";") and len(markup) > 2:
        return html.unescape(markup)[:1] or " "
    return " " if markup[0] == "\x1b" else markup[0]


def _in_quotes(placeholder: str) -> str:
    return f'"{placeholder}"'


def _escaped(placeholder: str) -> str:
    return placeholder.replace("\\", "\\\\").replace('"', '\\"')


def escape_for_url(placeholder: str) -> str:
    return quote(placeholder, safe="")


_HEX = "[0-9a-fA-F]"
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_UNICODE = rf"\\u(?:[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|{_HEX}{{4}})"
_BYTES = _utf8(r"\\x")
_BACKSLASH = re.compile(rf"""(\\["'`\\/_nrtbf]|{_UNICODE}|{_BYTES}|\\U00(?:0{_HEX}|10){_HEX}{{4}})""")
_has_rare_escape = re.compile(r"""\\(?!["'nrt])""").search

_SURE_BACKSLASH = re.compile(rf"({_UNICODE}|\\[nrt](?![a-z]))")
_ENTITY = (
    r"&(?:#\d{1,6}|#[xX][0-9a-fA-F]{1,5}|nbsp|amp|lt|gt|quot|apos|[A-Za-z](?:acute|grave|uml|tilde|cedil));"
)
_MARKUP = re.compile(rf"((?:\x1b\[[\d;]{{0,40}}[A-Za-z])+|{_ENTITY}|\w[\xad\u200b\u2060]+)")

VERBATIM = Codec()
BETWEEN_LITERALS = Codec()  # verbatim too, and already searched for literals
DOUBLE_QUOTED = Codec(_BACKSLASH, _unbackslash, _escaped, is_quoted=True)
SINGLE_QUOTED = Codec(
    _BACKSLASH, _unbackslash, lambda placeholder: placeholder.replace("\\", "\\\\"), is_quoted=True
)
QUOTED = {'"': DOUBLE_QUOTED, "'": SINGLE_QUOTED}
SURE_ESCAPES = Codec(_SURE_BACKSLASH, _unbackslash)
URL_PATH = Codec(re.compile(f"({_utf8('%')})"), _unpercent, escape_for_url)
URL_FORM = Codec(re.compile(rf"({_utf8('%')}|\+)"), _unpercent, escape_for_url)
MARKED_UP = Codec(_MARKUP, _unmark)
LITERAL = Codec(wrap=_in_quotes, whole=True)  # a number, date or byte list, which becomes a string
OPAQUE = Codec(whole=True)


def escapes_in(text: str) -> Codec | None:
    """What unquoted text is written in: backslash escapes, or entities, colour codes and invisible marks."""
    may_have_markup = "&" in text or "\x1b" in text or "\u200b" in text or "\xad" in text or "\u2060" in text
    if may_have_markup and _MARKUP.search(text):
        return MARKED_UP
    if "\\" not in text:
        return None
    # One backslash that is no escape, as in C:\Users\nancy, makes the others doubtful.
    if "\\" not in _BACKSLASH.sub("", text).removesuffix("\\") and _BACKSLASH.search(text):
        return DOUBLE_QUOTED
    return SURE_ESCAPES if _SURE_BACKSLASH.search(text) else None

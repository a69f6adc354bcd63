"""Reads JSON, Python and Node literals with one lenient grammar, also when they are cut off."""

import json
import re
from typing import Any

from spanmask.cache import Cache
from spanmask.formats.document import Member
from spanmask.formats.limits import MAX_DEPTH
from spanmask.nesting.codecs import DOUBLE_QUOTED, LITERAL, SINGLE_QUOTED, VERBATIM, Codec
from spanmask.nesting.positions import Position, TooDeepError, stretch

CLASS_KEY = "__class__"

# JSON objects met before, by how they open. Comparing is far quicker than scanning for the end again.
Recall = Cache[str, str]
_OPENING = 192

_DOUBLE, _SINGLE = (rf"{q}[^{q}\\]*+(?:\\.[^{q}\\]*+)*+" for q in "\"'")
_MEMBER = re.compile(
    rf"""\s*+(?:(?P<close>[}}\])])|
    (?:(?P<key>{_DOUBLE}"|{_SINGLE}'|[\w$.-]++(?=\s*+(?:=|:[\s"'\[{{]|:\d++\s*+[,}}])))\s*+(?::|=>?)\s*+)?
    (?:
        (?:[bur](?=["']))?(?:(?P<string>{_DOUBLE}"|{_SINGLE}')(?=\s*+(?:[,+}}\])]|\Z))
                            |(?P<cut>{_DOUBLE}|{_SINGLE})\\?\Z)
      | (?P<date>(?:datetime\.)?date(?:time)?\(\d{{4}},\ ?\d\d?,\ ?\d\d?(?:,\ ?\d+)*+\))
      | (?P<numbers>\[(?:\s*+-?\d{{1,3}}(?:\.\d++)?(?:[eE][-+]?\d++)?\s*+(?:,|(?=\]))){{16,}}+\])
      | (?P<open>(?:[A-Za-z_][\w.]*+)?\(|(?:[A-Z]\w*+\ ?)?[{{\[])
      | (?P<bare>[^\s,"'{{}}\[\]()][^\n,"'{{}}\[\]()]*+(?=\s*+(?:[,}}\])]|\Z)))
    ))(?:\s*+[,+])?""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"-?(?:(0|[1-9]\d{0,40})|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")
_NOTHING = frozenset({"null", "true", "false", "None", "True", "False", "undefined", "NaN", "Infinity"})
_NEXT_OBJECT = re.compile(r'[\s,]*+(?=\{\s*+")')
_scan_json = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def read_literal(text: str, start: int, recall: Recall | None = None) -> tuple[list[Member], int]:
    """The one value that starts here, and where it ends or stops being a literal.

    Each JSON object in an array stays unread, as a stretch of text: a chat's history repeats them on
    every call, so the caller has most of them cached.
    """
    outermost: list[Member] = []
    members, at = outermost, start
    open_containers: list[tuple[list[Member], Position]] = []
    may_be_json = True
    while match := _MEMBER.match(text, at):
        form = match.lastgroup or ""
        begin, end = match.span(form)
        at = match.end()
        if form == "close":
            if not open_containers:
                return outermost, begin
            members, position = open_containers.pop()
            position.end = position.outer_end = end
        else:
            raw = text[begin:end]
            value: Any
            if form == "string" or form == "cut":
                value, position = _string(raw if form == "string" else raw + raw[0], begin)
                # A stray quote after a bracket in prose is no sign of a cut.
                position.cut = form == "cut" and ((start == 0 and begin > 8) or bool(match["key"]))
            elif form == "open":
                value, position = [], Position(begin, end)
            elif form == "date":
                position = Position(begin + raw.index("(") + 1, end - 1, LITERAL)
                value = text[position.start : position.end]
            else:
                raw = raw.rstrip()
                end = begin + len(raw)
                value, codec = _scalar(form, raw, text[max(0, begin - 40) : begin])
                position = Position(begin, end, codec)
            position.outer_start, position.outer_end = begin, end
            if key := match["key"]:
                position.outer_start = key_start = match.start("key")
                quoted = key[0] in "\"'"
                key, position.key = _string(key, key_start) if quoted else (key, _word(key, key_start))
            members.append((key, value, position))
            if form == "open":
                open_containers.append((members, position))
                if len(open_containers) > MAX_DEPTH:
                    raise TooDeepError
                members = value
                if len(raw) > 1:
                    members.append(stretch(text, begin, end - 1, key=CLASS_KEY))
                elif raw == "[" and may_be_json:
                    at, may_be_json = _skip_objects(text, at, members, recall or Cache(0))
        if not open_containers:
            return outermost, end
    for _, position in open_containers:
        position.end = position.outer_end = at
    return outermost, at


def _skip_objects(text: str, at: int, members: list[Member], recall: Recall) -> tuple[int, bool]:
    while gap := _NEXT_OBJECT.match(text, at):
        start = gap.end()
        opening = text[start : start + _OPENING]
        if not (known := recall.get(opening)) or not text.startswith(known, start):
            try:
                known = text[start : _scan_json(text, start)[1]]
            except (ValueError, StopIteration, RecursionError):
                return start, False  # trying again further in would take quadratic time
            recall.put(opening, known, 400 + len(known))
        at = start + len(known)
        members.append((None, known, Position(start, at, VERBATIM, None, start, at)))
    return at + text.startswith(",", at), True


def _string(quoted: str, start: int) -> tuple[str, Position]:
    codec = DOUBLE_QUOTED if quoted[0] == '"' else SINGLE_QUOTED
    raw = quoted[1:-1]
    return codec.decode(raw) if "\\" in raw else raw, Position(start + 1, start + len(quoted) - 1, codec)


def _word(word: str, start: int) -> Position:
    return Position(start, start + len(word))


def _scalar(form: str, raw: str, before: str) -> tuple[Any, Codec]:
    if form == "numbers":
        numbers = raw[1:-1].replace(",", " ").split()
        could_be_bytes = len(numbers) >= 64 or "Buffer" in before
        if could_be_bytes and all(number.isdecimal() and int(number) < 256 for number in numbers):
            return bytes(map(int, numbers)), LITERAL
        return float(len(numbers)), LITERAL  # an embedding: no number in it is long enough to be an id
    if number := _NUMBER.fullmatch(raw):
        return int(raw) if number[1] else raw if raw.isdecimal() else float(raw), LITERAL
    return None if raw in _NOTHING else raw, VERBATIM

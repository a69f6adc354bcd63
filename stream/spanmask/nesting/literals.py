"""Reads JSON, Python and Node literals with one lenient grammar, also when they are cut off."""

import json
import re
from typing import Any

from spanmask.cache import Cache
from spanmask.formats.document import Member
from spanmask.formats.limits import MAX_DEPTH
from spanmask.nesting.codecs import LITERAL, QUOTED, VERBATIM
from spanmask.nesting.positions import Position, TooDeepError, stretch

CLASS_KEY = "__class__"

# JSON objects met before, by how they open. Comparing is far quicker than scanning for the end again.
Recall = Cache[str, str]
_OPENING = 192
_WORTH_SKIPPING = 600

_DOUBLE, _SINGLE = (rf"{q}[^{q}\\]*+(?:\\.[^{q}\\]*+)*+" for q in "\"'")
_MEMBER = re.compile(
    rf"""\s*+(?:(?P<close>[}}\])])|
    (?:(?P<key>{_DOUBLE}"|{_SINGLE}'|[\w$.-]++(?=\s*+(?:=|:[\s"'\[{{]|:\d++\s*+[,}}])))\s*+(?::|=>?)\s*+)?
    (?:
        (?:[bur](?=["']))?(?:(?P<string>{_DOUBLE}"|{_SINGLE}')(?=\s*+(?:[,+}}\])]|\Z))
                            |(?P<cut>{_DOUBLE}|{_SINGLE})\\?\Z)
      | (?P<integer>-?(?:0|[1-9][0-9]{{0,40}}+))(?=[,}}\])])
      | (?P<date>(?:datetime\.)?date(?:time)?\(\d{{4}},\ ?\d\d?,\ ?\d\d?(?:[^()]|\([^()]*+\)){{0,120}}+\))
      | (?P<numbers>\[(?:\s*+-?\d{{1,3}}(?:\.\d++)?(?:[eE][-+]?\d++)?\s*+(?:,|(?=\]))){{16,}}+\])
      | (?P<open>(?:[A-Za-z_][\w.]*+)?\(|(?:[A-Z]\w*+\ ?)?[{{\[])
      | (?P<bare>[^\s,"'{{}}\[\]()][^\n,"'{{}}\[\]()]*+(?=\s*+(?:[,}}\])]|\Z)))
    ))(?:\s*+[,+])?""",
    re.VERBOSE | re.DOTALL,
)
_next_member = _MEMBER.match
_CLOSE, _KEY, _STRING, _INTEGER, _OPEN = map(
    _MEMBER.groupindex.__getitem__, "close key string integer open".split()
)
_is_number = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?").fullmatch
_is_integer = re.compile(r"-?(?:0|[1-9]\d{0,40})").fullmatch
_NOTHING = frozenset({"null", "true", "false", "None", "True", "False", "undefined", "NaN", "Infinity"})
_NEXT_OBJECT = re.compile(r'[\s,]*+(?=\{\s*+")')
_scan_json = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def read_literal(text: str, start: int, recall: Recall | None = None) -> tuple[list[Member], int]:
    """The one value that starts here, and where it ends or stops being a literal.

    With `recall`, each JSON object in an array stays unread, as a stretch of text: a chat's history repeats
    them on every call, so the caller has most of them cached.
    """
    outermost: list[Member] = []
    members, at = outermost, start
    open_containers: list[tuple[list[Member], Position]] = []
    value: Any
    while match := _next_member(text, at):
        form = match.lastindex or 0
        begin, end = match.span(form)
        at = match.end()
        if form == _CLOSE:
            if not open_containers:
                return outermost, begin
            members, position = open_containers.pop()
            position.end = position.outer_end = end
            if open_containers:
                continue
            return outermost, end
        if form == _STRING:
            value, codec = text[begin + 1 : end - 1], QUOTED[text[begin]]
            value = codec.decode(value) if "\\" in value else value
            position = Position(begin + 1, end - 1, codec, match, begin, end)
        elif form == _INTEGER:
            value, position = int(text[begin:end]), Position(begin, end, LITERAL, match, begin, end)
        elif form == _OPEN:
            value, position = [], Position(begin, end, VERBATIM, match, begin, end)
        else:
            value, position = _scalar(text, match, is_all_of_text=start == 0)
            end = position.outer_end
        if key := match[_KEY]:
            position.outer_start = match.start(_KEY)
            if key[0] in QUOTED:
                key = QUOTED[key[0]].decode(key[1:-1]) if "\\" in key else key[1:-1]
        members.append((key, value, position))
        if form == _OPEN:
            open_containers.append((members, position))
            if len(open_containers) > MAX_DEPTH:
                raise TooDeepError
            members = value
            if end - begin > 1:
                members.append(stretch(text, begin, end - 1, key=CLASS_KEY))
            elif recall and text[begin] == "[" and (begin == start or len(text) - at > _WORTH_SKIPPING):
                at, recall = _skip_objects(text, at, members, recall)
        elif not open_containers:
            return outermost, end
    for _, position in open_containers:
        position.end = position.outer_end = at
    return outermost, at


def _skip_objects(text: str, at: int, members: list[Member], recall: Recall) -> tuple[int, Recall | None]:
    while gap := _NEXT_OBJECT.match(text, at):
        start = gap.end()
        opening = text[start : start + _OPENING]
        if not (known := recall.get(opening)) or not text.startswith(known, start):
            try:
                known = text[start : _scan_json(text, start)[1]]
            except (ValueError, StopIteration, RecursionError):
                return start, None  # trying again further in would take quadratic time
            recall.put(opening, known, 400 + len(known))
        at = start + len(known)
        members.append((None, known, Position(start, at, VERBATIM, None, start, at)))
    return at + text.startswith(",", at), recall


def _scalar(text: str, match: re.Match[str], is_all_of_text: bool) -> tuple[Any, Position]:
    form = match.lastgroup or ""
    begin, end = match.span(form)
    raw = text[begin:end]
    if form == "cut":
        # A stray quote after a bracket in prose is no sign of a cut.
        is_cut = bool(match[_KEY]) or (is_all_of_text and begin > 8)
        codec = QUOTED[raw[0]]
        return codec.decode(raw[1:]), Position(begin + 1, end, codec, match, begin, end, is_cut)
    if form == "date":
        inside = begin + raw.index("(") + 1
        return text[inside : end - 1], Position(inside, end - 1, LITERAL, match, begin, end)
    raw, codec = raw.rstrip(), LITERAL
    value: Any
    if form == "numbers":
        value = _bytes_or_vector(raw, text[max(0, begin - 40) : begin])
    elif _is_number(raw):
        value = number_of(raw)
    else:
        value, codec = None if raw in _NOTHING else raw, VERBATIM
    return value, Position(begin, begin + len(raw), codec, match, begin, begin + len(raw))


def number_of(raw: str) -> int | float | str:
    """Digits with leading zeros, or very many, stay text."""
    return int(raw) if _is_integer(raw) else raw if raw.isdecimal() else float(raw)


def _bytes_or_vector(raw: str, before: str) -> bytes | float:
    numbers = raw[1:-1].replace(",", " ").split()
    could_be_bytes = len(numbers) >= 64 or "Buffer" in before
    if could_be_bytes and all(number.isdecimal() and int(number) < 256 for number in numbers):
        return bytes(map(int, numbers))
    return float(len(numbers))  # an embedding: no number in it is long enough to be an id

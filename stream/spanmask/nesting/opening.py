"""Opens one level of text. What comes out may open again."""

import base64
import re
from collections.abc import Sequence
from typing import NamedTuple

from spanmask.formats.document import Member
from spanmask.nesting.codecs import BETWEEN_LITERALS, OPAQUE, escapes_in
from spanmask.nesting.folding import folded_regex, folded_set
from spanmask.nesting.literals import CLASS_KEY, Recall, read_literal
from spanmask.nesting.positions import SAME_PLACE, Position, stretch
from spanmask.nesting.urls import URL, URL_SIGN, read_url, url_within

MAX_BASE64_CHARACTERS = 4096

_LITERAL = (
    r"""\{\s*(?:["']|[\w$]+\s*[:=])|\[\s*(?:["'{\[(]|\d+\s*,)|\b[A-Za-z_][\w.]*\(\s*\w+="""
    r"""|\b\w+=(?:[\[{]["'\d]|(?:datetime\.)?date(?:time)?\(\d)|\b(?:param(?:eter)?s|bindings): [(\[]"""
)
_base64s = re.compile(rb"[A-Za-z0-9+/_-]{11,}+={0,2}")
_SIGNS = (
    _LITERAL,
    URL_SIGN,
    r"[A-Za-z0-9+/_-]{8}[a-z0-9][A-Z][A-Za-z0-9+/_-]*=|[a-z0-9][A-Z][A-Za-z0-9+/_-]{10}",
)
_signs_in = folded_set(_SIGNS).Match
_literals, _urls = folded_regex(_LITERAL), folded_regex(URL)
starts_literal = re.compile(r"""\ufeff?\s*+(?=[{\["']|[A-Za-z_][\w.]*+\(\w++=)""").match


class Opened(NamedTuple):
    members: list[Member]
    covers_text: bool  # or else the text is prose, and the members are parts of it
    urls: Sequence[tuple[int, int]] = ()


_PLAIN = Opened([], False)


def open_literal(text: str, recall: Recall | None = None) -> list[Member] | None:
    """The members of text that is one literal from end to end."""
    if not (head := starts_literal(text)):
        return None
    members, end = read_literal(text, head.end(), recall)
    if not members or text[end:].strip():
        return None
    key, value, position = members[0]
    if key is not None or (type(value) is str and position.end == end):  # no literal, or a quote left open
        return None
    # Words in square brackets are more often prose than a list.
    if type(value) is list and text[head.end()] == "[" and not _has_data(text, value):
        return None
    return [(SAME_PLACE, value, position)]


def is_array_of_objects(text: str, members: list[Member]) -> bool:
    """Whether `open_literal` found a closed array of nothing but whole JSON objects."""
    _, elements, position = members[0]
    if type(elements) is not list or not elements or (position.start, text[0], text[-1]) != (0, "[", "]"):
        return False
    return elements[-1][2].end == len(text) - 1 and not any(inner.match for _, _, inner in elements)


def _has_data(text: str, members: list[Member]) -> bool:
    return not members or type(members[0][1]) is not str or text[members[0][2].outer_start] in "\"'{"


def open_prose(text: str, folded: bytes, has_literals: bool = True) -> Opened:
    """Literals, escapes, URLs and base64 within other text."""
    signs = _signs_in(folded) or ()
    if has_literals and 0 in signs and (members := _around_literals(text, folded)):
        return Opened(members, True)
    if codec := escapes_in(text):
        return Opened([stretch(text, 0, len(text), codec)], True)
    if not signs:
        return _PLAIN
    urls = [url_within(text, *url.span()) for url in _urls.finditer(folded)] if 1 in signs else []
    members = [member for start, end in urls for member in read_url(text, start, end)]
    if urls == [(0, len(text))]:
        return Opened(members, True)
    for run in _base64s.finditer(folded) if 2 in signs else ():
        if decoded := _base64_text(run[0]):
            members.append((SAME_PLACE, decoded, Position(run.start(), run.end(), OPAQUE)))
    return Opened(members, False, urls)


def _around_literals(text: str, folded: bytes) -> list[Member]:
    members: list[Member] = []
    done = searched = 0
    while sign := _literals.search(folded, searched):
        literal, end = read_literal(text, sign.start())
        if literal and _holds_data(literal[0]):
            key, value, position = literal[0]
            members += [
                stretch(text, done, sign.start(), BETWEEN_LITERALS),
                (key or SAME_PLACE, value, position),
            ]
            done = end
        searched = max(end, sign.end())
    return [*members, stretch(text, done, len(text), BETWEEN_LITERALS)] if members else []


def _holds_data(literal: Member) -> bool:
    """Whether more than an opening bracket and the name before it could be read."""
    key, value, _ = literal
    return any(inner != CLASS_KEY for inner, _, _ in value) if type(value) is list else bool(key or value)


def _base64_text(run: bytes) -> str | None:
    if len(run) > MAX_BASE64_CHARACTERS:
        return None
    try:
        text = base64.b64decode(run + b"==", b"-_").decode()
    except ValueError:
        return None
    return text if "".join(text.split()).isprintable() else None

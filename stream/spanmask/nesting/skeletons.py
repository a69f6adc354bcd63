"""Takes JSON apart into its strings and numbers, and a skeleton that many texts share."""

import json
import re

from spanmask.formats.document import Member
from spanmask.nesting.codecs import DOUBLE_QUOTED, LITERAL, Codec
from spanmask.nesting.literals import number_of
from spanmask.nesting.opening import open_literal

# Larger texts seldom share a skeleton, though the objects in their arrays do.
_MAX_CHARACTERS = 8192
_MAX_SCALARS = 64

# All up to the next string or number that is no key, and then that. It matches anywhere, so time is linear.
_split = re.compile(
    r'((?:[^"\d-]*+(?:"[^"]*+(?:":|\Z)|-(?!\d)))*+[^"\d-]*+)("[^"]*+"|-?\d++(?:\.\d++)?|\Z)'
).split


def take_apart(text: str) -> tuple[str, list[str]] | None:
    """The text with a 0 for each string and number; and those, which are exact if they have no backslash."""
    if len(text) > _MAX_CHARACTERS or text[-1] not in "}]":
        return None
    if '\\"' in text:  # as long as before, but without the quotes that end nothing
        text = text.replace("\\\\", "\\_").replace('\\"', "\\_")
    pieces = _split(text, _MAX_SCALARS + 1)
    gaps, scalars = pieces[1::3], pieces[2::3]
    if pieces[-1]:
        return None
    count = scalars.index("")
    return "0".join(gaps[: count + 1]), scalars[:count]


def open_skeleton(skeleton: str) -> list[Member] | None:
    """Its members, if it is strict JSON: only then has every text that gives it the same structure."""
    try:
        json.loads(skeleton)
    except (ValueError, RecursionError):
        return None
    return None if "\\" in skeleton or "-0" in skeleton else open_literal(skeleton)


def scalar_at(text: str, start: int, end: int) -> tuple[str | int | float, int, int, Codec]:
    """The value of a string or number, and where it is without its quotes."""
    if text[start] != '"':
        return number_of(text[start:end]), start, end, LITERAL
    raw = text[start + 1 : end - 1]
    return DOUBLE_QUOTED.decode(raw) if "\\" in raw else raw, start + 1, end - 1, DOUBLE_QUOTED

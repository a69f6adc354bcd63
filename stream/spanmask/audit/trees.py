"""A span's fields as one tree, with the JSON and reprs inside its strings opened."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from spanmask.formats.document import Member
from spanmask.formats.limits import MAX_DEPTH, MAX_TEXT_CHARACTERS
from spanmask.nesting.codecs import LITERAL
from spanmask.nesting.opening import open_literal
from spanmask.nesting.positions import TooDeepError


class Leaf(NamedTuple):
    text: str
    is_string: bool = True


Step: TypeAlias = str | int
Trail: TypeAlias = tuple[Step, ...]
Branch: TypeAlias = dict[Step, "Tree"]  # an array's keys are its indexes
Tree: TypeAlias = Leaf | Branch

_AS_IN_JSON = {"None": "null", "undefined": "null", "True": "true", "False": "false"}
_is_identifier = re.compile(r"(?!.*\d{4})[a-zA-Z_$][\w$.-]{0,99}", re.ASCII).fullmatch
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def opened(text: str, depth: int) -> list[Member] | None:
    """The one member of a text that is a literal. Past the limits, text stays text."""
    try:
        return open_literal(text) if depth < MAX_DEPTH and len(text) <= MAX_TEXT_CHARACTERS else None
    except TooDeepError:
        return None


def branch_of(members: list[Member], source: str = "", depth: int = 0) -> Branch:
    """`source` is the text that the members were read from, if any."""
    branch: Branch = {}
    for index, (key, value, handle) in enumerate(members):
        step = index if key is None else f"{key}~{index}" if key in branch else key
        if source and (value is None or handle.codec is LITERAL):
            # The reader keeps of these only what masking needs.
            written = "".join(source[handle.start : handle.end].split())
            branch[step] = Leaf(_AS_IN_JSON.get(written, written), False)
        else:
            branch[step] = _tree_of(value, source, depth + 1)
    return branch


def _tree_of(value: Any, source: str, depth: int) -> Tree:
    if isinstance(value, list):
        return branch_of(value, source, depth)
    if isinstance(value, str):
        members = opened(value, depth)
        return branch_of(members, value, depth)[""] if members else Leaf(value)
    return Leaf(base64.b64encode(value).decode() if isinstance(value, bytes) else json.dumps(value), False)


def leaves(tree: Tree, trail: Trail = ()) -> Iterator[tuple[Trail, Leaf]]:
    """An empty object or array counts as a leaf."""
    if isinstance(tree, Leaf):
        yield trail, tree
    elif not tree:
        yield trail, Leaf("[]", False)
    else:
        for step, inner in tree.items():
            yield from leaves(inner, (*trail, step))


def path_of(trail: Trail) -> str:
    """As a policy's selector would spell it, with indexes."""
    return printable("".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in trail).removeprefix("."))


def discreet(key: str) -> str:
    """A raw span's key for a report: `*`, unless it reads as a programmer's name for a field."""
    return key if _is_identifier(key) else "*"


def spelt(tree: Tree) -> str:
    """On one line, as JSON."""
    if isinstance(tree, Leaf):
        return printable(json.dumps(tree.text, ensure_ascii=False) if tree.is_string else tree.text)
    if all(isinstance(step, int) for step in tree):
        return f"[{', '.join(map(spelt, tree.values()))}]"
    pairs = (f"{spelt(Leaf(str(step)))}: {spelt(inner)}" for step, inner in tree.items())
    return f"{{{', '.join(pairs)}}}"


def printable(text: str) -> str:
    """A span's text must not steer the terminal."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)

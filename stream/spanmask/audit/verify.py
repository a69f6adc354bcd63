"""Checks that two raw runs differ at the same paths after masking as before."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from urllib.parse import unquote

from spanmask.audit.diff import aligned
from spanmask.audit.noise import is_noise
from spanmask.audit.runs import Node, Run
from spanmask.audit.samples import copy_of
from spanmask.audit.show import placeholder_regex
from spanmask.audit.trees import Branch, Leaf, Step, Trail, Tree, discreet, leaves, path_of
from spanmask.formats.document import Document
from spanmask.formats.files import Record, chunks
from spanmask.masker import Engine
from spanmask.pseudonyms import canonical
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS

Verdict = Literal["kept", "spelling", "hidden", "invented"]

_PADDING = re.compile(r"(?<!\d)0+")
_WORD = re.compile(r"[^\W_]+")


class Outcome(NamedTuple):
    """Of a path at which the runs differ before masking, after it, or both. It holds no raw value."""

    verdict: Verdict
    turn: int
    span: str
    path: str


class _Side(NamedTuple):
    raw: dict[Trail, Leaf]
    masked: dict[Trail, Leaf]
    moves: dict[Trail, Trail]  # where each raw leaf is after masking, unless it was dropped


def compare(runs: Sequence[list[Document]], engines: Sequence[Engine]) -> Iterator[Outcome]:
    """Each run has its own engine, since the stage would not meet the two together."""
    placeholders = placeholder_regex(engines[0].policy.kinds.values())
    good, bad = map(Run, runs)
    masked_good, masked_bad = map(_masked, runs, engines)
    for (left, right), has_ended in aligned(good, bad):
        if left and right and not has_ended:
            after = masked_bad.nodes[right.position]
            sides = _side(left, masked_good.nodes[left.position]), _side(right, after)
            for verdict, trail in _verdicts(*sides, placeholders):
                yield Outcome(verdict, right.turn, after.name, path_of(trail))


def _masked(documents: list[Document], engine: Engine) -> Run:
    copies = [copy_of(document) for document in documents]
    for chunk in chunks(Record(0, len(copy.encode()), copy) for copy in copies):
        engine.mask([record.document for record in chunk])
    return Run(map(copy_of, copies))


def _side(raw: Node, masked: Node) -> _Side:
    return _Side(
        dict(leaves(raw.fields)), dict(leaves(masked.fields)), dict(_moves(raw.fields, masked.fields))
    )


def _moves(raw: Tree, masked: Tree, start: Trail = (), end: Trail = ()) -> Iterator[tuple[Trail, Trail]]:
    if isinstance(masked, Leaf):
        yield from ((trail, end) for trail, _ in leaves(raw, start))
    elif isinstance(raw, Leaf) or not raw:
        yield start, next(leaves(masked, end))[0]
    else:
        for before, after in _matched_keys(raw, masked):
            yield from _moves(raw[before], masked[after], (*start, before), (*end, after))


def _matched_keys(raw: Branch, masked: Branch) -> Iterator[tuple[Step, Step]]:
    """Masking keeps the order of keys, but renames some and drops others."""
    steps, at = list(masked), 0
    for step in raw:
        if step in masked:
            yield step, step
            at += steps[at : at + 1] == [step]
        elif at < len(steps) and steps[at] not in raw:
            yield step, steps[at]
            at += 1


def _verdicts(good: _Side, bad: _Side, placeholders: re.Pattern[str]) -> Iterator[tuple[Verdict, Trail]]:
    sources: dict[Trail, list[Trail]] = defaultdict(list)
    for trail in good.raw | bad.raw:
        if place := good.moves.get(trail) or bad.moves.get(trail):
            sources[place].append(trail)
        elif _differs(trail, good, bad):
            yield "hidden", tuple(step if isinstance(step, int) else discreet(step) for step in trail)
    for place, trails in sources.items():
        differs_after = good.masked.get(place) != bad.masked.get(place)
        if any(_differs(trail, good, bad) for trail in trails):
            if differs_after:
                yield "kept", place
            else:
                yield "spelling" if _is_respelt(good, bad, trails, place, placeholders) else "hidden", place
        elif differs_after and all(good.raw.get(trail) == bad.raw.get(trail) for trail in trails):
            yield "invented", place


def _differs(trail: Trail, good: _Side, bad: _Side) -> bool:
    a, b = good.raw.get(trail), bad.raw.get(trail)
    return a != b and not is_noise(trail, a, b)


def _is_respelt(good: _Side, bad: _Side, trails: list[Trail], place: Trail, pattern: re.Pattern[str]) -> bool:
    """Whether the raw keys and values behind each placeholder there are two spellings of one value."""
    behind = [[(trail, side.raw[trail]) for trail in trails if trail in side.raw] for side in (good, bad)]
    if any(len(each) != 1 for each in behind) or place not in good.masked:
        return False
    masked = _as_text(place, good.masked[place])
    matches = list(pattern.finditer(masked))
    starts, ends = [match.start() for match in matches], [match.end() for match in matches]
    around = [masked[start:end] for start, end in zip([0, *ends], [*starts, len(masked)], strict=True)]
    left, right = (_between(_as_text(*each[0]), around) for each in behind)
    if not matches or len(left) != len(matches) or len(right) != len(matches):
        return False
    return all(_are_spellings(str(m.lastgroup), a, b) for m, a, b in zip(matches, left, right, strict=True))


def _as_text(trail: Trail, leaf: Leaf) -> str:
    return unquote("\0".join([*map(str, trail), leaf.text]))


def _between(text: str, around: list[str]) -> list[str]:
    values, at = [], len(around[0])
    for number, piece in enumerate(around[1:], 2):
        end = text.rfind(piece, at) if number == len(around) else text.find(piece, at + 1)
        if end < 0:
            break
        values.append(text[at:end])
        at = end + len(piece)
    return values


def _are_spellings(kind: str, a: str, b: str) -> bool:
    """Judged without the policy's canonical forms, for it is those that are on trial.

    Case, separators, leading zeros and the order of a name's words do not count, nor does a part that
    only one of them has, such as a prefix or a country code.
    """
    if kind in ("dob", "ip"):
        return BUILT_IN_KINDS[kind].canonical(a) == BUILT_IN_KINDS[kind].canonical(b)
    words = [_WORD.findall(canonical.words(value).replace("(0)", "")) for value in (a, b)]
    if kind == "person" and sorted(words[0]) == sorted(words[1]):
        return True
    shorter, longer = sorted((_PADDING.sub("", "".join(each)) for each in words), key=len)
    return shorter in longer

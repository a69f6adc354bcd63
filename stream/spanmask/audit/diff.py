"""Aligns two runs, and lists their differences in the order that they came about."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from spanmask.audit.noise import is_metering, is_noise
from spanmask.audit.runs import RESOURCE, Node, Run, is_input
from spanmask.audit.trees import Trail, Tree

# Looking for inserted spans takes quadratic time, so siblings past this many are paired by order alone.
_MAX_SIBLINGS_SEARCHED = 300

Pair = tuple[Node | None, Node | None]


class Difference(NamedTuple):
    """With an empty trail, one run has a span that the other lacks."""

    nodes: Pair
    trail: Trail = ()
    good: Tree | None = None
    bad: Tree | None = None

    @property
    def node(self) -> Node:
        node = self.nodes[1] or self.nodes[0]
        assert node is not None
        return node


def aligned(good: Run, bad: Run) -> Iterator[tuple[Pair, bool]]:
    """Each pair as it begins (False) and, after its children, as it ends (True). A lone span only begins."""
    waiting = [(pair, False) for pair in reversed(_paired(good.roots, bad.roots))]
    while waiting:
        pair, has_ended = waiting.pop()
        yield pair, has_ended
        if pair[0] and pair[1] and not has_ended:
            waiting.append((pair, True))
            waiting += [(inner, False) for inner in reversed(_paired(pair[0].children, pair[1].children))]


def _paired(good: list[Node], bad: list[Node]) -> list[Pair]:
    names = [node.name for node in good], [node.name for node in bad]
    alike = next((index for index, (a, b) in enumerate(zip(*names, strict=False)) if a != b), None)
    if alike is None or max(len(good), len(bad)) - alike > _MAX_SIBLINGS_SEARCHED:
        return list(zip_longest(good, bad))
    pairs: list[Pair] = list(zip(good[:alike], bad[:alike], strict=True))
    matcher = SequenceMatcher(None, names[0][alike:], names[1][alike:], autojunk=False)
    for _, good_start, good_end, bad_start, bad_end in matcher.get_opcodes():
        pairs += zip_longest(good[alike:][good_start:good_end], bad[alike:][bad_start:bad_end])
    return pairs


def differences(good: Run, bad: Run, with_noise: bool = False) -> list[Difference]:
    """A span's inputs come before its children, and its outputs after them, so the first is the cause."""
    found = []
    in_resource: set[Trail] = set()  # every trace repeats it
    for pair, has_ended in aligned(good, bad):
        left, right = pair
        if not left or not right:
            found.append(Difference(pair))
            continue
        for key in left.fields | right.fields:
            if is_input(key) == has_ended:
                continue
            for trail, a, b in _unequal((key,), left.fields.get(key), right.fields.get(key)):
                if trail not in in_resource and (with_noise or not is_noise(trail, a, b)):
                    found.append(Difference(pair, trail, a, b))
                    in_resource.update([trail] * (key == RESOURCE))
    return sorted(found, key=lambda difference: is_metering(difference.trail))


def _unequal(
    trail: Trail, good: Tree | None, bad: Tree | None
) -> Iterator[tuple[Trail, Tree | None, Tree | None]]:
    if good == bad:
        return
    if good and bad and isinstance(good, dict) and isinstance(bad, dict):
        for step in good | bad:
            yield from _unequal((*trail, step), good.get(step), bad.get(step))
    else:
        yield trail, good, bad

"""What was found and where, and which of two overlapping findings wins."""

import re
from bisect import bisect_right, insort
from collections.abc import Iterable
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

from spanmask.nesting.codecs import Wrap
from spanmask.pseudonyms.kinds import Kind

Path = tuple[str | None, ...]


class Rank(IntEnum):
    """Most certain first."""

    PLACEHOLDER = 0
    SHAPE = 1  # names its own kind, like an e-mail address
    FIELD = 2
    CONTEXT = 3  # takes its kind from the words before it
    KNOWN = 4
    KNOWN_TURNED = 5  # the last name first
    RECOGNISED = 6
    KNOWN_PART = 7


class Value:
    """A personal value, and why we think so."""

    __slots__ = ("is_certain", "kind", "label", "message", "rank", "rule", "source", "text")

    def __init__(
        self, kind: Kind, text: str, source: str, rule: str, rank: Rank, certain: bool = True
    ) -> None:
        self.kind = kind
        self.text = text
        self.source = source  # field, pattern, known, recogniser, placeholder or limit
        self.rule = rule
        self.rank = rank
        self.is_certain = certain  # enough to be looked for elsewhere
        self.label = kind.name, source
        # Canonical forms are not for tokens: a phone's would keep only the token's digits.
        self.message = f"{kind.name}:{text}" if rank is Rank.PLACEHOLDER else kind.message(text)


class _Dropped(str):
    """Nothing, in the place of a member that the policy drops."""


DROPPED = _Dropped()


class Finding(NamedTuple):
    start: int
    end: int
    value: Value | str  # a string is put in as it is
    wraps: tuple[Wrap, ...] = ()  # innermost first
    path: Path = ()


_by_start = attrgetter("start")
_core = re.compile(r"(?s)[^\W_](?:.*[^\W_])?").search


def _precedence(finding: Finding) -> tuple[int, int]:
    value = finding.value
    return -1 if isinstance(value, str) else value.rank, finding.start - finding.end


def resolve(text: str, findings: Iterable[Finding]) -> list[Finding]:
    """In order and without overlaps. Any word that a loser covers alone is still masked."""
    ordered = sorted(findings, key=_by_start)
    resolved: list[Finding] = []
    first = reach = 0
    for index, finding in enumerate(ordered):
        if finding.start >= reach:
            resolved += ordered[first:index] if index - first < 2 else _contest(text, ordered[first:index])
            first = index
        reach = max(reach, finding.end)
    return resolved + (ordered[first:] if len(ordered) - first < 2 else _contest(text, ordered[first:]))


def _contest(text: str, overlapping: list[Finding]) -> list[Finding]:
    won: list[Finding] = []
    for finding in sorted(overlapping, key=_precedence):
        index = max(0, bisect_right(won, finding.start, key=_by_start) - 1)
        gaps, at = [], finding.start
        while index < len(won) and won[index].start < finding.end:
            if won[index].end > at:
                gaps.append((at, won[index].start))
                at = won[index].end
            index += 1
        if not gaps:
            insort(won, finding, key=_by_start)
        elif isinstance(value := finding.value, Value):
            for start, end in (*gaps, (at, finding.end)):
                rest = _core(text, start, end) if start < end else None
                # A phone pattern takes in the short numbers around a phone that a surer one has found.
                if rest and not (value.kind.name == "phone" and len(rest[0]) < 5):
                    part = Value(value.kind, rest[0], value.source, value.rule, value.rank, certain=False)
                    insort(
                        won, finding._replace(start=rest.start(), end=rest.end(), value=part), key=_by_start
                    )
    return won

"""Runs the patterns of a policy over one text."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import re2

from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.patterns import PATTERNS, Pattern
from spanmask.nesting.folding import fold, folded_regex, folded_set
from spanmask.policy.model import QUIET_RE2
from spanmask.pseudonyms.kinds import Kind

_is_uuid_or_time = re.compile(
    rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|20\d\d-\d\d-\d\dT[\d:.]{5,18}(?:Z|[+-]\d\d:?\d\d)?"
).fullmatch


class Scanner:
    def __init__(self, kinds: Mapping[str, Kind], leave: Sequence[str]) -> None:
        placeholders = (
            Pattern(
                "placeholder", kind.name, kind.placeholder_pattern.replace(r"\b", ""), rank=Rank.PLACEHOLDER
            )
            for kind in kinds.values()
        )
        self._kinds = kinds
        self._patterns = [(pattern, folded_regex(pattern.regex)) for pattern in (*placeholders, *PATTERNS)]
        self._occurring = folded_set(pattern.sign or pattern.regex for pattern, _ in self._patterns).Match
        # Users write their patterns for the text as it is, so these do not run on the folded view.
        self._own = [(kind, re2.compile(kind.pattern, QUIET_RE2)) for kind in kinds.values() if kind.pattern]
        self._own_occurring = _search_set([kind.pattern for kind, _ in self._own]).Match
        longest_first = sorted(leave, key=len, reverse=True)
        self._leave = re2.compile("(?i)" + "|".join(map(re2.escape, longest_first))) if leave else None

    def shape_of(self, text: str, expected: str) -> Value | None:
        """The value, if all of the text has a shape that names a kind other than the expected one."""
        if not (findings := self.scan(text, fold(text), _doubtful_and(expected), Rank.SHAPE)):
            return None
        shapes = [
            finding.value
            for finding in findings
            if finding.end - finding.start == len(text) and isinstance(finding.value, Value)
        ]
        return min(shapes, key=attrgetter("rank")) if shapes else None

    def scan(
        self, text: str, folded: bytes, never: frozenset[str], last: Rank = Rank.RECOGNISED
    ) -> list[Finding]:
        """All matches, which may overlap."""
        findings: list[Finding] = []
        occurring = None if _is_uuid_or_time(folded) else self._occurring(folded)
        for index in sorted(occurring) if occurring else ():
            pattern, regex = self._patterns[index]
            is_exempt = pattern.kind in never and pattern.rank is not Rank.PLACEHOLDER
            if is_exempt or pattern.rank > last or pattern.shortest > len(text):
                continue
            findings += self._matches(pattern, regex, text, folded)
        return list(self._own_kinds(text, never)) + findings if self._own else findings

    def _matches(self, pattern: Pattern, regex: Any, text: str, folded: bytes) -> Iterator[Finding]:
        source = "placeholder" if pattern.rank is Rank.PLACEHOLDER else "pattern"
        is_certain = Rank.PLACEHOLDER < pattern.rank < Rank.RECOGNISED
        at, group = 0, regex.groups
        while at < len(text) and (match := regex.search(folded, at)):
            (first, at), (start, end) = match.span(), match.span(group)
            # What a validator refuses or leaves over may hold the next value.
            if (valid_end := pattern.validator(text, start, end) if pattern.validator else end) is None:
                at = text.find(" ", start, end) + 1 or end if pattern.in_groups else end
                continue
            value = Value(
                self._kinds[pattern.kind],
                text[start:valid_end],
                source,
                pattern.name,
                pattern.rank,
                is_certain,
            )
            if source == "pattern":
                at = valid_end
                yield Finding(start, valid_end, value)
            elif not _runs_on(text, first - 1) and not _runs_on(text, at - 1):
                yield Finding(first, at, value)

    def _own_kinds(self, text: str, never: frozenset[str]) -> Iterator[Finding]:
        encodable = _without_surrogates(text)
        for index in self._own_occurring(encodable) or ():
            kind, regex = self._own[index]
            for match in regex.finditer(encodable):
                start, end = match.span(regex.groupindex.get("value", 0))
                if start < end and kind.name not in never:
                    yield Finding(start, end, Value(kind, text[start:end], "pattern", kind.name, Rank.SHAPE))

    def without_left_alone(self, text: str, findings: list[Finding]) -> list[Finding]:
        if self._leave is None or not findings:
            return findings
        left = bytearray(len(text))
        for match in self._leave.finditer(_without_surrogates(text)):
            left[match.start() : match.end()] = b"\1" * len(match[0])
        return [finding for finding in findings if left.find(0, finding.start, finding.end) >= 0]


@functools.cache
def _doubtful_and(kind: str) -> frozenset[str]:
    # Any long number passes a checksum now and then, so against a field's name these prove nothing.
    return frozenset({"card", "national_id", kind})


def _runs_on(text: str, at: int) -> bool:
    """Whether one word goes on from this character to the next."""
    pair = text[at : at + 2] if at >= 0 else ""
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _without_surrogates(text: str) -> str:
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _search_set(patterns: list[str | None]) -> Any:
    together = re2.Set.SearchSet(QUIET_RE2)
    for pattern in patterns:
        together.Add(pattern)
    together.Compile()
    return together

"""Selectors: dotted paths that name attributes and reach into what they hold."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

SPAN_ITSELF = "$"
_INDEX = re.compile(r"\[(?:\*|\d*)\]")


@dataclass(slots=True, eq=False)
class Step:
    """A node in the tree of all selectors. Those that start alike share their first steps."""

    by_name: dict[str, "Step"] = field(default_factory=dict)
    by_glob: dict[str, "Step"] = field(default_factory=dict)
    any_depth: "Step | None" = None
    repeats: bool = False
    layer: int = 0  # the built-in rules are 0, and each policy laid over them is one more
    # Of the selector that ends here: its rank (the highest wins), its text and its treatment.
    outcome: tuple[tuple[int, int], str, str] | None = None

    def add(self, selector: str, treatment: str, label: str | None = None) -> None:
        segments = split(selector)
        steps = [self]
        for segment in segments:
            steps = [step._child(option) for step in steps for option in segment.split("|")]
        literal = sum("*" not in segment for segment in segments)
        for step in steps:
            if step.outcome is None or step.outcome[0] <= (self.layer, literal):
                step.outcome = (self.layer, literal), label or selector, treatment

    def _child(self, segment: str) -> "Step":
        if segment == "**":
            self.any_depth = self.any_depth or Step(repeats=True, layer=self.layer)
            return self.any_depth
        return (self.by_glob if "*" in segment else self.by_name).setdefault(segment, Step(layer=self.layer))

    @property
    def leads_on(self) -> bool:
        return bool(self.by_name or self.by_glob)


def split(selector: str) -> list[str]:
    """Raises ValueError with the cause. Array indexes need no mention, so they are left out."""
    segments = _INDEX.sub("", selector.strip().lower()).split(".")
    if not all(option for segment in segments for option in segment.split("|")):
        raise ValueError("the path has an empty step")
    if any("**" in segment and segment != "**" for segment in segments):
        raise ValueError("** must be a whole step, as in a.**.b")
    if any("[" in segment for segment in segments):
        raise ValueError("square brackets may only hold an array index or *")
    return [segment for segment in segments if not segment.isdecimal()] or segments


def reachable(steps: Iterable[Step]) -> frozenset[Step]:
    """These steps and, as ** also matches nothing, those just past one."""
    found = set()
    for first in steps:
        step: Step | None = first
        while step:
            found.add(step)
            step = step.any_depth
    return frozenset(found)


def advance(steps: frozenset[Step], segment: str | None) -> frozenset[Step]:
    """The steps after one key. An index, or None, may be matched by * and may go unmentioned."""
    is_index = segment is None or segment.isdecimal()
    name = "0" if segment is None else segment.lower()
    following = [step for step in steps if step.repeats or is_index]
    for step in steps:
        if name in step.by_name:
            following.append(step.by_name[name])
        following += (child for glob, child in step.by_glob.items() if fnmatch.fnmatchcase(name, glob))
    return reachable(following)

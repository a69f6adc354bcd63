"""What a walk leaves: the members in which something is, or may yet be, found."""

from operator import itemgetter
from typing import Any

from spanmask.detect.findings import DROPPED, Finding, Path
from spanmask.detect.readings import Part, Reading
from spanmask.formats.document import Member
from spanmask.nesting.literals import CLASS_KEY
from spanmask.nesting.positions import Position

_MAX_HARMLESS = 16
_by_start = itemgetter(1)

# Stands in a slot for a member that is to be removed.
DROP = Reading("", [Finding(0, 0, DROPPED)])
# A reading, the handle and path of its member, and, for a key or a drop, all members of that object.
Slot = tuple[Reading, Any, Path, list[Member] | None]


def note_harmless(harmless: set[str], value: str) -> None:
    """Remember a value in which nothing can ever be found, such as a message's role."""
    if len(harmless) < _MAX_HARMLESS and len(value) < 40:
        harmless.add(value)


def container(text: str, slots: list[Slot]) -> Reading:
    """The reading of the text that these slots were found in."""
    parts: list[Part] = []
    dropped = []
    for reading, position, path, members in slots:
        if members is None:
            parts.append((reading, position.start, position.end, position.codec, path, 0))
        elif reading is DROP:
            dropped.append((position, path, members))
        else:
            key = position.key
            parts.append((reading, key.start, key.end, key.codec, path, id(members)))
    parts.sort(key=_by_start)
    return Reading(text, _removals(dropped) if dropped else [], parts)


def _removals(dropped: list[tuple[Position, Path, list[Member]]]) -> list[Finding]:
    """Each member goes with one separator, so that what is left still parses."""
    paths = {position: path for position, path, _ in dropped}
    removals = []
    for members in {id(members): members for _, _, members in dropped}.values():
        positions = [position for key, _, position in members if key != CLASS_KEY]
        after_a_kept_one = False
        for index, position in enumerate(positions):
            if position not in paths:
                after_a_kept_one = True
                continue
            start = positions[index - 1].outer_end if after_a_kept_one else position.outer_start
            is_leading = not after_a_kept_one and index + 1 < len(positions)
            end = positions[index + 1].outer_start if is_leading else position.outer_end
            removals.append(Finding(start, end, DROPPED, (), paths[position]))
    return sorted(removals, key=lambda removal: removal.start)

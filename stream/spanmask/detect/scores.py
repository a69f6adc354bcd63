"""How far the recogniser's scores are believed."""

import calendar
from collections.abc import Iterator, Mapping

from spanmask.detect.entities import Entity
from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.words import ORDINARY
from spanmask.pseudonyms.kinds import Kind

# Above this a name or address is looked for in the rest of its conversation.
CONFIDENT = 0.9
# Below this an everyday word on its own needs a capital that nothing else explains.
DOUBTFUL = 0.3

_NEAR = 24
_CALENDAR = frozenset([*calendar.month_name, *calendar.day_name])


def findings_among(entities: list[Entity], text: str, kinds: Mapping[str, Kind]) -> Iterator[Finding]:
    for index, (start, end, kind, score) in enumerate(entities):
        written = text[start:end]
        neighbours = entities[max(0, index - 1) : index] + entities[index + 1 : index + 2]
        is_alone = not any(
            s - _NEAR < end and start < e + _NEAR and p >= DOUBTFUL for s, e, _, p in neighbours
        )
        if score >= DOUBTFUL or not is_alone or not _is_everyday(written, text[max(0, start - 4) : start]):
            # A number on its own is as often a code as a postcode.
            is_certain = score >= CONFIDENT and not (is_alone and written.isdigit())
            value = Value(kinds[kind], written, "recogniser", kind, Rank.RECOGNISED, is_certain)
            yield Finding(start, end, value)


def _is_everyday(word: str, before: str) -> bool:
    opens_sentence = before.rstrip(" ")[-1:] in ".!?\n" and not before.endswith(
        ("Mr. ", "rs. ", "Ms. ", "Dr. ")
    )
    return word in ORDINARY or word in _CALENDAR or (opens_sentence and word.lower() in ORDINARY)

"""Training text: pieces of text, each with a label that says which tags are right for it."""

from enum import Enum, auto
from typing import TypeAlias

import numpy as np

from spanmask.detect.recogniser.tags import PARTS, TAGS


class Label(Enum):
    PLAIN = auto()
    PERSON = auto()
    STREET = auto()
    POSTCODE = auto()
    TOWN = auto()
    REGION = auto()
    # The rest are for sources that say less than we need, or less surely.
    ADDRESS = auto()  # one or more parts of an address
    PLACE = auto()  # a place that locates nobody
    MAYBE_HOME = auto()  # a place that may locate somebody
    THING = auto()  # an organisation, product or title, which may be named after a person
    LIKELY_PERSON = auto()
    UNKNOWN = auto()


Piece: TypeAlias = tuple[str, Label]
Example: TypeAlias = list[Piece]

_WEIGHTS = {Label.THING: 0.4, Label.PLACE: 0.6, Label.LIKELY_PERSON: 0.4, Label.UNKNOWN: 0.0}


def _right_tags(label: Label, first: bool) -> set[str]:
    part = label.name.lower()
    address = {f"{edge}-{part}" for part in PARTS[1:] for edge in "BI"}
    if part in PARTS:
        return {f"{'B' if first else 'I'}-{part}"}
    return {
        Label.ADDRESS: {tag for tag in address if tag[0] == "B" or not first},
        Label.MAYBE_HOME: {"O", *address},
        Label.LIKELY_PERSON: _right_tags(Label.PERSON, first),
        Label.UNKNOWN: set(TAGS),
    }.get(label, {"O"})


# By a label's value less one, and for RIGHT_TAGS by whether the token is its piece's first.
RIGHT_TAGS = np.array(
    [[[tag in _right_tags(label, first) for tag in TAGS] for first in (False, True)] for label in Label]
)
WEIGHTS = np.array([_WEIGHTS.get(label, 1.0) for label in Label], np.float32)


def text_of(example: Example) -> str:
    return "".join(text for text, _ in example)

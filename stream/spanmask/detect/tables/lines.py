"""What all tables in text share."""

import re
from collections.abc import Callable
from typing import TypeAlias

from spanmask.policy.places import Guess

Named: TypeAlias = Callable[[str], tuple[Guess, ...]]
# What its name suggests, and its start and end.
Cell: TypeAlias = tuple[tuple[Guess, ...], int, int]

IN_HEADING = r"[^,|\t;\r\n{}=<>\\]"  # a delimiter ends one, and the rest are signs of code
RULE = r"[-+=|: \u2500-\u257f]{3,}+"
LINE = re.compile(r"[^\r\n]++")

_RULES = re.compile(rf"(?:{RULE}\r*+\n)*+")


def past_rules(text: str, at: int) -> int:
    rules = _RULES.match(text, at)
    return rules.end() if rules else at

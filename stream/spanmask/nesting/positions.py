"""Where a member of opened text sits: the handle of every member that this package reads."""

import re
from dataclasses import dataclass

from spanmask.formats.document import Member
from spanmask.nesting.codecs import QUOTED, URL_FORM, URL_PATH, VERBATIM, Codec

# The key of a member that is a stretch of its parent and no step into it.
SAME_PLACE = ""


class TooDeepError(Exception):
    """Text nests past the limit."""


@dataclass(slots=True, eq=False)
class Position:
    start: int
    end: int
    codec: Codec = VERBATIM
    match: re.Match[str] | None = None  # of the whole member, whose key is the group `key`
    # With key and quotes, but without separators: what goes when the member is dropped.
    outer_start: int = 0
    outer_end: int = 0
    cut: bool = False  # a string that a length limit ended

    @property
    def key(self) -> "Position | None":
        """Worked out on demand, as few keys hold anything."""
        if not (self.match and (key := self.match["key"])):
            return None
        start, end = self.match.span("key")
        if self.codec in (URL_FORM, URL_PATH):
            return Position(start, end, URL_FORM)
        return Position(start + 1, end - 1, QUOTED[key[0]]) if key[0] in QUOTED else Position(start, end)


def stretch(text: str, start: int, end: int, codec: Codec = VERBATIM, key: str = SAME_PLACE) -> Member:
    return key, codec.decode(text[start:end]), Position(start, end, codec, None, start, end)

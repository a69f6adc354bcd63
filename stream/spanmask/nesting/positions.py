"""Where a member of opened text sits: the handle of every member that this package reads."""

from dataclasses import dataclass

from spanmask.formats.document import Member
from spanmask.nesting.codecs import VERBATIM, Codec

# The key of a member that is a stretch of its parent and no step into it.
SAME_PLACE = ""


class TooDeepError(Exception):
    """Text nests past the limit."""


@dataclass(slots=True, eq=False)
class Position:
    start: int
    end: int
    codec: Codec = VERBATIM
    key: "Position | None" = None
    # With key and quotes, but without separators: what goes when the member is dropped.
    outer_start: int = 0
    outer_end: int = 0
    cut: bool = False  # a string that a length limit ended


def stretch(text: str, start: int, end: int, codec: Codec = VERBATIM, key: str = SAME_PLACE) -> Member:
    return key, codec.decode(text[start:end]), Position(start, end, codec, None, start, end)

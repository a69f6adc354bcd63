"""An agent sends its history again on each call, with a message or two added. Only those need reading."""

import re
from collections.abc import Callable

from spanmask.cache import Cache
from spanmask.detect.readings import Reading
from spanmask.nesting.codecs import VERBATIM

# Of longer ones only the latest is kept, or each conversation would fill the cache with its own past.
LONG_HISTORY = 2000

_MAX_ADDED = 6
_ENDING = 256
_opening = re.compile(r'\[(\{"[^"\\]{1,40}")').match


class Histories:
    """Readings of JSON arrays of objects, by their place and by where and how the last object ends."""

    def __init__(self, read: Callable[[str, int, int], Reading], max_bytes: int) -> None:
        self._read = read
        self._readings: Cache[tuple[int, int, str], Reading] = Cache(max_bytes)

    def remember(self, reading: Reading, place: int) -> None:
        text = reading.text
        # It keeps alive the readings of all its messages, which the reader's cache may have let go.
        self._readings.put(_key(text, len(text) - 1, place), reading, 1000 + 4 * len(text))

    def reading(self, text: str, place: int, depth: int) -> Reading | None:
        """None unless the text is an array that was read before, or goes on from one."""
        if not (opening := _opening(text)) or text[-1] != "]":
            return None
        if (same := self._readings.get(_key(text, len(text) - 1, place))) and same.text == text:
            return same
        added = len(text)
        for _ in range(_MAX_ADDED):
            if (added := text.rfind(opening[1], 2, added)) < 0:
                return None
            end = added - 1 - (text[added - 1] == " ")
            earlier = self._readings.get(key := _key(text, end, place))
            if earlier and text[end] == "," and text.startswith(earlier.text[:-1]):
                break
        else:
            return None
        rest = self._read("[" + text[added:], place, depth + 1)
        if not rest.is_history:
            return None
        if end >= LONG_HISTORY:
            self._readings.discard(key)
        reading = Reading(text, [], [*earlier.parts, (rest, added - 1, len(text), VERBATIM, (), 0)])
        reading.is_history, reading.has_chunks = True, earlier.has_chunks or rest.has_chunks
        return reading


def _key(text: str, end: int, place: int) -> tuple[int, int, str]:
    return place, end, text[max(0, end - _ENDING) : end]

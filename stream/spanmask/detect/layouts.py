"""JSON texts that differ only in their strings and numbers are walked once, as a skeleton."""

from typing import Any

from spanmask.cache import Cache
from spanmask.detect.readings import Part, Reading
from spanmask.detect.siblings import values_matter
from spanmask.detect.slots import DROP, container, note_harmless
from spanmask.detect.walker import ReadValue, Walker
from spanmask.nesting.skeletons import open_skeleton, scalar_at, take_apart

# In the place of a layout. Making one costs more than a walk, and most skeletons never come again.
_MET_ONCE, _IRREGULAR = Reading("", []), Reading("", [])


class _Hole(Reading):
    """Stands for a string or number in the reading of a skeleton."""

    __slots__ = ("depth", "harmless", "place")

    def __init__(self, place: int, depth: int) -> None:
        super().__init__("", [])
        self.place, self.depth = place, depth
        self.harmless: set[str] = set()


class Layouts:
    def __init__(self, walker: Walker, read: ReadValue, max_bytes: int) -> None:
        self._walker, self._read = walker, read
        self._layouts: Cache[tuple[int, str], Reading] = Cache(max_bytes)

    def reading(self, text: str, place: int, depth: int) -> Reading | None:
        """What a walk over the text would give. None unless it is plain JSON that keeps all its members."""
        if not (apart := take_apart(text)):
            return None
        skeleton, scalars = apart
        if not (layout := self._layouts.get((place, skeleton))):
            self._layouts.put((place, skeleton), _MET_ONCE, 400 + len(skeleton))
            return None
        if layout is _MET_ONCE:
            layout = self._layout(skeleton, place, len(scalars))
            self._layouts.put((place, skeleton), layout, 400 + len(skeleton) + 1200 * len(layout.parts))
        if layout is _IRREGULAR:
            return None
        self._walker.chunks_met += layout.has_chunks
        return self._filled(layout, text, scalars, depth)

    def _layout(self, skeleton: str, place: int, scalars: int) -> Reading:
        walker, members = self._walker, open_skeleton(skeleton)
        if not members or values_matter(members, walker.places):
            return _IRREGULAR
        chunks_before = walker.chunks_met
        slots = walker.slots(members, place, 1, self._hole)
        readings = [slot[0] for slot in slots]
        if DROP in readings or sum(type(reading) is _Hole for reading in readings) != scalars:
            return _IRREGULAR
        layout = container(skeleton, slots)
        layout.has_chunks = walker.chunks_met > chunks_before
        return layout

    def _hole(self, value: Any, place: int, depth: int) -> Reading | None:
        return _Hole(place, depth) if type(value) is int else self._read(value, place, depth)

    def _filled(self, layout: Reading, text: str, scalars: list[str], depth: int) -> Reading | None:
        parts: list[Part] = []
        read, filled, grown = self._read, 0, 0
        for hole, start, end, codec, path, keys_of in layout.parts:
            start += grown
            if type(hole) is not _Hole:
                parts.append((hole, start, end + grown, codec, path, keys_of))
                continue
            written = scalars[filled]
            filled += 1
            grown += len(written) - 1
            if written in hole.harmless:
                continue
            value, start, end, codec = scalar_at(text, start, end + grown)
            reading = read(value, hole.place, depth + hole.depth)
            if reading is DROP:
                return None
            if reading:
                parts.append((reading, start, end, codec, path, 0))
            elif "\\" not in written:
                note_harmless(hole.harmless, written)
        return Reading(text, [], parts)

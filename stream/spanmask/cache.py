"""A cache bounded by weight, at the speed of a dictionary."""

from typing import Generic, TypeVar

Key = TypeVar("Key")
Entry = TypeVar("Entry")


class Cache(Generic[Key, Entry]):
    """Two generations: when the young one is full the old one goes, but for what was used meanwhile."""

    def __init__(self, max_weight: int) -> None:
        self._generation_weight = max_weight // 2
        self._young: dict[Key, tuple[Entry, int]] = {}
        self._old: dict[Key, tuple[Entry, int]] = {}
        self._weight = 0

    def get(self, key: Key) -> Entry | None:
        if found := self._young.get(key):
            return found[0]
        if found := self._old.pop(key, None):
            return self.put(key, *found)
        return None

    def discard(self, key: Key) -> None:
        if found := self._young.pop(key, None):
            self._weight -= found[1]

    def put(self, key: Key, entry: Entry, weight: int) -> Entry:
        self._weight += weight
        if self._weight > self._generation_weight:
            self._young, self._old, self._weight = {}, self._young, weight
        self._young[key] = entry, weight
        return entry

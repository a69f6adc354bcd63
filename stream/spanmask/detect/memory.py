"""Known values by conversation: bounded, expiring, and in this process's memory only."""

import time
from collections import OrderedDict
from collections.abc import Callable

from spanmask.detect.known import Known

IDLE_SECONDS = 30 * 60
MAX_AGE_SECONDS = 12 * 3600
MAX_ENTRIES = 100_000

Name = tuple[str, str]  # a tenant, and a trace, session or conversation id


class Conversation(Known):
    __slots__ = ("names", "started", "used", "weight")

    def __init__(self, now: float) -> None:
        super().__init__()
        self.names: list[Name] = []
        self.started = self.used = now
        self.weight = 0


class Memory:
    def __init__(self, max_entries: int = MAX_ENTRIES, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_entries, self._clock = max_entries, clock
        self._by_name: dict[Name, Conversation] = {}
        self._least_recent_first: OrderedDict[Conversation, None] = OrderedDict()
        self._in_use: set[Conversation] = set()
        self._weight = 0

    def join(self, names: list[Name]) -> None:
        """Make one conversation of all that go by these names."""
        now = self._clock()
        for name in names:
            if (old := self._by_name.get(name)) and old not in self._in_use and self._has_expired(old, now):
                self._forget(old)
        found = {self._by_name[name] for name in names if name in self._by_name}
        kept = max(found, key=lambda c: len(c.lessons) + len(c.names)) if found else Conversation(now)
        for other in found - {kept}:
            kept.learn(other.lessons)
            self._forget(other)
            names = names + other.names
        for name in names:
            if name not in self._by_name:
                self._by_name[name] = kept
                kept.names.append(name)
        kept.used = now
        self._in_use.add(kept)
        self._least_recent_first[kept] = None
        self._least_recent_first.move_to_end(kept)

    def __getitem__(self, name: Name) -> Known:
        return self._by_name[name]

    def trim(self) -> int:
        """Call when the records in hand are done. Returns how many conversations went before their time."""
        while self._in_use:
            conversation = self._in_use.pop()
            weight = 3 + len(conversation.names) + len(conversation.spellings) + len(conversation.numbers)
            self._weight += weight - conversation.weight
            conversation.weight = weight
        now, early = self._clock(), 0
        while self._least_recent_first:
            oldest = next(iter(self._least_recent_first))
            if not self._has_expired(oldest, now):
                if self._weight <= self._max_entries:
                    break
                early += bool(oldest.lessons)
            self._forget(oldest)
        return early

    @staticmethod
    def _has_expired(conversation: Conversation, now: float) -> bool:
        return now - conversation.used > IDLE_SECONDS or now - conversation.started > MAX_AGE_SECONDS

    def _forget(self, conversation: Conversation) -> None:
        for name in conversation.names:
            del self._by_name[name]
        del self._least_recent_first[conversation]
        self._in_use.discard(conversation)
        self._weight -= conversation.weight

"""Rotation: which key masks a span, and which key a stored stamp names."""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from spanmask.errors import ConfigError, KeyUnavailableError, SpanmaskError
from spanmask.pseudonyms.keys import Key

EARLIEST_SECONDS = 1_262_304_000  # 2010: an earlier time comes from an unset clock or a wrong unit
CLOCK_SKEW_SECONDS = 86_400
RETRY_SECONDS = 2.0
MAX_HELD_KEYS = 4096
MAX_SEARCHED_PERIODS = 4000


@dataclass(frozen=True, slots=True)
class Master:
    derive: Callable[[int], Key]  # the working key of a period, by its number; 0 if there are no periods
    since: float | None = None
    period: int | None = None
    is_revoked: bool = False

    def number(self, seconds: float) -> int:
        return int(seconds // self.period) if self.period else 0


def moment(span_seconds: float | None, record_seconds: float | None) -> float:
    """The time that picks the key. While the record's time is sound, the clock plays no part."""
    fallback = time.time()
    if record_seconds and EARLIEST_SECONDS <= record_seconds <= fallback + CLOCK_SKEW_SECONDS:
        fallback = record_seconds
    if span_seconds and EARLIEST_SECONDS <= span_seconds <= fallback + CLOCK_SKEW_SECONDS:
        return span_seconds
    return fallback


class Keyring:
    """Master keys, oldest first, and the working keys derived so far. Threads may share it."""

    def __init__(self, masters: Sequence[Master], revoked_ids: Collection[str] = ()) -> None:
        self._masters, self._revoked_ids = masters, frozenset(revoked_ids)
        self._starts = [master.since or 0 for master in masters[1:]]
        self._held: dict[tuple[int, int], Key] = {}
        self._trusted: set[str] = set()
        self._failures: dict[int, tuple[float, str]] = {}  # by master: when to ask again, and the cause
        self._deriving = threading.Lock()

    def key_at(self, span_seconds: float | None, record_seconds: float | None) -> Key:
        return self._choose(moment(span_seconds, record_seconds))[0]

    def key_when(self, seconds: float) -> Key:
        """The key for a time that is taken on trust."""
        return self._choose(seconds)[0]

    def knows(self, key_id: str) -> bool:
        return key_id in self._trusted

    def describe(self) -> tuple[str, float | None]:
        key, master = self._choose(now := time.time())
        since = max(master.since or 0, master.number(now) * (master.period or 0))
        return key.id, min(since, now) or None

    def _choose(self, seconds: float) -> tuple[Key, Master]:
        """A revoked key hands its time to the next period's key, or else to the next master."""
        for index in range(bisect_right(self._starts, seconds), len(self._masters)):
            if (master := self._masters[index]).is_revoked:
                continue
            number = master.number(seconds)
            key = self.working_key(index, number)
            while master.period and key.id in self._revoked_ids:
                key = self.working_key(index, number := number + 1)
            if key.id not in self._revoked_ids:
                return key, master
        raise ConfigError("the newest key is revoked: list a new one after it, under `keyring`")

    def working_key(self, index: int, number: int) -> Key:
        return self._held.get((index, number)) or self._derive(index, number)

    def _derive(self, index: int, number: int) -> Key:
        with self._deriving:
            if key := self._held.get((index, number)):
                return key
            retry_at, cause = self._failures.get(index, (0, ""))
            if time.monotonic() < retry_at:
                raise KeyUnavailableError(cause)
            master = self._masters[index]
            try:
                key = master.derive(number)
            except KeyUnavailableError as error:
                self._failures[index] = time.monotonic() + RETRY_SECONDS, str(error)
                raise
            if len(self._held) >= MAX_HELD_KEYS:
                # The earliest period goes, so that odd start times cannot push out today's key.
                earliest = min(self._held, key=lambda at: at[1] * (self._masters[at[0]].period or 0) or 1e18)
                self._trusted.discard(self._held.pop(earliest).id)
            self._held[index, number] = key
            if not master.is_revoked and key.id not in self._revoked_ids:
                self._trusted.add(key.id)
            return key

    def history(self) -> Iterator[Key]:
        """Keys that may have masked stored spans, revoked ones included, latest periods first.

        For finding, never for masking. A revoked master that is gone is passed over.
        """
        latest = time.time() + 2 * CLOCK_SKEW_SECONDS
        for age in range(MAX_SEARCHED_PERIODS):
            for index, master in reversed(list(enumerate(self._masters))):
                end = min(self._starts[index], latest) if index < len(self._starts) else latest
                number = master.number(end) + len(self._revoked_ids) * bool(master.period) - age
                if number >= master.number(EARLIEST_SECONDS):
                    try:
                        yield self.working_key(index, number)
                    except SpanmaskError:
                        if not master.is_revoked:
                            raise

    def at_hand(self) -> list[Key]:
        """The current key, and those held that have no period."""
        return [self.key_when(time.time()), *(key for (_, number), key in self._held.items() if not number)]

"""Chunks of records, and how far each partition has got."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from spanmask.formats.files import CHUNK_BYTES, CHUNK_RECORDS

RECORD_OVERHEAD = 512  # so that a flood of empty records fills the queue too

Headers: TypeAlias = Sequence[tuple[str, bytes | None]]


class Record(NamedTuple):
    """What the stage reads of a raw record. aiokafka's own records have these attributes too."""

    offset: int
    timestamp: int  # in milliseconds; negative if there is none
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass(slots=True, eq=False)
class Partition:
    """One spell of owning a raw partition. Each offset is the next to pass that point.

    `fetched >= taken >= delivered`, and only `delivered` is ever committed. Each has one writing thread.
    """

    topic: str
    number: int
    opened_at: int = 0
    committed: int | None = None
    end: int = 0
    fetched: int = field(init=False)
    taken: int = field(init=False)
    delivered: int = field(init=False)
    released: bool = False  # its chunks are no longer ours to deliver
    dead_letters_in_a_row: int = 0
    first_dead_letter: int = 0
    # When the first record of each undelivered chunk was produced, and a guess for those not yet fetched.
    _produced: deque[float] = field(default_factory=deque)
    _behind_since: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.fetched = self.taken = self.delivered = self.opened_at

    def cut(self, records: Sequence[Record], position: int) -> Iterator["Chunk"]:
        """Chunks that cover every offset up to `position`, those of markers and removed records included."""
        first = size = 0
        for index, record in enumerate(records):
            weight = len(record.value or b"") + RECORD_OVERHEAD
            if size and (index - first == CHUNK_RECORDS or size + weight > CHUNK_BYTES):
                yield self._chunk(records[first:index], record.offset, size)
                first, size = index, 0
            size += weight
        if position > self.fetched:
            yield self._chunk(records[first:], position, size or RECORD_OVERHEAD)

    def _chunk(self, records: Sequence[Record], end: int, size: int) -> "Chunk":
        chunk = Chunk(self, self.fetched, end, size, records)
        self._produced.append(produced_at(records[0]) if records else time.time())
        self.fetched = end
        return chunk

    def see_end(self, end: int) -> None:
        if end > self.delivered and not self.lag_records:
            self._behind_since = time.time()
        self.end = end

    def settle(self, chunk: "Chunk") -> None:
        self._behind_since = produced_at(chunk.records[-1]) if chunk.records else time.time()
        self.delivered = chunk.end
        self._produced.popleft()

    @property
    def lag_records(self) -> int:
        return max(self.end, self.fetched) - self.delivered

    @property
    def lag_seconds(self) -> float:
        if not self.lag_records:
            return 0.0
        try:
            since = self._produced[0]
        except IndexError:
            since = self._behind_since
        return max(time.time() - since, 0.0)


@dataclass(slots=True, eq=False)
class Chunk:
    partition: Partition
    start: int
    end: int
    size: int
    records: Sequence[Record] = field(repr=False)


def produced_at(record: Record) -> float:
    return record.timestamp / 1000 if record.timestamp > 0 else time.time()

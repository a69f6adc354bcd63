"""What erasure asks of a place where masked spans are kept."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from spanmask.formats.avro_values import Leaf

KEY_ID_PATTERN = "[A-Z2-7]{8}"
# Traces that share a value of one of these attributes are one conversation. The engine goes by looser
# names, but a bare `thread_id` may be the process's thread, and joining by it would delete strangers' spans.
CONVERSATION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "conversation_id",
    "session_id",
    "langfuse.session.id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
    "ai.telemetry.metadata.sessionId",
    "ai.settings.context.sessionId",
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored span or log record."""

    place: str  # for people: a file and line, a table, a position in a topic
    role: str
    trace_id: str
    span_id: str
    conversations: frozenset[tuple[str, str]]  # tenant and id
    handle: Hashable  # by which its store deletes it


class Candidate(NamedTuple):
    entry: Entry
    text: str  # all of it, its resource's included
    stand_ins: Sequence[tuple[Any, Leaf]] = ()  # Avro's values for placeholders that a type cannot hold


def conversations_of(tenant: object, ids: Iterable[object]) -> frozenset[tuple[str, str]]:
    return frozenset((str(tenant or ""), str(id_)) for id_ in ids if id_ not in (None, ""))


class Store(ABC):
    def __init__(self, name: str) -> None:
        self.name = name  # for the receipt
        self.unstamped = 0  # records that `stamps` saw with no key id
        self.gaps: dict[str, str] = {}  # places that could not be searched, and why

    @abstractmethod
    def stamps(self) -> set[str]:
        """The key ids and scopes that the stored spans carry."""

    @abstractmethod
    def search(self, needles: Collection[str]) -> Iterator[Candidate]:
        """Every entry that holds one of the needles, and perhaps others."""

    @abstractmethod
    def delete(self, entries: Sequence[Entry]) -> None:
        """Returns when the entries, which the latest search gave, are gone."""


class Needles:
    """Finds any number of byte strings in one pass."""

    def __init__(self, needles: Iterable[bytes]) -> None:
        self._automaton = BytesAhoCorasick(list(needles))

    def starts(self, data: bytes) -> list[int]:
        return [start for _, start, _ in self._automaton.find_matches_as_indexes(data, overlapping=True)]

    def any_in(self, data: bytes) -> bool:
        return bool(self._automaton.find_matches_as_indexes(data))

"""The one shape that every format is read into."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Scalar: TypeAlias = str | int | float | bytes | None
# A key (None in an array), its value, and a handle by which its document can change either.
Member: TypeAlias = tuple[str | None, "Scalar | list[Member]", Any]

KEY_ID_STAMP = "spanmask.key_id"
POLICY_STAMP = "spanmask.policy"


@dataclass(slots=True, eq=False)
class Item:
    """A span, a log record, or the resource and scope that several of them share.

    `members` holds all that must be examined, as it was read: everything but well-formed ids and times.
    """

    role: Literal["span", "log", "resource"]
    members: list[Member]
    attributes: Mapping[str | None, Any]  # for look-ups by key
    handle: Any
    trace_id: str = ""
    span_id: str = ""
    parent_id: str = ""
    start_nanos: int = 0
    resource: "Item | None" = None
    lessons: Set[Any] = (
        frozenset()
    )  # values that an earlier pass took out, and that are still to be looked for

    def get(self, key: str) -> Any:
        """The attribute's value here or else on the resource; None if neither has it."""
        value = self.attributes.get(key)
        return self.resource.attributes.get(key) if value is None and self.resource else value


class Document(ABC):
    """One decoded record. Changes show in `encode`, not in `items`."""

    items: list[Item]
    timestamp: float | None = None  # of the Kafka record, in seconds

    @abstractmethod
    def write(self, handle: Any, value: str) -> None: ...

    @abstractmethod
    def rename(self, handle: Any, key: str) -> None: ...

    @abstractmethod
    def drop(self, handle: Any) -> None: ...

    @abstractmethod
    def stamp(self, item: Item, stamps: Mapping[str, str]) -> None:
        """Set these attributes on a span or log record."""

    @abstractmethod
    def encode(self, only: Sequence[Item] | None = None) -> bytes:
        """The record, or a record of only these spans or log records with their resources."""


# Raises BadRecordError for bytes that are not in the format.
Decoder: TypeAlias = Callable[[bytes], Document]

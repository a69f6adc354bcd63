"""What the engine asks of a recogniser. Texts go in and offsets come out: it never sees a key."""

from concurrent.futures import Future
from typing import Protocol, TypeAlias

# Start and end in characters, the kind, and a confidence from 0 to 1.
Entity: TypeAlias = tuple[int, int, str, float]
# For each text its entities, or None if it could not be examined and must be replaced whole.
Recognised: TypeAlias = list[list[Entity] | None]


class Recogniser(Protocol):
    def submit(self, texts: list[str]) -> Future[Recognised]: ...

    def close(self) -> None: ...

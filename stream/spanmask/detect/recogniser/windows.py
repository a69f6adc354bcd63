"""Give a finder texts of any number and length in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from spanmask.detect.entities import Entity

WINDOW = 12_000
# Read on both sides of a window, so that an entity on its edge is seen whole and in context.
MARGIN = 500
BATCH = 16_000

# Yields each entity with the number of its text, in order.
BatchFinder: TypeAlias = Callable[[list[str]], Iterable[tuple[int, Entity]]]


class _Window(NamedTuple):
    number: int  # of the text
    offset: int  # of `text` in the whole
    own: int  # where the stretch that this window answers for starts
    text: str


def find_in_windows(find: BatchFinder, texts: list[str]) -> list[list[Entity]]:
    found: list[list[Entity]] = [[] for _ in texts]
    for batch in _batches(texts):
        for index, (start, end, kind, score) in find([window.text for window in batch]):
            number, offset, own, _ = batch[index]
            start, end = start + offset, end + offset
            if end <= own or start >= own + WINDOW:
                continue
            entities = found[number]
            if entities and start < entities[-1][1]:
                # Two windows saw it: keep all that either saw.
                start, earlier_end, kind, score = entities.pop()
                end = max(end, earlier_end)
            entities.append((start, end, kind, score))
    return found


def _batches(texts: list[str]) -> Iterator[list[_Window]]:
    batch: list[_Window] = []
    size = 0
    for number, text in enumerate(texts):
        for own in range(0, len(text), WINDOW):
            offset = own and own - MARGIN
            piece = text[offset : own + WINDOW + MARGIN]
            batch.append(_Window(number, offset, own, piece))
            size += len(piece)
            if size >= BATCH:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch

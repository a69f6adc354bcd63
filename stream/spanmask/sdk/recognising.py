"""The recogniser as the second pass needs it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from contextvars import ContextVar

from spanmask.detect.entities import Entity, Recognised, Recogniser
from spanmask.pseudonyms.kinds import Kind

# What the first pass replaced in the batch that this thread has in hand, by placeholder.
ORIGINALS: ContextVar[Mapping[str, str]] = ContextVar("originals")


class AfterFirstPass:
    """Reads each text with its values put back, as the stage would read it, since context sways the model.

    Texts that it fails on are replaced whole, and their spans still go out.
    """

    def __init__(self, recogniser: Recogniser, kinds: Iterable[Kind]) -> None:
        self._recogniser, self.close = recogniser, recogniser.close
        self._placeholders = re.compile("|".join(kind.placeholder_pattern for kind in kinds))

    def submit(self, texts: list[str]) -> Future[Recognised]:
        originals = ORIGINALS.get({})
        restored = [_Restored(text, self._placeholders, originals) for text in texts]
        try:
            found = self._recogniser.submit([each.text for each in restored]).result()
        except Exception:
            found = [None] * len(texts)
        answer: Future[Recognised] = Future()
        pairs = zip(restored, found, strict=True)
        answer.set_result([entities and list(map(each.as_masked, entities)) for each, entities in pairs])
        return answer


class _Restored:
    def __init__(self, masked: str, placeholders: re.Pattern[str], originals: Mapping[str, str]) -> None:
        # Where the pieces meet, in each of the two texts. Odd pieces are values, and even ones are the same.
        self._masked_edges, self._edges = [0], [0]
        pieces: list[str] = []
        for match in placeholders.finditer(masked) if originals else ():
            if original := originals.get(match[0]):
                pieces += masked[self._masked_edges[-1] : match.start()], original
                start = self._edges[-1] + len(pieces[-2])
                self._edges += start, start + len(original)
                self._masked_edges += match.span()
        self.text = "".join([*pieces, masked[self._masked_edges[-1] :]])

    def as_masked(self, entity: Entity) -> Entity:
        """An entity that starts or ends inside a value takes in all of its placeholder."""
        start, end, kind, score = entity
        first, last = bisect_right(self._edges, start) - 1, bisect_left(self._edges, end) - 1
        start = self._masked_edges[first] + (0 if first % 2 else start - self._edges[first])
        end = self._masked_edges[last + 1] if last % 2 else self._masked_edges[last] + end - self._edges[last]
        return start, end, kind, score

"""The network's tags, and how their probabilities become entities."""

from collections.abc import Iterator

import numpy as np

from spanmask.detect.entities import Entity
from spanmask.detect.recogniser.lexicon import Floats
from spanmask.detect.recogniser.tokens import Indices, Tokens

# Each part of an address is an entity of its own, to get the placeholder it has in a field of its own.
PARTS = ("person", "street", "postcode", "town", "region")
# Outside any entity, then the first token of each part, then the later tokens of each.
TAGS = ("O", *(f"B-{part}" for part in PARTS), *(f"I-{part}" for part in PARTS))

_KINDS = ("person", "address", "address", "address", "address")
_BEGIN, _INSIDE = slice(1, 1 + len(PARTS)), slice(1 + len(PARTS), None)
# A state or country belongs to this address, but its other mentions do not: it is never a sure find.
_CEILINGS = np.array([1, 1, 1, 1, 0.5])


def decode(
    tokens: Tokens, read: Indices, probabilities: Floats, threshold: float
) -> Iterator[tuple[int, Entity]]:
    """Yield each entity with the number of its text, given tag probabilities for the tokens `read`."""
    likely = probabilities[:, 0] < 1 - threshold
    read, probabilities = read[likely], probabilities[likely]
    begin, inside = probabilities[:, _BEGIN], probabilities[:, _INSIDE]
    opens = begin.sum(axis=1) > inside.sum(axis=1)
    # No name ends in punctuation, so what follows a hyphen inside one is still the same name.
    opens[1:] &= tokens.is_word[read[:-1]] | (inside[:-1, 0] < 0.5)
    opens |= np.diff(tokens.position[read], prepend=-2) > 1

    # Punctuation joins the words of an entity but is never its edge.
    words = np.flatnonzero(tokens.is_word[read])
    if not len(words):
        return
    read, parts = read[words], (begin + inside)[words]
    # A doubtful word beside a name is masked apart from it, so that the name keeps its placeholder.
    doubtful = probabilities[words, 0] > 0.5
    firsts = np.flatnonzero(np.diff(opens.cumsum()[words], prepend=0) | np.diff(doubtful, prepend=False))
    lengths = np.diff(firsts, append=len(words))

    means = np.add.reduceat(parts, firsts) / lengths[:, None]
    part = means.argmax(axis=1)
    confidence = np.where(part == 0, means[:, 0], means[:, 1:].sum(axis=1))
    first, last = read[firsts], read[firsts + lengths - 1]
    entities = zip(
        tokens.start[first].tolist(),
        tokens.end[last].tolist(),
        [_KINDS[index] for index in part.tolist()],
        np.minimum(confidence, _CEILINGS[part]).round(2).tolist(),
        strict=True,
    )
    yield from zip(tokens.text[first].tolist(), entities, strict=True)

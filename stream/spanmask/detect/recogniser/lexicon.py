"""What is known of a word before its context is read."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spanmask.detect.recogniser.tokens import Hashes, Indices

Floats: TypeAlias = NDArray[np.float32]

VECTOR_WIDTH = 40
# How common the word is in each spelling or role; zero if it was never seen so.
FACTS = ("lower", "title", "upper", "english", "foreign", "given_name", "family_name", "town")
WIDTH = VECTOR_WIDTH + len(FACTS)
STEP = np.float32(1 / 8)
_COMMON = 2.0  # ten uses in a million words


class Lexicon(NamedTuple):
    keys: NDArray[np.uint32]  # sorted hashes of folded words; the first is zero, for unknown words
    entries: NDArray[np.int8]  # for each key a vector and then the facts, in steps of STEP

    def rows(self, features: Hashes) -> Indices:
        words = features[:, 0].astype(np.uint32)
        rows = self.keys.searchsorted(words)
        return np.where(self.keys.take(rows, mode="clip") == words, rows, 0)

    def describe(self, features: Hashes) -> Floats:
        return self.entries.take(self.rows(features), axis=0).astype(np.float32) * STEP


def is_common(entries: Floats) -> NDArray[np.bool_]:
    return (_fact(entries, "english") >= _COMMON) | (_fact(entries, "foreign") >= _COMMON)


def _fact(entries: Floats, name: str) -> Floats:
    return entries[:, VECTOR_WIDTH + FACTS.index(name)]

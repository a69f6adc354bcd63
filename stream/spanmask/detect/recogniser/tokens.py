"""Split a batch of texts into tokens and hash their spellings, with no Python loop over either."""

from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.intp]
Hashes: TypeAlias = NDArray[np.uint64]

# Further than any layer of the network looks.
TEXT_DISTANCE = 64
AFFIX_LENGTHS = np.array([1, 2, 3, 4, 6])
# The whole word, its shape, its length and script, then its prefixes and suffixes.
FEATURES = 3 + 2 * len(AFFIX_LENGTHS)
# The features that all but name the word.
IDENTIFYING = np.array([True, False, False, *np.tile(AFFIX_LENGTHS > 4, 2)])

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 1 << 64)
_SALTS = np.full(FEATURES, _BASE, np.uint64).cumprod()


class Sort(IntEnum):
    """What a character does in a token."""

    SPACE = 0
    LETTER = 1
    CAPITAL = 2
    DIGIT = 3
    SYMBOL = 4  # a run of the same one is a token
    SINGLE = 5  # a token alone: a line break, or a character of a script that has no spaces
    ACCENT = 6  # passed over, so that composed and decomposed text read alike


# One sum counts a token's letters, capitals and digits, each in its own 20 bits.
_TALLIES = np.array([0, 1, 1 << 20, 1 << 40, 0, 0, 0], np.uint64)
_TALLY_SHIFTS = np.array([0, 20, 40], np.uint64)
_COUNT_LIMITS = np.array([2, 3, 8], np.uint64)
_COUNT_PLACES = np.array([1, 4, 16], np.uint64)


class Alphabet(NamedTuple):
    """Tables by code point. They are stored with the weights, so Python's Unicode version has no say."""

    sorts: NDArray[np.uint8]
    folded: NDArray[np.uint32]  # lower case without accents, and every digit a zero


class Tokens(NamedTuple):
    text: Indices  # which text of the batch
    start: Indices
    end: Indices
    position: Indices  # neighbours differ by one, and texts are far apart
    is_word: NDArray[np.bool_]  # not punctuation, a line break or an identifier
    spelling: Indices  # the token's row of `features`
    features: Hashes  # a row for each distinct spelling


def tokenise(texts: list[str], alphabet: Alphabet) -> Tokens:
    joined = "\r".join(["", *texts, ""])
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.intp)
    sorts = alphabet.sorts.take(codes, mode="clip")
    offsets = np.flatnonzero(sorts != Sort.ACCENT.value)
    if len(offsets) < len(codes):
        codes, sorts = codes[offsets], sorts[offsets]
    folded = alphabet.folded.take(codes, mode="clip")

    runs = np.where(sorts >= Sort.SYMBOL.value, folded, sorts != Sort.SPACE.value)
    edges = np.flatnonzero((runs[1:] != runs[:-1]) | (sorts[1:] == Sort.SINGLE.value)) + 1
    opening = np.flatnonzero(sorts[edges] != Sort.SPACE.value)
    first, stop = edges[opening], edges[opening + 1]

    origins = np.cumsum([1] + [len(text) + 1 for text in texts])
    start = offsets[first]
    text = origins.searchsorted(start, "right") - 1
    line_break = codes[first] == ord("\n")
    spaced = (sorts[first - 1] == Sort.SPACE.value) | (codes[first - 1] == ord("\n")) | line_break
    counts = _counts(sorts, first, stop)
    mix = np.minimum(counts, _COUNT_LIMITS) @ _COUNT_PLACES
    shapes = (mix * np.uint64(len(Sort)) + sorts[first]) * np.uint64(2) + spaced
    spelling, features = _features(folded, first, stop, shapes)
    return Tokens(
        text=text,
        start=start - origins[text],
        end=offsets[stop] - origins[text],
        position=np.arange(len(first)) + text * TEXT_DISTANCE,
        is_word=(sorts[first] != Sort.SYMBOL.value) & ~line_break & ~_is_identifier(counts, stop - first),
        spelling=spelling,
        features=features,
    )


def _counts(sorts: NDArray[np.uint8], first: Indices, stop: Indices) -> Hashes:
    """Each token's small letters, capitals and digits."""
    running = _TALLIES.take(sorts).cumsum()
    tallies = (running[stop - 1] - running[first - 1])[:, None] >> _TALLY_SHIFTS
    counts: Hashes = tallies & np.uint64(0xFFFFF)
    return counts


def _is_identifier(counts: Hashes, length: Indices) -> NDArray[np.bool_]:
    """Tracking numbers, hashes and call ids must survive, so that is not left to the network's guess."""
    letters, capitals, digits = counts.T
    mixed: NDArray[np.bool_] = (digits > 3) | ((letters > 2) & (capitals + digits > 4))
    return (length > 10) & mixed


def _features(
    folded: NDArray[np.uint32], first: Indices, stop: Indices, shapes: Hashes
) -> tuple[Indices, Hashes]:
    # With running sums of a polynomial hash, any substring's hash is one subtraction and one product.
    sums = (np.full(len(folded), _BASE, np.uint64).cumprod() * folded).cumsum()
    unwind = np.full(len(folded), _INVERSE, np.uint64).cumprod()

    def substrings(begin: Indices, end: Indices) -> Hashes:
        hashes: Hashes = (sums[end - 1] - sums[begin - 1]) * unwind[begin - 1]
        return hashes

    words = substrings(first, stop)
    distinct, spelling = np.unique(words + shapes, return_inverse=True)
    example = np.empty(len(distinct), np.intp)
    example[spelling] = np.arange(len(spelling))

    first, stop = first[example, None], stop[example, None]
    affix = np.minimum(stop - first, AFFIX_LENGTHS)
    length_and_script = (np.minimum(stop - first, 15) + (folded[first] >> 7 << 4)).astype(np.uint64)
    columns = [words[example, None], shapes[example, None], length_and_script]
    features = np.hstack([*columns, substrings(first, first + affix), substrings(stop - affix, stop)])
    features += _SALTS
    features ^= features >> np.uint64(29)
    features *= np.uint64(_BASE)
    return spelling, features >> np.uint64(32)

"""Build the tables that the network reads words with."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import wordfreq
from numpy.typing import NDArray

from spanmask.detect.recogniser.lexicon import FACTS, STEP, VECTOR_WIDTH, Floats, Lexicon
from spanmask.detect.recogniser.tokens import Alphabet, Sort, tokenise
from training.people import name_lists
from training.places import towns
from training.vocabulary import LANGUAGES, OTHER_SCRIPTS, large_vocab, spelling_ranks

# The last code point stands for all above it, which are mostly rare Chinese characters.
CODE_POINTS = 0x20001
UNSPACED_SCRIPTS = ("CJK UNIFIED", "CJK COMPATIBILITY IDEO", "HIRAGANA", "KATAKANA", "HANGUL SYLLABLE")
INVISIBLE_JOINERS = "\u00ad\u200c\u200d\u2060"
LOOKALIKES = {"’": "'", "‘": "'", "“": '"', "”": '"', "ı": "i"}
ENGLISH_WORDS = 120_000
FOREIGN_WORDS = 12_000


class Knowledge(NamedTuple):
    """A lexicon whose vectors are still `en_core_web_lg`'s; training learns how to shorten them."""

    lexicon: Lexicon
    vectors: Floats

    def shortened(self, projection: Floats) -> Lexicon:
        entries = self.lexicon.entries.copy()
        entries[:, :VECTOR_WIDTH] = (self.vectors @ projection.T / STEP).round().clip(-127, 127)
        return Lexicon(self.lexicon.keys, entries)


def build_alphabet() -> Alphabet:
    characters = [chr(code) for code in range(CODE_POINTS)]
    return Alphabet(
        np.array([_sort(character) for character in characters], np.uint8),
        np.array([ord(_fold(character)) for character in characters], np.uint32),
    )


def _sort(character: str) -> Sort:
    category = unicodedata.category(character)
    if character == "\n" or unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS):
        return Sort.SINGLE
    if "\u0300" <= character <= "\u036f" or character in INVISIBLE_JOINERS:
        return Sort.ACCENT
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return Sort.SPACE
    sorts = {"Lu": Sort.CAPITAL, "Lt": Sort.CAPITAL, "Nd": Sort.DIGIT}
    return sorts.get(category, Sort.LETTER if category[0] in "LM" else Sort.SYMBOL)


def _fold(character: str) -> str:
    if character.isdecimal():
        return "0"
    if _sort(character) != Sort.SINGLE:
        character = unicodedata.normalize("NFKD", character).strip()[:1] or character
    return LOOKALIKES.get(character, character.lower()[0])


def gather_knowledge(alphabet: Alphabet) -> Knowledge:
    facts = {fact: _by_key(values, alphabet) for fact, values in _facts().items()}
    keys = np.array(sorted({0}.union(*facts.values())), np.uint32)
    entries = np.zeros((len(keys), VECTOR_WIDTH + len(FACTS)), np.int8)
    for column, fact in enumerate(FACTS, VECTOR_WIDTH):
        entries[keys.searchsorted(list(facts[fact])), column] = np.round(list(facts[fact].values()))
    return Knowledge(Lexicon(keys, entries), _vectors(keys, alphabet))


def _facts() -> dict[str, Mapping[str, float]]:
    """Each on a scale of about 0 to 40."""
    spellings = {word: 3 * (14 - math.log(rank)) for word, rank in spelling_ranks().items() if word.isalpha()}
    foreign: dict[str, float] = {}
    for language in LANGUAGES + OTHER_SCRIPTS:
        for word, value in _frequencies(language, FOREIGN_WORDS).items():
            foreign[word] = max(value, foreign.get(word, 0))
    return {
        "lower": {word: value for word, value in spellings.items() if word.islower()},
        "title": {word: value for word, value in spellings.items() if word[0].isupper() > word.isupper()},
        "upper": {word: value for word, value in spellings.items() if word.isupper()},
        "english": _frequencies("en", ENGLISH_WORDS),
        "foreign": foreign,
        "given_name": _popularity([names.given for names in name_lists()]),
        "family_name": _popularity([names.family for names in name_lists()]),
        "town": {town: 24 - 1.5 * math.log(rank) for rank, town in reversed([*enumerate(towns(), 1)])},
    }


def _frequencies(language: str, count: int) -> dict[str, float]:
    frequencies = wordfreq.get_frequency_dict(language)
    return {word: 4 * (9 + math.log10(frequencies[word])) for word in list(frequencies)[:count]}


def _popularity(lists: list[list[str]]) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for names in lists:
        # Chinese and Korean names are read a character at a time.
        counts.update({part for name in names for part in (name if name >= "\u3400" else [name])})
    return {name: 8 + 4 * math.log(count) for name, count in counts.items()}


def _by_key(values: Mapping[str, float], alphabet: Alphabet) -> dict[int, float]:
    """For the words that are one token, the highest value among those that fold alike."""
    words = sorted(values, key=values.__getitem__)
    return {key: values[word] for key, word in _keys(words, alphabet)}


def _keys(words: list[str], alphabet: Alphabet) -> list[tuple[int, str]]:
    tokens = tokenise(words, alphabet)
    alone = np.bincount(tokens.text)[tokens.text] == 1
    keys = tokens.features[tokens.spelling[alone], 0].tolist()
    return [(key, words[text]) for key, text in zip(keys, tokens.text[alone].tolist(), strict=True)]


def _vectors(keys: NDArray[np.uint32], alphabet: Alphabet) -> Floats:
    vocab = large_vocab()
    commonest = dict(_keys([word for word in reversed(spelling_ranks()) if word.isalpha()], alphabet))
    known = {key: commonest[key] for key in keys.tolist() if key in commonest}
    found = np.array([vocab.vectors[vocab.strings[word]] for word in known.values()])
    found /= np.linalg.norm(found, axis=1, keepdims=True) + 1e-6
    vectors = np.zeros((len(keys), found.shape[1]), np.float32)
    vectors[keys.searchsorted(list(known))] = (found - found.mean(axis=0)) / found.std() / 2
    return vectors

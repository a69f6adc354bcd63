"""What `en_core_web_lg` knows about words: how common each spelling is, and its vector."""

from functools import cache

import numpy as np
import spacy
from spacy.vocab import Vocab

# Besides English, the languages whose ordinary words should not be taken for names.
LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "cs", "ro", "fi", "tr", "id", "ru", "uk"]
OTHER_SCRIPTS = ["ar", "hi", "zh", "ja", "ko", "el", "he", "bn", "fa", "vi"]


@cache
def large_vocab() -> Vocab:
    components = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer", "ner"]
    return spacy.load("en_core_web_lg", exclude=components).vocab


@cache
def spelling_ranks() -> dict[str, int]:
    """Each spelling's place in the vocabulary, which lists the commonest first."""
    vocab = large_vocab()
    return {vocab.strings[key]: rank for rank, key in enumerate(vocab.vectors.key2row, 1)}


def nearest_words(word: str, others: list[str], count: int) -> list[str]:
    vocab = large_vocab()
    others = [other for other in others if other in spelling_ranks()]
    vectors = np.array([vocab.vectors[vocab.strings[other]] for other in [word, *others]])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    return [others[index] for index in np.argsort(-vectors[1:] @ vectors[0])[:count]]

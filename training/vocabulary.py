"""What `en_core_web_lg` knows about words: how common each spelling is, and its vector."""

from functools import cache

import spacy
from spacy.vocab import Vocab

# Besides English, the languages whose ordinary words should not be taken for names.
LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "cs", "ro", "fi", "tr", "id", "ru", "uk"]


@cache
def large_vocab() -> Vocab:
    components = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer", "ner"]
    return spacy.load("en_core_web_lg", exclude=components).vocab


@cache
def spelling_ranks() -> dict[str, int]:
    """Each spelling's place in the vocabulary, which lists the commonest first."""
    vocab = large_vocab()
    return {vocab.strings[key]: rank for rank, key in enumerate(vocab.vectors.key2row, 1)}

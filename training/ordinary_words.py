"""Write detect/ordinary_words.txt: the words whose lower-case spelling is ordinary vocabulary.

Run as `python -m training.ordinary_words`. Needs Debian's wamerican and wbritish (SCOWL).
"""

import importlib
import math
import pkgutil
from functools import cache
from pathlib import Path

import faker.providers.person
from spacy.util import get_lang_class

from training.vocabulary import spelling_ranks

TARGET = Path(__file__).parents[1] / "stream/spanmask/detect/ordinary_words.txt"
DICTIONARIES = [Path("/usr/share/dict/american-english"), Path("/usr/share/dict/british-english")]
STOP_WORD_LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl"]
RAREST_RANK = 45_000
RAREST_RANK_OUTSIDE_DICTIONARY = 20_000
# Dictionaries list "john" and "smith" too. What sets them apart from "mark" and "frank" is how much
# commoner they are with a capital.
CAPITAL_LEAD = 2.6


@cache
def faker_names() -> set[str]:
    """Not `people.name_words`: its wider lists would rule out "que" and "eine"."""
    words = set()
    for module in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{module.name}").Provider
        for field in dir(provider):
            names = getattr(provider, field)
            if ("first_" in field or "last_" in field) and isinstance(names, list | tuple | dict):
                words |= {name.lower() for name in names if isinstance(name, str)}
    return words


def english_words() -> list[str]:
    ranks = spelling_ranks()
    dictionary = {word for path in DICTIONARIES for word in path.read_text(encoding="utf-8").split()}

    def is_ordinary(word: str) -> bool:
        lower, capital = ranks[word], ranks.get(word.title(), math.inf)
        if word in dictionary:
            return min(lower, capital) < RAREST_RANK and lower < capital * CAPITAL_LEAD
        return lower < min(capital, RAREST_RANK_OUTSIDE_DICTIONARY) and word not in faker_names()

    return [word for word in ranks if word.isalpha() and word.islower() and is_ordinary(word)]


def function_words() -> list[str]:
    """spaCy's stop words, but for those that are names elsewhere: "hans" is Swedish for "his"."""
    words = {word for code in STOP_WORD_LANGUAGES for word in get_lang_class(code).Defaults.stop_words}
    return sorted(word for word in words - faker_names() if word.isalpha() and word.islower())


if __name__ == "__main__":
    words = dict.fromkeys(english_words() + function_words())
    TARGET.write_text("".join(f"{word}\n" for word in words), encoding="utf-8")

"""What a field's name says about its value, in any of the name's usual spellings."""

import re
from collections.abc import Iterable, Mapping

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_LONGEST_PHRASE = 5
# Last words that say which one or in what form, as in `phone_home` and `account_id_str`.
_QUALIFIERS = frozenset(
    "number num nbr no raw str string home work primary secondary new old confirm confirmation hash".split()
)


def words_of(name: str) -> list[str]:
    """`shipTo`, `ship_to2` and `Ship-To` are all ship, to."""
    return [word.lower() for word in _WORD.findall(name[-80:])]


class Phrases:
    """Finds the longest phrase that a name ends with. One that starts with = must be the whole name."""

    def __init__(self, tables: Iterable[tuple[str, Mapping[str, list[str]]]]) -> None:
        self._meanings: dict[str, list[tuple[str, str]]] = {}
        self._openers: set[str] = set()
        for table, phrases_by_treatment in tables:
            for treatment, phrases in phrases_by_treatment.items():
                for phrase in phrases:
                    words = words_of(phrase)
                    joined = "=" * phrase.startswith("=") + "".join(words)
                    self._meanings.setdefault(joined, []).append((table, treatment))
                    self._openers.update(words[:-1])

    def meanings(self, parent: str, words: list[str]) -> tuple[str, list[tuple[str, str]]]:
        """The phrase, and each table and treatment it is listed under. It may start in the parent's name."""
        both = [parent, *words] if parent else words
        endings = ["".join(both[start:]) for start in range(max(0, len(both) - _LONGEST_PHRASE), len(both))]
        endings.insert(bool(parent), "=" + "".join(words))
        for ending in endings if words else ():
            for spelling in (ending, ending.removesuffix("s"), ending.removesuffix("es")):
                if spelling in self._meanings:
                    return spelling.lstrip("="), self._meanings[spelling]
        return self.meanings(parent, words[:-1]) if len(words) > 1 and words[-1] in _QUALIFIERS else ("", [])

    def as_parent(self, words: list[str]) -> str:
        """The name's last word, if a phrase can go on from it."""
        for word in words[-1:]:
            return next((w for w in (word, word.removesuffix("s")) if w in self._openers), "")
        return ""

"""An endless stream of examples: labelled rows with fresh people in them, generated text, and code."""

import re
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from training.corpus import Row, to_example
from training.fillers import ordinary_words
from training.grammar import Grammar
from training.labels import Example, Label, Piece, text_of
from training.people import name_words

# Shares of the characters that the network sees.
LABELLED, GENERATED, CODE = 0.52, 0.44, 0.04
# A file's share grows this much more slowly than its size.
SIZE_POWER = 0.45
# A file that repeats its few names has nothing to teach by them.
FEW_NAMES = 0.3
REWORDING_RATE = 0.06
INTRUSION_RATE = 0.004
_STAND_INS = {
    **dict.fromkeys(["he", "she", "him"], ("person", 0.4)),
    **dict.fromkeys(["they", "them", "me", "someone"], ("person", 0.08)),
    **dict.fromkeys(["i", "we", "you"], ("person", 0.015)),
    **dict.fromkeys(["his", "their"], ("possessive", 0.3)),
    **dict.fromkeys(["my", "your"], ("possessive", 0.03)),
    "it": ("the_thing", 0.06),
}
_PRONOUN = re.compile(rf"\b(?:{'|'.join(_STAND_INS)})\b(?! ?['’])", re.IGNORECASE | re.ASCII)
_WORD = re.compile(r"\b[A-Za-z][a-z]{2,}\b")
_DETACHED = re.compile(r" (?=[.,!?:;)]|'s\b|n't\b)|(?<=[(#@]) |(?<= ') (?=[a-z]{1,2}\b)| (?=' [a-z]{1,2}\b)")


class Mixture:
    def __init__(self, files: list[list[Row]], seed: int) -> None:
        self._random = Random(seed)
        self._grammar = Grammar()
        self._ordinary = set(ordinary_words())
        names = name_words() - self._ordinary
        sources = [[to_example(row, names) for row in rows] for rows in files if rows]
        sizes = [sum(len(text_of(example)) for example in source) ** SIZE_POWER for source in sources]
        self._streams = [*map(self._labelled, sources), self._generated(), self._code(names)]
        self._shares = [*(LABELLED * size / sum(sizes) for size in sizes), GENERATED, CODE]
        self._owed = [0.0] * len(self._streams)

    def take(self, characters: int) -> list[Example]:
        examples = []
        for index, stream in enumerate(self._streams):
            self._owed[index] += characters * self._shares[index] / sum(self._shares)
            while self._owed[index] > 0:
                examples.append(self._retyped(next(stream)))
                self._owed[index] -= sum(len(text) for text, _ in examples[-1])
        return examples

    def _generated(self) -> Iterator[Example]:
        while True:
            yield self._rewritten(self._grammar.write("text", self._random), _WORD, self._reworded)

    def _rewritten(
        self, example: Example, pattern: re.Pattern[str], rewrite: Callable[[str], Example | None]
    ) -> Example:
        pieces = []
        for text, label in example:
            done = 0
            for match in pattern.finditer(text) if label == Label.PLAIN else ():
                if new := rewrite(match[0]):
                    pieces += [(text[done : match.start()], label), *new]
                    done = match.end()
            pieces.append((text[done:], label))
        return pieces

    def _reworded(self, word: str) -> Example | None:
        """Without stray words the network learns the rules by heart, and trusts no other sentence."""
        if self._random.random() > REWORDING_RATE:
            return self._intruded(word)
        return self._grammar.write("capital_word" if word.istitle() else "word", self._random)

    def _intruded(self, word: str) -> Example | None:
        """What can only be a name is one wherever it stands."""
        if word.istitle() or self._random.random() > INTRUSION_RATE:
            return None
        return self._grammar.write("unmistakable", self._random)

    def _named(self, pronoun: str) -> Example | None:
        """Wherever people wrote "she" or "it" they might have written a name."""
        rule, rate = _STAND_INS[pronoun.lower()]
        return self._grammar.write(rule, self._random) if self._random.random() < rate else None

    def _code(self, names: set[str]) -> Iterator[Example]:
        """Lines of Python's standard library."""
        paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        lines = [line for path in paths for line in path.read_text("utf-8", "replace").splitlines(True)]
        while True:
            start = self._random.randrange(len(lines))
            text = re.sub(" +", " ", "".join(lines[start : start + 5]))
            yield to_example({"text": text, "lg": [], "bert": []}, names)

    def _labelled(self, examples: list[Example]) -> Iterator[Example]:
        random = self._random
        people = [text for example in examples for text, label in example if label == Label.PERSON]
        swap_rate = 0.9 if len(set(people)) < FEW_NAMES * len(people) else 0.55
        # Rows that name somebody are the ones to learn from, so they come twice.
        examples = examples + [row for row in examples if any(label == Label.PERSON for _, label in row)]
        while True:
            random.shuffle(examples)
            for example in examples:
                pieces = self._some_lines(example)
                if random.random() < 0.6:  # some sets were published with their tokens spaced out
                    pieces = [(_DETACHED.sub("", text), label) for text, label in pieces]
                pieces = [
                    new
                    for piece in pieces
                    for new in (self._swapped(*piece) if random.random() < swap_rate else [piece])
                ]
                yield self._rewritten(self._rewritten(pieces, _PRONOUN, self._named), _WORD, self._intruded)

    def _some_lines(self, example: Example) -> Example:
        """A stretch of a long dialogue, by preference around an entity."""
        if sum(len(text) for text, _ in example) < 600:
            return example
        pieces = [
            (line, label)
            for text, label in example
            for line in (text.splitlines(True) if label == Label.PLAIN else [text])
        ]
        marked = [i for i, (_, label) in enumerate(pieces) if label in (Label.PERSON, Label.ADDRESS)]
        centre = self._random.choice(marked if marked and self._random.random() < 0.5 else range(len(pieces)))
        breaks = [i + 1 for i, (text, label) in enumerate(pieces) if text.endswith("\n")]
        before, after = self._random.randint(1, 3), self._random.randint(1, 3)
        start = [0, *(i for i in breaks if i <= centre)][-before:][0]
        end = [*(i for i in breaks if i > centre), len(pieces)][:after][-1]
        return pieces[start:end]

    def _swapped(self, text: str, label: Label) -> Example:
        words = text.split()
        if label == Label.PERSON and text[0].isalpha():
            rule = "full" if len(words) > 1 else "single"
        elif label == Label.ADDRESS and len(words) > 2:
            rule = "address" if "\n" in text or len(words) > 5 or self._random.random() < 0.2 else "street"
        elif label == Label.PLACE and text[0].isalpha() and self._random.random() < 0.5:
            return [(text_of(self._grammar.write("place", self._random)), label)]
        else:
            return [(text, label)]
        pieces = self._grammar.write(rule, self._random)
        return [(new.lower(), label) for new, label in pieces] if text.islower() else pieces

    def _retyped(self, example: Example) -> Example:
        """As people type: all in lower case, shouting, or careless only with names."""
        chance = self._random.random()
        if chance < 0.11:
            return [self._lowered(*piece) for piece in example]
        if chance < 0.125:
            return [(text.upper(), label) for text, label in example]
        if chance < 0.135:
            return [(text.title(), label) for text, label in example]
        if chance < 0.147:
            return [(text if label == Label.PLAIN else text.upper(), label) for text, label in example]
        if chance < 0.18:
            return [piece if piece[1] == Label.PLAIN else self._lowered(*piece) for piece in example]
        return example

    def _lowered(self, text: str, label: Label) -> Piece:
        """Our rules call people Will far more often than the world does."""
        text = text.lower()
        return text, Label.LIKELY_PERSON if label == Label.PERSON and text in self._ordinary else label

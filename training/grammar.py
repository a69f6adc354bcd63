"""Generate labelled text from the rules in `rules/`.

In a rule file, `## name` opens a rule and each line below it is one way to write it. In a line:

    {name}          another rule, or one of the values in `fillers.py`
    {a|b|}          one of these
    {name:LABEL}    all of it as one piece with this label
    {name:title}    in title case; or lower, upper, sentence
    {##-??}         a digit for each # and a capital for each ?
    \\n  \\{  \\}  \\|  a line break, and the characters themselves
"""

import re
import string
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import TypeAlias

from training.fillers import FILLERS
from training.labels import Example, Label, text_of

RULES = Path(__file__).with_name("rules")

Writer: TypeAlias = Callable[[Random], Example]

_SYMBOL = re.compile(r"\\[n{}|\\]|[{}|]|[^\\{}|]+|\\")
_ESCAPES = {"\\n": "\n", "\\{": "{", "\\}": "}", "\\|": "|", "\\\\": "\\"}
_REFERENCE = re.compile(r"([A-Za-z_]+)(?::(\w+))?")
_WILDCARDS = {"#": string.digits, "?": string.ascii_uppercase}


class Grammar:
    def __init__(self) -> None:
        self._rules: dict[str, list[Writer]] = {}
        self._used: set[str] = set()
        for path in sorted(RULES.glob("*.txt")):
            for section in re.split(r"^## ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
                name, *lines = filter(None, section.split("\n"))
                self._rules.setdefault(name, []).extend(map(self._parse, lines))
        if missing := self._used - self._rules.keys() - FILLERS.keys():
            raise ValueError(f"No such rules: {sorted(missing)}")

    def write(self, rule: str, random: Random) -> Example:
        if rule in FILLERS:
            return [(FILLERS[rule](random), Label.PLAIN)]
        return random.choice(self._rules[rule])(random)

    def _parse(self, line: str) -> Writer:
        # A line that is only a choice, such as a list of words, needs no braces.
        return self._group(iter(_SYMBOL.findall(line)), braced=False)

    def _group(self, symbols: Iterator[str], braced: bool) -> Writer:
        options: list[list[str | Writer]] = [[]]
        for symbol in symbols:
            if symbol == "}":
                break
            if symbol == "|":
                options.append([])
            else:
                options[-1].append(
                    self._group(symbols, True) if symbol == "{" else _ESCAPES.get(symbol, symbol)
                )
        if braced and len(options) == 1:
            return self._slot(str(options[0][0]))

        def write(random: Random) -> Example:
            example: Example = []
            for part in random.choice(options):
                example += [(part, Label.PLAIN)] if isinstance(part, str) else part(random)
            return example

        return write

    def _slot(self, slot: str) -> Writer:
        reference = _REFERENCE.fullmatch(slot)
        if not reference:
            return lambda random: [("".join(random.choice(_WILDCARDS.get(c, c)) for c in slot), Label.PLAIN)]
        rule, change = reference.groups()
        self._used.add(rule)
        if not change:
            return lambda random: self.write(rule, random)
        if change.isupper():
            label = Label[change]
            return lambda random: [(text_of(self.write(rule, random)), label)]
        if change == "sentence":
            return lambda random: _capitalise(self.write(rule, random))
        recase = getattr(str, change)
        return lambda random: [(recase(text), label) for text, label in self.write(rule, random)]


def _capitalise(example: Example) -> Example:
    (text, label), *rest = example
    return [(text[:1].upper() + text[1:], label), *rest]

"""A place is all that the policy knows about a position in a span. Equal places are one object."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from spanmask.policy.names import Phrases, words_of
from spanmask.policy.selectors import SPAN_ITSELF, Step, advance, reachable

# Parts of a span under which `attributes` starts a fresh path.
_ENVELOPE = frozenset({None, "events", "links", "scope", "resource"})
# Everything inside an object of such a name is part of the value.
_SPREADING_KINDS = frozenset({"address", "phone", "dob", "secret", "national_id", "card", "iban"})
_WRAPPERS = frozenset({"", "value", "stringvalue", "intvalue", "values", "eq", "ne", "in", "n", "s"})
_MAX_REMEMBERED_KEYS = 20_000


class Guess(NamedTuple):
    """From a field's name. It holds only if the value looks the part, which a hint must do clearly."""

    treatment: str
    is_hint: bool
    rule: str
    spares_identifiers: bool = False  # such as `get_order`


class Place(NamedTuple):
    action: str  # an action or a kind
    rule: str  # the selector that set the action; empty if the field is unlisted
    guesses: tuple[Guess, ...] = ()
    never: frozenset[str] = frozenset()  # kinds whose patterns do not apply
    steps: frozenset[Step] = frozenset()
    parent_word: str = ""
    is_envelope: bool = False
    is_opened: bool = False  # it is, or is inside, a field with the action `open`
    is_final: bool = False  # a user said to keep it, so no name inside it is a reason to mask
    has_literals: bool = True  # false in the prose left between literals, which is not searched again

    @property
    def is_entered(self) -> bool:
        """Whether an object here is judged member by member. An unlisted one is otherwise dropped whole."""
        if self.action != "drop":
            return True
        named_inside = any(step.leads_on for step in self.steps)
        return named_inside or (not self.rule and (self.is_opened or self.is_envelope or bool(self.guesses)))


class Places:
    """Numbers each distinct place, and moves from one to the next."""

    def __init__(
        self,
        unlisted: str,
        selectors: list[Step],
        tools: Mapping[str, Step],
        phrases: Phrases,
        never: Phrases,
    ) -> None:
        self.unlisted, self._phrases, self._never = unlisted, phrases, never
        self._seeds = reachable(selectors)
        self.tools = tools
        self.named = functools.lru_cache(4096)(self._named)
        self.all: list[Place] = []
        self._numbers: dict[Place, int] = {}
        self._moves: dict[tuple[int, str | None], int] = {}
        self.for_scanning = functools.cache(self._for_scanning)
        self.as_number = functools.cache(self._as_number)
        self.with_guesses = functools.cache(self._with_guesses)
        steps = self._seeds | advance(self._seeds, SPAN_ITSELF)
        self.root = self.number(Place(unlisted, "", steps=steps, is_envelope=True))
        self.free_text = self.number(Place("scan", "" if unlisted == "scan" else "text"))
        self.structural = self.number(Place("keep", "text"))
        self.token_again = self.number(Place("drop", "log probabilities"))

    def number(self, place: Place) -> int:
        if place not in self._numbers:
            self._numbers[place] = len(self.all)
            self.all.append(place)
        return self._numbers[place]

    def child(self, number: int, key: str | None) -> int:
        """The place of a member: a dotted attribute key is a path like any other."""
        if (moved := self._moves.get((number, key))) is None:
            place = self.all[number]
            if key == "attributes" and place.is_envelope:
                moved = self.number(Place(self.unlisted, "", steps=advance(place.steps, key) | self._seeds))
            elif key and "." in key:
                moved = functools.reduce(self.child, key.split("."), number)
            else:
                moved = number if key == "" else self.number(self._step(place, key))
            if len(self._moves) > _MAX_REMEMBERED_KEYS:
                self._moves.clear()
            self._moves[number, key] = moved
        return moved

    def with_tool(self, number: int, tool: str) -> int:
        place = self.all[number]
        return self.number(place._replace(steps=place.steps | reachable([self.tools[tool]])))

    def with_literals(self, number: int, has_literals: bool) -> int:
        place = self.all[number]
        is_same = place.has_literals == has_literals
        return number if is_same else self.number(place._replace(has_literals=has_literals))

    def _for_scanning(self, number: int, is_kept: bool) -> int:
        """The place without all that no longer matters once its text is to be scanned."""
        place, action = self.all[number], "keep" if is_kept else "scan"
        rule = "" if action == self.unlisted else "text"
        plain = Place(action, rule, (), place.never, place.steps, is_final=place.is_final)
        return self.with_literals(self.number(plain), place.has_literals)

    def _as_number(self, number: int) -> int:
        place = self.all[number]
        return self.number(place._replace(action="keep")) if place.action in ("scan", "open") else number

    def _with_guesses(self, number: int, guesses: tuple[Guess, ...]) -> int:
        place = self.all[number]
        allowed = tuple(guess for guess in guesses if self._may_guess(place, guess.treatment))
        return self.number(place._replace(guesses=allowed)) if allowed else number

    def _named(self, name: str) -> tuple[Guess, ...]:
        """The kinds that a label or a column's heading may stand for."""
        return tuple(guess for guess in self._meanings("", words_of(name)) if guess.treatment != "keep")

    def _meanings(self, parent_word: str, words: list[str]) -> list[Guess]:
        phrase, meanings = self._phrases.meanings(parent_word, words)
        return [Guess(treatment, table == "hints", f"name:{phrase}") for table, treatment in meanings]

    def _step(self, parent: Place, segment: str | None) -> Place:
        steps = advance(parent.steps, segment)
        live = frozenset(step for step in steps if step.leads_on or step.repeats)
        is_envelope = parent.is_envelope and segment in _ENVELOPE
        is_index = segment is None or segment.isdecimal()
        reached = steps - parent.steps if is_index else steps
        outcome = max((step.outcome for step in reached if step.outcome), default=None)
        if is_index and not outcome:
            return parent._replace(steps=live)
        words = words_of(segment or "")
        never = frozenset(kind for _, kind in self._never.meanings("", words)[1])
        if outcome:
            (layer, _), rule, action = outcome
            if action not in ("scan", "open"):  # no rule of a lower layer reaches inside
                live = frozenset(step for step in live if step.layer >= layer)
            # Places that act alike should be equal, so that they share the cache.
            if action in ("scan", "open") and self.unlisted == "scan":
                action, rule = "scan", ""
            is_final = layer > 0 and action == "keep"
            return Place(action, rule, (), never, live, "", is_envelope, action == "open", is_final)
        action, rule = (self.unlisted, "") if parent.action == "open" else (parent.action, parent.rule)
        place = Place(
            action, rule, (), never, live, self._phrases.as_parent(words), is_envelope, parent.is_opened
        )
        return place._replace(guesses=self._guesses(parent, place, words), is_final=parent.is_final)

    def _guesses(self, parent: Place, place: Place, words: list[str]) -> tuple[Guess, ...]:
        if parent.is_final or "".join(words) in _WRAPPERS:
            return parent.guesses
        own = self._meanings(parent.parent_word, words)
        spreading = [g for g in parent.guesses if g.treatment in _SPREADING_KINDS and not g.is_hint]
        if not any(guess.treatment == "keep" or not guess.is_hint for guess in own):
            own += spreading
        return tuple(guess for guess in own if self._may_guess(place, guess.treatment))

    def _may_guess(self, place: Place, treatment: str) -> bool:
        if treatment == "keep":  # a guess never gets a field past an allowlist
            return place.action == "scan"
        return not place.is_final and (not place.rule or place.action in ("scan", "keep", "open"))

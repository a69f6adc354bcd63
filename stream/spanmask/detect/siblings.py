"""What a field's neighbours say about it."""

import re
from collections.abc import Callable
from functools import cached_property

from spanmask.detect import headings
from spanmask.detect.headings import Columns, Headed
from spanmask.formats.document import Member
from spanmask.nesting.sql import bound_columns
from spanmask.policy.names import words_of
from spanmask.policy.places import Guess, Place, Places

_ONLY_PEOPLE_HAVE = frozenset({"email", "phone", "dob", "national_id", "iban", "card"})
_ONLY_THINGS_HAVE = frozenset({"sku", "productid", "itemid", "parameters", "arguments", "inputschema"})
_TOOL_KEYS = frozenset(
    {"name", "tool", "tool_name", "toolName", "tool.name", "gen_ai.tool.name", "ai.toolCall.name"}
    | {"traceloop.entity.name"}
)
_PERSON = Guess("person", False, "name beside personal fields", spares_identifiers=True)
_THING = Guess("keep", False, "name of a product or tool", spares_identifiers=True)
_NEARBY = 8

_holds_parameters = re.compile(
    r"(?i)(?:.*[._])?(?:param(?:eter)?s?|args|bind(?:ing)?s|values|vars|replacements)(?:\.(?P<index>\d{1,4}))?"
).fullmatch
# These spell a streamed reply again, in pieces that no placeholder could stand for.
_repeats_a_token = re.compile(
    r"(?i)bytes|top_?(?:logprobs|candidates)|token_?ids?"
    r"|(?:[^.]*+\.){0,12}?logprobs\.\w++\.\d++\.(?:bytes|top_logprobs)(?:\..*)?"
).fullmatch
_is_probability = re.compile(r"(?i)(?:token_)?log_?prob(?:s|ability)?|chosen_?candidates").fullmatch


class Siblings:
    """The members of one object or array. What concerns them all is worked out once."""

    def __init__(
        self, members: list[Member], place: int, places: Places, owner_of: Callable[[int, str], Guess | None]
    ) -> None:
        self._members, self._place, self._places, self._owner_of = members, place, places, owner_of

    def place_of(self, index: int, place: int) -> int:
        """The member's place, given its place by its key alone."""
        places, members = self._places, self._members
        key, value, _ = members[index]
        guesses: tuple[Guess, ...] = ()
        if key is None:
            guesses = headings.of_pair(members, places) if index else ()
        elif key.endswith(".arguments"):
            tool = self._tool_of(key)
            return places.child(places.with_tool(self._place, tool), key) if tool else place
        elif key.lower() == "value":
            guesses = places.named(headings.label_among(members))
        elif _repeats_a_token(key):
            is_dropped = self._spells_the_reply(key, value) and not places.all[place].is_final
            return places.token_again if is_dropped else place
        elif parameter := _holds_parameters(key):
            number = parameter["index"]
            guesses = places.named(self._statement.get(int(number), "")) if number else ()
        elif whose := self._owners.get(key.rpartition(".")[0]):
            guesses = (whose,)
        return places.with_guesses(place, guesses) if guesses else place

    def _spells_the_reply(self, key: str, value: object) -> bool:
        """Not so a request's `top_logprobs: 5`. The reader gives a long array of numbers as one value."""
        is_array = headings.is_array(value) or type(value) in (bytes, float)
        has_tokens = is_array or (value is not None and key.lower().startswith("token"))
        return "." in key or (has_tokens and self._are_probabilities)

    def columns_of(self, index: int) -> Columns:
        """If the member holds a statement's parameters or a table's rows: what each position suggests."""
        key, value, _ = self._members[index]
        if bound := self._bound(index):
            return self._suggested(bound)
        if headings.are_rows(value) or (key == "row" and headings.is_array(value)):
            for listing, columns in self._listed.get(headings.width(value), ()):
                if listing is not value:
                    return columns
        return {}

    def headed(self, index: int, array: list[Member]) -> Headed:
        """What is suggested for each value in the member's array, by the value's `id`."""
        if bound := self._bound(index):
            return headings.of_parameters(array, self._suggested(bound))
        if columns := self.columns_of(index):
            return headings.under(array, columns)
        if not headings.are_rows(array):
            return {}
        rows = headings.without_title(array)
        if names := headings.header(rows, self._places):
            return headings.under(rows[1:], self._suggested(dict(enumerate(names))))
        return headings.in_pairs(rows, self._places)

    def _bound(self, index: int) -> dict[int, str]:
        key, value, _ = self._members[index]
        is_sequence = headings.is_array(value) or (type(value) is str and value.startswith(("(", "[")))
        if not (is_sequence and key and _holds_parameters(key)):
            return {}
        near = self._members[max(0, index - _NEARBY) : index][::-1] + self._members[index : index + _NEARBY]
        return _first_statement(near) or self._statement

    def _suggested(self, names: dict[int, str]) -> Columns:
        """A name that is inferred can only be a reason to mask, never to keep."""
        columns = {index: self._places.named(name) for index, name in names.items()}
        if any(map(_is_of_a_person, columns.values())):
            columns |= {index: (_PERSON,) for index, name in names.items() if name.lower() == "name"}
        return columns

    @cached_property
    def _listed(self) -> dict[int, list[tuple[list[Member], Columns]]]:
        """By their length: the arrays that list columns, and their suggestions. Those with any come first."""
        listed: dict[int, list[tuple[list[Member], Columns]]] = {}
        for listing, names in headings.column_lists(self._members):
            listed.setdefault(len(names), []).append((listing, self._suggested(dict(enumerate(names)))))
        return {width: sorted(found, key=lambda f: not any(f[1].values())) for width, found in listed.items()}

    @cached_property
    def _statement(self) -> dict[int, str]:
        return _first_statement(self._members)

    @cached_property
    def _are_probabilities(self) -> bool:
        return any(key and _is_probability(key) for key, _, _ in self._members)

    @cached_property
    def _owners(self) -> dict[str, Guess]:
        """Whose `name` it would be, for each dotted prefix among the keys."""
        found: dict[str, Guess] = {}
        for key, _, _ in self._members:
            guess = self._owner_of(self._place, key) if key else None
            if key and guess and found.get(prefix := key.rpartition(".")[0]) is not _PERSON:
                found[prefix] = guess
        return found

    def _tool_of(self, key: str) -> str | None:
        """Of a flattened call: `….function.name` stands beside `….function.arguments`."""
        name, tools = key.rpartition(".")[0] + ".name", self._places.tools
        return next((v for k, v, _ in self._members if k == name and type(v) is str and v in tools), None)


def _first_statement(members: list[Member]) -> dict[int, str]:
    return next((found for _, text, _ in members if type(text) is str and (found := bound_columns(text))), {})


def _is_of_a_person(guesses: tuple[Guess, ...]) -> bool:
    return any(guess.treatment in _ONLY_PEOPLE_HAVE and not guess.is_hint for guess in guesses)


def owner(key: str, place: Place) -> Guess | None:
    """Whose the `name` beside this field is."""
    if _is_of_a_person(place.guesses):
        return _PERSON
    return _THING if "".join(words_of(key.rpartition(".")[2])) in _ONLY_THINGS_HAVE else None


def siblings_matter(key: str | None, parent: Place, place: Place, places: Places) -> bool:
    """Whether `Siblings` may have anything to say about a member with this key."""
    if key and (key == "row" or _holds_parameters(key) or _repeats_a_token(key)):
        return True
    if parent.is_envelope:
        return False
    if key is None or key.lower() == "value":
        return True
    if key.endswith(".arguments"):
        return bool(places.tools)
    return key.rpartition(".")[2].lower() == "name" and not place.guesses and place.action != "keep"


def values_matter(members: list[Member], places: Places) -> bool:
    """Whether any member, at any depth, may be judged by a neighbour's value and not by keys alone.

    Layouts rely on this to know every case in which `Siblings` or `tool_among` reads a value.
    """
    is_pair = len(members) == 2 and headings.is_array(members) and type(members[0][1]) is not list
    if is_pair or headings.are_rows(members):
        return True
    for key, value, _ in members:
        is_object = type(value) is list and not headings.is_array(value)
        if key and (key.lower() == "value" or ((key == "row" or _holds_parameters(key)) and not is_object)):
            return True
        if key and type(value) is int and _repeats_a_token(key):
            return True
        if key and places.tools and (key in _TOOL_KEYS or key.endswith(".arguments")):
            return True
        if type(value) is list and values_matter(value, places):
            return True
    return False


def tool_among(members: list[Member], places: Places) -> str | None:
    for key, value, _ in members:
        if key in _TOOL_KEYS and type(value) is str and (tool := value.rpartition(" ")[2]) in places.tools:
            return tool
    return None

"""What a field's neighbours say about it."""

from collections.abc import Iterable

from spanmask.detect.words import is_commonplace
from spanmask.formats.document import Member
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


def owner(key: str, place: Place) -> Guess | None:
    """Whose the `name` beside this field is."""
    if any(guess.treatment in _ONLY_PEOPLE_HAVE and not guess.is_hint for guess in place.guesses):
        return _PERSON
    return _THING if "".join(words_of(key.rpartition(".")[2])) in _ONLY_THINGS_HAVE else None


def owners(keys: Iterable[tuple[str | None, Guess | None]]) -> dict[str, Guess]:
    """Whose `name` it would be, for each dotted prefix among the keys."""
    found: dict[str, Guess] = {}
    for key, guess in keys:
        if key and guess and found.get(prefix := key.rpartition(".")[0]) is not _PERSON:
            found[prefix] = guess
    return found


def matter_to(key: str | None, place: Place, places: Places) -> bool:
    if key is None or key.lower() == "value":
        return True
    if key.endswith(".arguments"):
        return bool(places.tools)
    return key.rpartition(".")[2].lower() == "name" and not place.guesses and place.action != "keep"


def turn_on_values(members: list[Member], places: Places) -> bool:
    """Whether anything here, at any depth, is judged by a neighbour's value and not by keys alone."""
    if len(members) == 2 and members[0][0] is None and type(members[0][1]) is not list:
        return True
    return any(
        (key and key.lower() == "value")
        or (key and places.tools and (key in _TOOL_KEYS or key.endswith(".arguments")))
        or (type(value) is list and turn_on_values(value, places))
        for key, value, _ in members
    )


def of_pair(members: list[Member], places: Places) -> tuple[Guess, ...]:
    """In `("cookie", ...)` the first names the second, unless both are names."""
    (_, name, _), (_, value, _) = members
    if type(name) is not str or len(name) > 40 or not name[:1].isalpha() or not (named := places.named(name)):
        return ()
    is_name = type(value) is str and (is_commonplace(value) or places.named(value))
    return () if is_name else tuple(guess for guess in named if not guess.is_hint)


def tool_beside(key: str, members: list[Member], places: Places) -> str | None:
    """Of a flattened call: `….function.name` stands beside `….function.arguments`."""
    name = key.rpartition(".")[0] + ".name"
    return next((v for k, v, _ in members if k == name and type(v) is str and v in places.tools), None)


def label_of_value(members: list[Member]) -> str:
    """In `{"key": "dob", "value": ...}` the value's real name is given beside it."""
    for key, value, _ in members[:8]:
        if key and type(value) is str and key.lower() in ("key", "name", "field", "label"):
            return value[:200]
    return ""


def tool_among(members: list[Member], places: Places) -> str | None:
    for key, value, _ in members:
        if key in _TOOL_KEYS and type(value) is str and (tool := value.rpartition(" ")[2]) in places.tools:
            return tool
    return None

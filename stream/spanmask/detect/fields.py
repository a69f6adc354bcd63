"""Whether a value is what its field's name says."""

import re
from collections.abc import Callable

from spanmask.detect.words import ORDINARY, plain_words
from spanmask.policy.places import Guess

Test = Callable[[str], object]

_AUTHORISATION_SCHEME = re.compile(
    r"(?i:bearer|basic|token|api-?key|bot|digest|negotiate|ntlm|oauth) +(?=\S)"
)
_NO_VALUE = frozenset(
    {"", "none", "null", "nil", "n/a", "unknown", "undefined", "true", "false"}
    | {"enabled", "disabled", "visible", "hidden", "required", "optional"}
)
_SQL_AND_TYPES = (
    "string str text varchar integer int int32 int64 i32 i64 bigint number numeric float64 f64 object array "
    "boolean uuid timestamp datetime64[ns] asc desc"
)
_TYPES_AND_GAPS = frozenset(f"{_SQL_AND_TYPES} {_SQL_AND_TYPES.upper()} NaN NaT <NA>".split())


def _is(regex: str) -> Test:
    return re.compile(regex).fullmatch


def is_unusual(value: str) -> bool:
    return not ORDINARY.issuperset(plain_words(value))


def _is_random(value: str) -> bool:
    return bool(_could_be_key(value)) and not any(
        len(word) > 3 and word in ORDINARY for word in plain_words(value)
    )


def _is_full_name(value: str) -> bool:
    words = value.replace(",", " ").split()
    is_titled = 1 < len(words) < 6 and words[0][0].isupper() and words[-1][0].isupper()
    return is_titled and bool(_is_name(value)) and is_unusual(value)


_is_name = _is(r"[^\d@/:=<>(){}\[\]\n]{1,100}")
_could_be_key = _is(r"(?=\D*+\d)(?=[^a-z]*+[a-z])[\w+/=.-]{12,}")
_is_token = _is(r"\S{1,200}")
_is_reference = _is(r"(?=\D*+\d)[\w#./:-]{1,64}(?: [\d-]{1,12}){0,6}")
_is_host_or_path = _is(r"\S*[a-zA-Z]\.[a-z]\S*|\d+(?:\.\d+){3}(?::\d+)?|localhost\S*|0x\w+|/\S*|\S*::\S*")
_is_short = _is(r"(?s).{1,200}")
_is_short_with_digits = _is(r"(?s)(?=(?:\D*+\d){4}).{4,100}")
# A name is believed unless the value clearly is something else, such as a paragraph, which is then scanned.
_BY_NAME: dict[str, Test] = {
    "account": _is_short,
    "order": _is_short,
    "user_id": _is_short,
    "email": lambda value: _is_token(value) and value.count("@") < 2 and ("@" in value or is_unusual(value)),
    "phone": _is_short_with_digits,
    "person": _is_short,
    "address": lambda value: len(value) < 500 and not _is_host_or_path(value),
    "dob": lambda value: len(value) < 100 and value.lower() not in ORDINARY,
    "card": _is_short_with_digits,
    "iban": _is_short_with_digits,
    "national_id": _is_short_with_digits,
    "ip": lambda _: False,  # the name only says that it is no street; the pattern knows which to leave
}
_BY_HINT: dict[str, Test] = {
    "person": _is_full_name,
    "user_id": lambda value: _is_token(value) and is_unusual(value) and not value.istitle(),
    "account": lambda value: len(value) > 4 and _is_reference(value),
    "order": lambda value: len(value) > 4 and value[0] != "-" and _is_reference(value),
    "address": _is(r"\d{1,5}\w? [A-Z][^\d\n=]{3,60}"),
    "card": _is(r"[\d -]{12,23}"),
    "secret": _is_random,
    "keep": _is_token,
}


_is_code = _is(r"[a-z]+(?:[._][a-z]+)+")
_SHORTEST_MESSAGE = {"account": 2, "order": 2, "user_id": 2, "address": 4}


def first_that_fits(guesses: tuple[Guess, ...], value: str) -> Guess | None:
    if value.lower() in _NO_VALUE or value in _TYPES_AND_GAPS:
        return None
    for guess in guesses:
        if guess.treatment != "keep" and _speaks_of_field(guess, value):
            continue
        if guess.spares_identifiers and _is_identifier(value):
            continue
        if (_BY_HINT if guess.is_hint else _BY_NAME).get(guess.treatment, bool)(value):
            return guess
    return None


def _is_identifier(value: str) -> bool:
    is_like_code = "_" in value or not value.islower() or value in ORDINARY
    return value[0].islower() and value.isidentifier() and is_like_code


def _speaks_of_field(guess: Guess, value: str) -> bool:
    """Source code, as in `user_id=ctx.user_id`, and messages, as in `{"order_id": "not found"}`."""
    if _is_code(value):
        return value.endswith(".id") or value.replace("_", "").endswith(guess.rule.removeprefix("name:"))
    words = _SHORTEST_MESSAGE.get(guess.treatment)
    return bool(words and value.count(" ") + 1 >= words and not value.istitle() and not is_unusual(value))


def past_scheme(text: str, start: int) -> int:
    """The word before a credential says what sort it is, and stays."""
    scheme = _AUTHORISATION_SCHEME.match(text, start)
    return scheme.end() if scheme else start

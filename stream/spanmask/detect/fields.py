"""Whether a value is what its field's name, or its label in prose, says."""

import re
from collections.abc import Callable, Iterator, Mapping

from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.patterns import DATE, POSTCODE
from spanmask.detect.words import ORDINARY, plain_words
from spanmask.nesting.folding import folded_regex
from spanmask.policy.places import Guess, Places
from spanmask.pseudonyms.kinds import Kind

Test = Callable[[str], object]

_NO_VALUE = frozenset({"", "none", "null", "nil", "n/a", "na", "unknown", "undefined", "true", "false"})
_SCHEMA_TYPES = frozenset({"string", "str", "integer", "int", "number", "object", "array", "boolean"})


def _is(regex: str) -> Test:
    return re.compile(regex).fullmatch


def _is_unusual(value: str) -> bool:
    return not ORDINARY.issuperset(plain_words(value))


def _is_full_name(value: str) -> bool:
    words = value.replace(",", " ").split()
    is_titled = 1 < len(words) < 6 and words[0][0].isupper() and words[-1][0].isupper()
    return is_titled and bool(_is_name(value)) and _is_unusual(value)


_is_name = _is(r"(?![a-z]+_)[^\d@/:=<>(){}\[\]\n]{1,100}")
_is_token = _is(r"\S{1,200}")
_is_reference = _is(r"(?=\D*+\d)[\w#./:-]{1,64}(?: [\d-]{1,12}){0,6}")
_is_digits = _is(r"(?=(?:\D*+\d){4})[\d\s().+*xX•/-]{4,40}(?:(?i:ext)\.? ?\d{1,6})?")
_is_host_or_path = _is(r"\S*[a-zA-Z]\.[a-z]\S*|[\d.]{7,}(?::\d+)?|localhost\S*|0x\w+|/\S*|\S*::\S*")
_ANY = _is(r"(?s).{1,4000}")
_BY_NAME: dict[str, Test] = {
    "account": _is(r"[\w#./:-]{1,64}(?: [\d-]{1,12}){0,6}"),
    "order": _is(r"[\w#./:-]{1,64}(?: [\d-]{1,12}){0,6}"),
    "user_id": _is(r".{1,200}"),
    "email": _is(r"[^\s,;<>]{1,200}@[^\s,;<>]{0,200}"),
    "phone": _is_digits,
    "person": _is_name,
    "address": lambda value: len(value) < 300 and not _is_host_or_path(value),
    "dob": _is(r"(?=\D*+\d).{1,60}"),
    "card": _is_digits,
    "iban": _is(r"(?=\D*+\d)[\w *-]{4,50}"),
    "national_id": _is(r"(?=\D*+\d)[\w ./*-]{4,40}"),
    "ip": lambda _: False,  # the name only says that it is no street; the pattern knows which to leave
}
_BY_HINT: dict[str, Test] = {
    "person": _is_full_name,
    "user_id": lambda value: _is_token(value) and _is_unusual(value) and not value.istitle(),
    "account": lambda value: len(value) > 4 and _is_reference(value),
    "order": lambda value: len(value) > 4 and _is_reference(value),
    "address": _is(r"\d{1,5}\w? [A-Z][^\d\n=]{3,60}"),
    "card": _is(r"[\d -]{12,23}"),
    "secret": _is(r"(?=\D*+\d)(?=[^A-Z]*+[A-Z]|[0-9a-f]{32})[\w+=-]{20,}|[\w-]{8,}\.[\w-]{8,}\.[\w-]{16,}"),
    "keep": _is_token,
}


def first_that_fits(guesses: tuple[Guess, ...], value: str) -> Guess | None:
    if value.lower() in _NO_VALUE or value in _SCHEMA_TYPES:
        return None
    for guess in guesses:
        if (_BY_HINT if guess.is_hint else _BY_NAME).get(guess.treatment, _ANY)(value):
            return guess
    return None


_LABEL = re.compile(r"""["'`*]{0,2} ?[:=](?:\*\*)?[ \t]*+""")
_label_words = re.compile(r"(?:[\w.-]{1,40} ){0,3}[\w.-]{1,60}\Z").search
_quoted = re.compile(r""""([^"\n]{1,500})"|'((?:[^'\n]|''|(?<=\w)'(?=\w)){1,500})'|`([^`\n]{1,500})`""").match
_CAPITALISED = r"[A-Z][A-Za-z'-]+(?: (?:(?:de|da|van|von|der|del|la|bin|al) )*[A-Z][A-Za-z'-]+){0,3}"
_TOKEN = r"""[^\s"'`,;&<>()\[\]{}]*[^\s"'`,;&<>()\[\]{}.:!?]"""
# How far a value without quotes reaches.
_UNQUOTED = {
    kind: folded_regex(regex)
    for kind, regex in {
        "person": _CAPITALISED,
        "dob": DATE,
        "address": rf"{POSTCODE}(?m:[.,;]|\r?$)|{_CAPITALISED}(?m:[.;]|\r?$)",
        "secret": r"""(?i:(?:bearer|basic|token) )?(?:\w+=[^\s;"']*; )*[^\s"'`]*[^\s"'`,;.]""",
        "phone": r"[+(]{0,2}\d[\d ().-]{5,22}\d",
        "card": r"\d[\d -]{10,22}\d",
        "account": r"#?[\w-]+(?: \d{3,4}\b)*",
        "iban": r"[A-Z]{2}\d\d(?: ?[A-Z\d]{1,4}){3,8}\b",
        "national_id": r"[A-Z\d]+(?:[ .-]?\d+)*[A-Z\d]*\b",
        "": _TOKEN,
    }.items()
}


class Labels:
    """Reads `label: value` and `label = 'value'` in prose, logs, SQL and header dumps by the fields' names."""

    def __init__(self, places: Places, kinds: Mapping[str, Kind]) -> None:
        self._places, self._kinds = places, kinds

    def find(self, text: str, folded: bytes) -> Iterator[Finding]:
        done = 0
        for separator in _LABEL.finditer(text) if ":" in text or "=" in text else ():
            at, start = separator.span()
            if at < done or (text[at - 1 : at].isdigit() and text[start : start + 1].isdigit()):
                continue
            label = _label_words(text[max(0, at - 40) : at])
            place = self._places.all[self._places.child(self._places.free_text, label[0])] if label else None
            for guess in place.guesses if place else ():
                if guess.treatment != "keep" and (finding := self._value(text, folded, start, guess)):
                    done = finding.end
                    yield finding
                    break

    def _value(self, text: str, folded: bytes, start: int, guess: Guess) -> Finding | None:
        if quoted := _quoted(text, start):
            start, end = quoted.span(quoted.lastindex or 0)
        elif match := _UNQUOTED.get(guess.treatment, _UNQUOTED[""]).match(folded[start : start + 4000]):
            end = start + len(match[0].rstrip(b".,;\r"))
        else:
            return None
        value = text[start:end].replace("''", "'")
        is_assigned = bool(quoted) or text[start - 1] == "="
        if not is_assigned and not _is_unusual(value) and not _ends_line(text, end, guess):
            return None
        if value[:1] in "?$%:{" and len(value) < 12 and guess.treatment != "secret":  # a bound parameter
            return None
        if not first_that_fits((guess,), value) or (not value.strip("?*$1234567890") and len(value) < 3):
            return None
        rank = Rank.CONTEXT if quoted or guess.treatment not in ("person", "address") else Rank.RECOGNISED
        return Finding(start, end, Value(self._kinds[guess.treatment], value, "field", guess.rule, rank))


def _ends_line(text: str, end: int, guess: Guess) -> bool:
    """An ordinary word after a label is usually the start of a sentence, but alone it is the value."""
    return not guess.is_hint and text[end : end + 1] in "\r\n"

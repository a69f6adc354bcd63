"""Names for values that have no key: the first of a pair, a label beside them, or a table's headings."""

import re
from collections.abc import Mapping
from typing import TypeGuard

from spanmask.detect.words import is_commonplace
from spanmask.formats.document import Member
from spanmask.nesting.literals import CLASS_KEY
from spanmask.nesting.opening import open_literal
from spanmask.policy.places import Guess, Places

_LABELS = frozenset({"key", "name", "field", "label", "column_name"})
_lists_columns = re.compile(
    r"(?i)(?:.*[._])?(?:col(?:umn)?s|col(?:umn)?_?(?:names|headers)|head(?:er|ers|ings)|fields|field_?names"
    r"|keys|schema|description|meta(?:data)?)"
).fullmatch


class Heading(str):
    """A key that is written somewhere else than beside its value."""


def is_array(value: object) -> TypeGuard[list[Member]]:
    return type(value) is list and bool(value) and value[-1][0] is None


def are_rows(members: list[Member]) -> bool:
    return is_array(members) and is_array(members[0][1])


def of_pair(members: list[Member], places: Places) -> tuple[Guess, ...]:
    """In `("cookie", ...)` the first names the second, unless both are names."""
    (_, name, _), (_, value, _) = members
    if type(name) is not str or len(name) > 40 or not name[:1].isalpha() or not (named := places.named(name)):
        return ()
    is_name = type(value) is str and (is_commonplace(value) or places.named(value))
    return () if is_name else tuple(guess for guess in named if not guess.is_hint)


def label_among(members: list[Member]) -> str:
    """In `{"key": "dob", "value": ...}` the value's real name is given beside it."""
    for key, value, _ in members[:8]:
        if key and type(value) is str and key.lower() in _LABELS:
            return value[:200]
    return ""


def columns_among(members: list[Member]) -> list[str]:
    """From `columns: ["a", "b"]`, `fields: [{"name": "a"}, …]`, `schema: {fields: …}` and their like."""
    for key, value, _ in members:
        if key and type(value) is list and _lists_columns(key):
            names = (
                [_name_of(column) for column in _cells(value)] if is_array(value) else columns_among(value)
            )
            if any(names):
                return names
    return []


def _name_of(column: object) -> str:
    if type(column) is str and column.startswith("{") and (opened := open_literal(column)):
        column = opened[0][1]  # an object that was left unread
    if type(column) is list:
        column = _cells(column)[0] if is_array(column) else label_among(column)
    return column[:100] if type(column) is str else ""


def _cells(row: object) -> list[object]:
    return [value for key, value, _ in row if key is None] if type(row) is list else []


def with_headings(rows: list[Member], columns: list[str], places: Places) -> list[Member]:
    """`columns` are those listed beside the rows. Without them, the first row may be a header."""
    if any(is_array(row) and len(row) == 2 and of_pair(row, places) for _, row, _ in rows):
        return rows
    first = _cells(rows[0][1])
    if len(columns) == len(first) and any(map(places.named, columns)) and columns[0] != first[0]:
        return headed(rows, dict(enumerate(columns)))
    names = [name for name in first if type(name) is str and len(name) <= 40]
    if len(names) < len(first) or not any(map(places.named, names)):
        return rows
    is_header = all(places.named(name) or is_commonplace(name) for name in names)
    return [rows[0], *headed(rows, dict(enumerate(names)))[1:]] if is_header else rows


def headed(array: list[Member], columns: Mapping[int, str]) -> list[Member]:
    """The values, or those of each row, with their columns for keys."""
    if are_rows(array):
        return [(key, _keyed(row, columns) if is_array(row) else row, handle) for key, row, handle in array]
    return _keyed(array, columns)


def _keyed(row: list[Member], columns: Mapping[int, str]) -> list[Member]:
    first = -1 if row[0][0] == CLASS_KEY else 0
    return [
        (Heading(columns[index]) if key is None and index in columns else key, value, handle)
        for index, (key, value, handle) in enumerate(row, first)
    ]

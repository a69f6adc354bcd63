"""Names for values that have no key: the first of a pair, a label beside them, or a table's headings."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeGuard

from spanmask.detect.words import is_commonplace
from spanmask.formats.document import Member
from spanmask.nesting.opening import open_literal
from spanmask.policy.places import Guess, Places

_SAMPLE_ROWS = 8
_LABELS = frozenset({"key", "name", "field", "label", "column_name"})
_lists_columns = re.compile(
    r"(?i)(?:.*[._])?(?:col(?:umn)?s|col(?:umn)?_?(?:names|headers)|head(?:er|ers|ings)|fields|field_?names"
    r"|keys|schema|description|meta(?:data)?)"
).fullmatch
_could_be_heading = re.compile(r"(?!.*\d{5})[^@\n]{0,60}").fullmatch


def is_array(value: object) -> TypeGuard[list[Member]]:
    return type(value) is list and bool(value) and value[-1][0] is None


def are_rows(value: object) -> TypeGuard[list[Member]]:
    return is_array(value) and is_array(value[0][1])


def of_pair(members: list[Member], places: Places) -> tuple[Guess, ...]:
    """In `("cookie", ...)` the first names the second, unless both are names."""
    (_, name, _), (_, value, _) = members
    if type(name) is not str or len(name) > 40 or not name[:1].isalpha() or not (named := places.named(name)):
        return ()
    if type(value) is str:
        wants_digits = named[0].treatment in ("account", "order")
        if (
            is_commonplace(value)
            or places.named(value)
            or (wants_digits and value.replace("_", "").isalpha())
        ):
            return ()
    return tuple(guess for guess in named if not guess.is_hint)


def label_among(members: list[Member]) -> str:
    """In `{"key": "dob", "value": ...}` the value's real name is given beside it."""
    for key, value, _ in members[:8]:
        if key and type(value) is str and key.lower() in _LABELS:
            return value[:200]
    return ""


def column_lists(members: list[Member]) -> Iterator[tuple[list[Member], list[str]]]:
    """Each array like `columns: ["a", "b"]` or `schema: {fields: [{"name": "a"}, …]}`, and its names."""
    for key, value, _ in members:
        if key and type(value) is list and _lists_columns(key):
            if is_array(value):
                yield value, [_name_of(column) for _, column, _ in _cells(value)]
            else:
                yield from column_lists(value)


def _name_of(column: object) -> str:
    if type(column) is str and column.startswith("{") and (opened := open_literal(column)):
        column = opened[0][1]  # an object that was left unread
    if type(column) is list:
        column = _cells(column)[0][1] if is_array(column) else label_among(column)
    return column[:100] if type(column) is str else ""


def _cells(row: object) -> list[Member]:
    return [cell for cell in row if cell[0] is None] if type(row) is list else []


def width(array: list[Member]) -> int:
    return max(len(_cells(row)) for row in _rows(array)[:_SAMPLE_ROWS])


def _rows(array: list[Member]) -> list[object]:
    return [row for _, row, _ in array] if are_rows(array) else [array]


def header(rows: list[Member], places: Places) -> list[str]:
    """The first row's names, if it may be a header."""
    first, *others = (_cells(row) for row in _rows(rows)[:_SAMPLE_ROWS])
    names = [name for _, name, _ in first if type(name) is str and _could_be_heading(name)]
    if len(names) < len(first) or (len(first) == 2 and of_pair(first, places)):
        return []
    cells = (cell for row in others for _, cell, _ in row)
    are_mere_words = all(type(cell) is str and cell.islower() and is_commonplace(cell) for cell in cells)
    return [] if are_mere_words else names


def under(array: list[Member], columns: Mapping[int, tuple[Guess, ...]]) -> dict[int, tuple[Guess, ...]]:
    """What its column suggests for each value of the array, or of its rows, by the member's `id`."""
    return {
        id(cell): columns[index]
        for row in (_rows(array) if array and columns else ())
        for index, cell in enumerate(_cells(row))
        if index in columns
    }

"""Names for values that have no key: the first of a pair, a label beside them, or a table's headings."""

import re
from collections.abc import Iterator
from typing import TypeAlias, TypeGuard

from spanmask.detect.words import is_commonplace
from spanmask.formats.document import Member
from spanmask.nesting.opening import open_literal
from spanmask.policy.places import Guess, Places

# What is suggested for each column, by its number; and for each value, by its member's `id`.
Columns: TypeAlias = dict[int, tuple[Guess, ...]]
Headed: TypeAlias = dict[int, tuple[Guess, ...]]

_SAMPLE_ROWS = 8
_YEARS = range(1990, 2100)
_LABELS = frozenset({"key", "name", "field", "label", "column_name"})
_lists_columns = re.compile(
    r"(?i)(?:.*[._])?(?:col(?:umn)?s|col(?:umn)?_?(?:names|headers)|head(?:er|ers|ings)|fields|field_?names"
    r"|keys|schema|description|row_?type|(?:result_?set_?)?meta(?:data)?)"
).fullmatch
_could_be_heading = re.compile(r"(?!.*\d{5})[^@\n]{0,60}").fullmatch
_could_be_key = re.compile(r"(?!.*\d{3})[^\W\d][\w .-]{0,40}").fullmatch


def is_array(value: object) -> TypeGuard[list[Member]]:
    return type(value) is list and bool(value) and value[-1][0] is None


def are_rows(value: object) -> TypeGuard[list[Member]]:
    return is_array(value) and is_array(value[0][1])


def of_pair(members: list[Member], places: Places) -> tuple[Guess, ...]:
    """In `("cookie", ...)` the first names the second, unless both could be names."""
    named, value = _of_second(members, places), members[1][1]
    if not named or type(value) is not str:
        return named
    wants_digits = named[0].treatment in ("account", "order")
    is_name = is_commonplace(value) or (
        wants_digits and value.replace("_", "").isalpha() and not value.isupper()
    )
    return () if is_name else named


def _of_second(pair: list[Member], places: Places) -> tuple[Guess, ...]:
    (_, name, _), (_, value, _) = pair
    if type(name) is not str or len(name) > 40 or not name[:1].isalpha():
        return ()
    named = tuple(guess for guess in places.named(name) if not guess.is_hint)
    return () if named and type(value) is str and places.named(value) else named


def _are_pairs(rows: list[list[Member]]) -> bool:
    """Whether each has two cells, of which the first are all written alike, as keys are."""
    keys = [key for row in rows if len(row) == 2 and type(key := row[0][1]) is str and _could_be_key(key)]
    return len(keys) == len(rows) and len({key[0].isupper() for key in keys}) == 1


def in_pairs(rows: list[Member], places: Places) -> Headed:
    """A list of pairs is an object written another way, so there even an ordinary word is a value."""
    pairs = [_cells(row) for _, row, _ in rows]
    return {id(pair[1]): _of_second(pair, places) for pair in pairs} if _are_pairs(pairs) else {}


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


def without_title(rows: list[Member]) -> list[Member]:
    """A sheet may have a title and blank rows above its header."""
    wide = (index for index, (_, row, _) in enumerate(rows[:_SAMPLE_ROWS]) if len(_cells(row)) > 1)
    return rows[next(wide, 0) :]


def header(rows: list[Member], places: Places) -> list[str]:
    """The first row's names, if it may be a header."""
    first, *others = sample = [_cells(row) for _, row, _ in rows[:_SAMPLE_ROWS]]
    names = [str(name) for _, name, _ in first if _is_heading(name)]
    if len(names) < len(first):
        return []
    if len(first) == 2 and _of_second(first, places) and not is_commonplace(names[1]):
        are_written_alike = names[0][:1].isupper() == names[1][:1].isupper()
        if _are_pairs(sample) or not are_written_alike:
            return []
    cells = (cell for row in others for _, cell, _ in row)
    are_mere_words = all(type(cell) is str and cell.islower() and is_commonplace(cell) for cell in cells)
    return [] if are_mere_words else names


def _is_heading(cell: object) -> bool:
    return bool(_could_be_heading(cell)) if type(cell) is str else type(cell) is int and cell in _YEARS


def under(array: list[Member], columns: Columns) -> Headed:
    """What its column suggests for each value of the array, or of its rows."""
    return _by_column(_rows(array) if array else [], columns)


def of_parameters(array: list[Member], columns: Columns) -> Headed:
    """An array among them is one value, as for `= ANY($1)`, unless each is the row for one execution."""
    are_arrays = all(type(value) is list for _, value, _ in array)
    is_one_row = len(array) == len(columns) and not (are_arrays and width(array) == len(columns))
    return _by_column([array], columns) if is_one_row else under(array, columns)


def _by_column(rows: list[object], columns: Columns) -> Headed:
    return {
        id(cell): columns[index] for row in rows for index, cell in enumerate(_cells(row)) if index in columns
    }

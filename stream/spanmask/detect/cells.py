"""Values in text whose name stands elsewhere: in a table's heading, an XML tag or an SQL statement."""

import re
from collections.abc import Iterator

from spanmask.detect.tables import cells_in_tables
from spanmask.detect.tables.lines import Cell, Named
from spanmask.nesting.sql import STRING_CHARACTER, bound_columns, inserted_values
from spanmask.policy.places import Guess

_ELEMENT = re.compile(
    r'<(?:\w{1,20}:)?([A-Za-z][\w-]{0,60})(?: name="([^"]{1,60})")?(?: [^<>]{0,200})?>([^<>]{1,500})</'
)
_INLINE_TAGS = r"(?:\s*+<(?:a|b|i|p|em|strong|span|code|div)\b[^<>]{0,500}+>){0,4}+"
_HTML_PART = re.compile(rf"(?i)<(table|tr|t[hd])\b[^<>]{{0,500}}+>{_INLINE_TAGS}([^<]{{0,500}}+)")

_COMPARISON = re.compile(r"[ \n](?i:i?like |<>|!=|in ?\()\s*+(?=N?')")
_compared_backwards = re.compile(r"""(?i:ton )?[)"`\]]{0,2}(\w++)""").match
_LISTED_STRING = re.compile(rf"N?'%?((?:(?!%'){STRING_CHARACTER}){{1,500}}+)%?'(\s*+,\s*+)?")
_LOGGED_PARAMETER = re.compile(rf"\$(\d{{1,4}}) = '({STRING_CHARACTER}{{1,500}}+)'")
_VIOLATED_KEY = re.compile(r"Key \(([^=\n]{1,200})\)=\(([^\n]{1,500}?)\)(?= |\.|$)")


def cells_in(text: str, named: Named) -> list[Cell]:
    cells: list[Cell] = []
    if "</" in text:
        cells += ((named(element[2] or element[1]), *element.span(3)) for element in _ELEMENT.finditer(text))
        cells += _html(text, named)
    if "ALUES" in text or "alues" in text:
        cells += ((named(column), start, end) for column, start, end in inserted_values(text))
    if "'" in text:
        cells += _comparisons(text, named)
    if "$1 = '" in text or "Key (" in text:
        cells += _postgres_details(text, named)
    text = text if "\n" in text else text.replace("\r", "\n")  # as spreadsheets on a Mac may end lines
    return cells + cells_in_tables(text, named) if "|" in text or "\n" in text else cells


def _html(text: str, named: Named) -> Iterator[Cell]:
    """A heading names the cells below it, or the one beside it."""
    columns: list[tuple[Guess, ...]] = []
    beside: tuple[Guess, ...] = ()
    row = column = 0
    for part in _HTML_PART.finditer(text):
        if (tag := part[1].lower()) == "table":
            columns, row = [], 0
        elif tag == "tr":
            row, column = row + 1, 0
        else:
            if tag == "td":
                yield (columns[column] if column < len(columns) else ()) or beside, *part.span(2)
            if row == 1:
                columns.append(named(part[2]) if tag == "th" else ())
            column += 1
        beside = named(part[2]) if tag == "th" else ()


def _comparisons(text: str, named: Named) -> Iterator[Cell]:
    for comparison in _COMPARISON.finditer(text):
        start, at = comparison.span()
        column = _compared_backwards(text[max(0, start - 60) : start][::-1])
        while column and (value := _LISTED_STRING.match(text, at)):
            yield named(column[1][::-1]), *value.span(1)
            at, column = value.end(), column if value[2] else None


def _postgres_details(text: str, named: Named) -> Iterator[Cell]:
    statement, columns = 0, {}
    for parameter in _LOGGED_PARAMETER.finditer(text):
        if parameter[1] == "1":
            columns = bound_columns(text[statement : parameter.start()])
        statement = parameter.end()
        yield named(columns.get(int(parameter[1]) - 1, "")), *parameter.span(2)
    for key in _VIOLATED_KEY.finditer(text):
        names, at = key[1].split(", "), key.start(2)
        for name, value in zip(names, key[2].split(", ", len(names) - 1), strict=False):
            yield named(name.partition("::")[0]), at, at + len(value)
            at += len(value) + 2

"""Values in text whose name stands elsewhere: in a table's heading, an XML tag or an SQL statement."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from spanmask.nesting.sql import bound_columns
from spanmask.policy.places import Guess

Named: TypeAlias = Callable[[str], tuple[Guess, ...]]
# What its name suggests, and its start and end.
Cell: TypeAlias = tuple[tuple[Guess, ...], int, int]

_ELEMENT = re.compile(
    r'<(?:\w{1,20}:)?([A-Za-z][\w-]{0,60})(?: name="([^"]{1,60})")?(?: [^<>]{0,200})?>([^<>]{1,500})</'
)
_HTML_PART = re.compile(r"(?i)<(table|tr|t[hd])\b[^<>]{0,500}+>([^<]{0,500}+)")

_INSERT = re.compile(r"(?i)\(([\w\s,\"`\[\].]{1,2000}+)\)\s*+values\s*+(?=\()")
_SQL_VALUE = re.compile(
    r"\s*+,?\s*+(\()?\s*+(?:[NE]?'((?:[^']|'')*+)'|((?:[^(),']|\([^()]*+\))++))\s*+(?:::\w+)?[,)]"
)
_COMPARISON = re.compile(r" (?:I?LIKE |i?like |<> ?|!= ?|IN ?\(|in ?\()\s*+(?=')")
_compared_backwards = re.compile(r"""(?i:ton )?[)"`\]]{0,2}(\w++)""").match
_LISTED_STRING = re.compile(r"'%?((?:[^'%]|''|%(?!')){1,500}+)%?'(\s*+,\s*+)?")
_LOGGED_PARAMETER = re.compile(r"\$(\d{1,4}) = '((?:[^']|''){1,500}+)'")
_VIOLATED_KEY = re.compile(r"Key \(([^=\n]{1,200})\)=\(([^\n]{1,500}?)\)(?= |\.|$)")

_SIDEWAYS_ROW = re.compile(r"(?m)^\|([^|\n]{1,40}+)\|([^|\n]{1,200}+)\|[ \r]*+$(?!\n\|[ :]*-)")
_SERIES_ROW = re.compile(r"(?m)^(\w[\w.-]{0,40}+(?: \w++){0,3}+)  ++([^\r\n]{1,200}+)")
_HEADER = re.compile(r"(?m)^[|│]?[\w *\"'.#-]{1,80}+([,|│\t;])(?:[\w *\"'.#-]{1,80}+\1?){1,60}+\r?\n")
_CELLS = {d: re.compile(rf""" *+(?:"([^"\n]*+)"|([^{d}\r\n]*+))(?:([{d}])|\r?\n|\Z)""") for d in ",|│\t;"}
_RULE = re.compile(r"(?:[-+=|: \u2500-\u257f]{3,}+\r?\n)*+")
_ALIGNED_HEADER = re.compile(r"(?m)^[\w #.-]{3,400}+\r?\n")
_LINE = re.compile(r"[^\r\n]++(?:\r?\n)?")
_CHUNK = re.compile(r"\S++(?: \S++)*+")  # between runs of spaces
_WORD = re.compile(r"\S++")


def cells_in(text: str, named: Named) -> list[Cell]:
    cells: list[Cell] = []
    if "</" in text:
        cells += ((named(element[2] or element[1]), *element.span(3)) for element in _ELEMENT.finditer(text))
        cells += _html(text, named)
    if "VALUES" in text or "values" in text:
        cells += _inserts(text, named)
    if "'" in text:
        cells += _comparisons(text, named)
    if "$1 = '" in text or "Key (" in text:
        cells += _postgres_details(text, named)
    if "|" in text:
        cells += _sideways(_SIDEWAYS_ROW, text, named)
    if "\n" in text:
        cells += _delimited(text, named)
        if "  " in text:
            cells += _sideways(_SERIES_ROW, text, named) if "dtype: " in text[-40:] else _aligned(text, named)
    return cells


def _html(text: str, named: Named) -> Iterator[Cell]:
    columns: list[tuple[Guess, ...]] = []
    row = column = 0
    for part in _HTML_PART.finditer(text):
        if (tag := part[1].lower()) == "table":
            columns, row = [], 0
        elif tag == "tr":
            row, column = row + 1, 0
        elif row == 1:
            columns.append(named(part[2]) if tag == "th" else ())
        elif (column := column + 1) <= len(columns) and tag == "td":
            yield columns[column - 1], *part.span(2)


def _inserts(text: str, named: Named) -> Iterator[Cell]:
    at = 0
    while insert := _INSERT.search(text, at):
        columns = [named(name.strip(' \n"`[]')) for name in insert[1].split(",")]
        at, column = insert.end(), 0
        while (value := _SQL_VALUE.match(text, at)) and (value[1] or text[at - 1] == ","):
            column = 0 if value[1] else column + 1
            at = value.end()
            if column < len(columns):
                yield columns[column], *value.span(value.lastindex or 0)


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


def _sideways(rows: re.Pattern[str], text: str, named: Named) -> Iterator[Cell]:
    """A name and its value on each line. Two names are a header."""
    for row in rows.finditer(text):
        if not (row[2].strip().isidentifier() and named(row[2])):
            yield named(row[1]), *row.span(2)


def _delimited(text: str, named: Named) -> Iterator[Cell]:
    at = 0
    while header := _HEADER.search(text, at):
        delimiter, at = header[1], header.end()
        names = header[0].rstrip("\r\n").split(delimiter)
        if delimiter == "," and any(name.count(" ") > 2 or name[:1] == " " for name in names):
            continue  # a sentence with commas
        columns = [named(name) for name in names]
        while any(columns) and at < len(text):
            row, end = _row(text, _past_rules(text, at), delimiter)
            if len(row) != len(columns):
                break
            yield from ((guesses, *span) for guesses, span in zip(columns, row, strict=True))
            at = end


def _past_rules(text: str, at: int) -> int:
    rules = _RULE.match(text, at)
    return rules.end() if rules else at


def _row(text: str, at: int, delimiter: str) -> tuple[list[tuple[int, int]], int]:
    row = []
    while cell := _CELLS[delimiter].match(text, at):
        row.append(cell.span(1 if cell[1] is not None else 2))
        at = cell.end()
        if not cell[3]:
            break
    return row, at


def _aligned(text: str, named: Named) -> Iterator[Cell]:
    """As a data frame prints: each value starts or ends where its heading does, but for an index."""
    at = 0
    while header := _ALIGNED_HEADER.search(text, at):
        names, at = header[0], header.end()
        if "  " not in names.rstrip():
            continue
        by_start, by_end = {}, {}
        for chunk in _CHUNK.finditer(names):
            by_start[chunk.start()] = named(chunk[0])
            for word in _WORD.finditer(names, *chunk.span()):
                by_end[word.end()] = named(names[chunk.start() : word.end()])
        while any(by_end.values()) and (line := _LINE.match(text, start := _past_rules(text, at))):
            spans = [chunk.span() for chunk in _CHUNK.finditer(line[0])]
            columns = [by_end.get(end, by_start.get(begin)) for begin, end in spans]
            if len(columns) < 2 or None in columns[1:]:
                break
            yield from ((g, start + s, start + e) for g, (s, e) in zip(columns, spans, strict=True) if g)
            at = line.end()

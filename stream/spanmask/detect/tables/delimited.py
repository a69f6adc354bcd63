"""Tables with a delimiter between their cells: CSV, TSV, Markdown and boxes."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import TypeAlias

from spanmask.detect.tables.lines import IN_HEADING, LINE, RULE, Cell, Named, past_rules
from spanmask.detect.words import is_commonplace

Span: TypeAlias = tuple[int, int]

_ODD_LINES = 3  # in a row, before a table counts as ended
_SPARE_CELLS = 20  # in one row, or stray quotes could make a row of all the text under every header

_SIDEWAYS_ROW = re.compile(r"(?m)^\|([^|\n]{1,40}+)\|([^|\n]{1,200}+)\|[ \r]*+(?:\n(?!\|[ :]*-)|\Z)")
_rule_is_near = re.compile(rf"(?m)(?:.{{0,400}}+\n)?{RULE}\r*+$").match  # a row of types may come between

_INDENTED_CODE = r"\t++[^\t\n]{0,400}+[\r\n]{1,8}+[\t})]"
_IN_LATER_HEADING = rf"(?:{IN_HEADING}++|(?!\1),)"  # by now the delimiter is known
_HEADER = re.compile(
    rf"(?m)^(?!{_INDENTED_CODE}){IN_HEADING}{{0,80}}+([,|\t;])(?=\1*+{IN_HEADING})"
    rf"(?:{_IN_LATER_HEADING}|\1){{1,400}}+\r*+\n"
)
_CELLS = {
    d: re.compile(
        rf""" *+(?:"((?:[^"]|""){{0,2000}}+)" *+|((?:[^{d}\r\n]++|(?<=\\)\|)*+))(?:([{d}])|\r*+\n|\r++|\Z)"""
    )
    for d in ",|\t;"
}
_is_data = re.compile(r"\W*+(?!(?:19|20)\d\d\b)\d|.*?(?:\d{5}|@)").match  # a year may be a heading
_is_plain_header = re.compile(r"(?i)\|?(?:[ *]*+[a-z][a-z_ *]*+\|?){2,}+\s*+").fullmatch


def sideways(text: str, named: Named) -> Iterator[Cell]:
    """A name and its value on each line."""
    goes_on_at = -1
    for row in _SIDEWAYS_ROW.finditer(text):
        value = row[2].strip()
        is_word = value.islower() and (len(value) < 3 or is_commonplace(value))
        is_header = is_word and row.start() != goes_on_at and _rule_is_near(text, row.end())
        if not (value.isidentifier() and (is_header or named(value))):
            yield named(row[1]), *row.span(2)
        goes_on_at = past_rules(text, max(goes_on_at, row.end()))


def in_columns(text: str, named: Named) -> Iterator[Cell]:
    at, body = 0, (0, 0)  # where a ruled table's next row would start, and its width: that is no header
    while header := _HEADER.search(text, at):
        delimiter, at = header[1], past_rules(text, header.end())
        names, is_ruled = header[0].rstrip("\r\n").split(delimiter), at > header.end()
        is_in_body = delimiter == "|" and not is_ruled and body == (header.start(), len(names))
        if is_in_body or (is_ruled and _is_plain_header(header[0])):
            body = at, len(names)
        if is_in_body or "/* " in header[0] or (delimiter == "," and _is_sentence(names)):
            continue
        columns = [() if delimiter != "|" and name.count(" ") > 2 else named(name) for name in names]
        values = {index for index, name in enumerate(names) if index and name.strip(' "*').lower() == "value"}
        for row, end in _rows(header, len(columns), named) if any(columns) or values else ():
            for index, (guesses, span) in enumerate(zip(columns, row, strict=False)):
                yield named(text[slice(*row[index - 1])]) if index in values else guesses, *span
            at = end


def _is_sentence(names: list[str]) -> bool:
    if not any(name[:1] == " " for name in names):
        return False
    is_typed_header = len(names) > 2 or any("_" in name for name in names)
    return not (is_typed_header and all(name.strip(' "').isidentifier() for name in names))


def _rows(header: re.Match[str], width: int, named: Named) -> Iterator[tuple[list[Span], int]]:
    """The cells and the end of each."""
    text, delimiter = header.string, header[1]
    is_tight = delimiter in ",;" and delimiter + " " not in header[0]
    most_odd = 0 if delimiter == "," and not is_tight else _ODD_LINES  # only a tight header is surely one
    at, odd, is_parted = header.end(), 0, False
    is_double_spaced = text.startswith(("\n", "\r"), at)
    while odd <= most_odd and at < len(text):
        row, at = _row(text, start := past_rules(text, at), delimiter, width + _SPARE_CELLS)
        is_parted |= text[start:at].isspace()
        if is_tight and (is_parted or len(row) != width):
            row = _rejoined(text, row)
        if len(row) != width:
            is_ragged = is_tight and not odd and len(row) > 1
            if not is_ragged or any(map(named, _as_headings(text, row))):
                odd += 1
                continue
        elif odd:
            names = _as_headings(text, row)
            is_plain = names and is_parted and not is_double_spaced and all(map(is_commonplace, names))
            if is_plain or any(map(named, names)) or past_rules(text, at) > at:
                break  # the next table's header
        yield row, at
        if text.find("\n", start, at - 1) >= 0:
            yield from ((line, at) for line in _without_quoting(text, start, at, delimiter, width))
        odd, is_parted = 0, False


def _row(text: str, at: int, delimiter: str, most: int) -> tuple[list[Span], int]:
    row: list[Span] = []
    while len(row) < most and (cell := _CELLS[delimiter].match(text, at)):
        row.append(cell.span(1 if cell[1] is not None else 2))
        at = cell.end()
        if not cell[3]:
            return row, at
    return [], text.find("\n", at) + 1 or len(text)


def _as_headings(text: str, row: list[Span]) -> list[str]:
    """Nothing, if a cell is plainly data."""
    cells = [text[slice(*span)] for span in row]
    return [] if any(map(_is_data, cells)) else cells


def _rejoined(text: str, row: list[Span]) -> list[Span]:
    """A comma with a space after it is punctuation that nobody quoted."""
    joined = row[:1]
    for start, end in row[1:]:
        joined.append((joined.pop()[0] if text[start - 1] == " " else start, end))
    return joined


def _without_quoting(text: str, start: int, end: int, delimiter: str, width: int) -> list[list[Span]]:
    """Two stray quotes make one row of several. Those, if each is as wide as the table."""
    rows = []
    for line in LINE.finditer(text, start, end):
        edges = accumulate((len(cell) + 1 for cell in line[0].split(delimiter)), initial=line.start())
        rows.append([(left, right - 1) for left, right in pairwise(edges)])
    return rows if all(len(row) == width for row in rows) else []

"""Tables drawn in plain text: with delimiters, in boxes, or aligned as a data frame prints."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from spanmask.detect.words import is_commonplace
from spanmask.policy.places import Guess

Named: TypeAlias = Callable[[str], tuple[Guess, ...]]
# What its name suggests, and its start and end.
Cell: TypeAlias = tuple[tuple[Guess, ...], int, int]
Span: TypeAlias = tuple[int, int]

_ODD_LINES = 2  # in a row, before a table counts as ended

_BOX_SIDE = re.compile("[│┃┆║]")
_RULES = re.compile(r"(?:[-+=|: \u2500-\u257f]{3,}+\r?\n)*+")
_SIDEWAYS_ROW = re.compile(r"(?m)^\|([^|\n]{1,40}+)\|([^|\n]{1,200}+)\|[ \r]*+$(?!\n\|[ :]*-)")
_RECORD = re.compile(r"(?m)^-\[ RECORD .*+(?:\n[^|\n]*+\|.*+)*+")
_EXPANDED_ROW = re.compile(r"(?m)^([^|\n]{1,60}+)\| ([^\r\n]{1,500}+)")

_NAME = r"""[\w *"'`.#()$%/:?-]"""
_HEADER = re.compile(rf"(?m)^\|?{_NAME}{{0,80}}+([,|\t;])(?:{_NAME}{{1,80}}+\1?){{1,60}}+\r?\n")
_CELLS = {
    d: re.compile(rf""" *+(?:"((?:[^"]|""){{0,2000}}+)"|([^{d}\r\n]*+))(?:([{d}])|\r?\n|\Z)""")
    for d in ",|\t;"
}

_ALIGNED_HEADER = re.compile(rf"(?m)^(?=[^\n]{{0,400}}?  \S){_NAME}{{3,400}}+\r?\n")
_SERIES_FOOTER = re.compile(r"(?m)^(?:Name: ([^,\n]{1,100}+), )?(?:Length: \d++, )?dtype: ")
_SERIES_ROW = re.compile(r"(\S++(?: \S++)*+)  ++([^\r\n]++)\r?\n")
_LINE = re.compile(r"[^\r\n]++(?:\r?\n)?")
_CHUNK = re.compile(r"\S++(?: \S++)*+")  # between runs of spaces
_WORD = re.compile(r"\S++")


def cells_in_tables(text: str, named: Named) -> list[Cell]:
    text = text if text.isascii() else _BOX_SIDE.sub("|", text)
    cells: list[Cell] = []
    if "-[ RECORD " in text:  # psql's expanded display, whose rows must not be taken for headers
        rows = [row for at in _RECORD.finditer(text) for row in _EXPANDED_ROW.finditer(text, *at.span())]
        cells += ((named(row[1]), *row.span(2)) for row in rows)
        text = _RECORD.sub(lambda record: "\n" * len(record[0]), text)
    cells += _sideways(text, named) if "|" in text else ()
    cells += _delimited(text, named)
    if "  " in text:
        at = 0
        for footer in _SERIES_FOOTER.finditer(text) if "dtype: " in text else ():
            rows = list(_series_rows(text, footer.start()))
            cells += ((named(row[1]) or named(footer[1] or ""), *row.span(2)) for row in rows)
            cells += _aligned(text, at, rows[-1].start() if rows else footer.start(), named)
            at = footer.end()
        cells += _aligned(text, at, len(text), named)
    return cells


def _sideways(text: str, named: Named) -> Iterator[Cell]:
    """A name and its value on each line. Two names are a header."""
    for row in _SIDEWAYS_ROW.finditer(text):
        value = row[2].strip()
        is_word = value.islower() and (len(value) < 3 or is_commonplace(value))
        if not (value.isidentifier() and (is_word or named(value))):
            yield named(row[1]), *row.span(2)


def _past_rules(text: str, at: int) -> int:
    rules = _RULES.match(text, at)
    return rules.end() if rules else at


def _delimited(text: str, named: Named) -> Iterator[Cell]:
    at = 0
    while header := _HEADER.search(text, at):
        delimiter, at = header[1], header.end()
        names = header[0].rstrip("\r\n").split(delimiter)
        if delimiter == "," and any(name.count(" ") > 2 or name[:1] == " " for name in names):
            continue  # a sentence with commas
        columns = [named(name) for name in names]
        end, odd = at, 0
        while any(columns) and odd <= _ODD_LINES and _LINE.match(text, end):
            row, end = _row(text, _past_rules(text, end), delimiter)
            if odd and any(named(text[slice(*span)]) for span in row):
                break  # the next table's header
            if len(row) == len(columns):
                yield from ((guesses, *span) for guesses, span in zip(columns, row, strict=True))
                at, odd = end, 0
            else:
                odd += 1


def _row(text: str, at: int, delimiter: str) -> tuple[list[Span], int]:
    row = []
    while cell := _CELLS[delimiter].match(text, at):
        row.append(cell.span(1 if cell[1] is not None else 2))
        at = cell.end()
        if not cell[3]:
            break
    return row, at


def _series_rows(text: str, end: int) -> Iterator[re.Match[str]]:
    """From the last upwards."""
    while end and (row := _SERIES_ROW.fullmatch(text, text.rfind("\n", 0, end - 1) + 1, end)):
        yield row
        end = row.start()


def _aligned(text: str, at: int, end: int, named: Named) -> Iterator[Cell]:
    """Each value starts or ends where its heading does, but for an index."""
    while header := _ALIGNED_HEADER.search(text, at, end):
        names, at, index = header[0], header.end(), ""
        while line := _LINE.match(text, at := _past_rules(text, at), end):
            if row := _flush_right(names, line[0]) or _in_chunks(names, line[0]):
                # In a transposed frame, the index holds the names.
                sideways = () if row[0][0] else named(line[0][: row[0][2]])
                for name, start, stop in row:
                    guesses = (named(name) or sideways) if name else named(index)
                    yield guesses, line.start() + start, line.start() + stop
            elif at == header.end() and names[0] == " " and line[0].rstrip().isidentifier():
                index = line[0]
            else:
                break
            at = line.end()


def _flush_right(names: str, line: str) -> list[tuple[str, int, int]]:
    """If every heading is one word that ends where a word of the line does. One space may then part cells."""
    headings, ends = list(_WORD.finditer(names)), {word.end() for word in _WORD.finditer(line, 0, len(names))}
    if (
        len(headings) < 2
        or len(line.rstrip()) != headings[-1].end()
        or any(h.end() not in ends for h in headings)
    ):
        return []
    start = line.rfind("  ", 0, headings[0].end()) + 1
    row = [("", 0, start)]
    for heading in headings:
        row.append((heading[0], start, start := heading.end()))
    return row


def _in_chunks(names: str, line: str) -> list[tuple[str, int, int]]:
    spans = [chunk.span() for chunk in _CHUNK.finditer(line)]
    by_start: dict[int, str] = {}
    by_end: dict[int, str] = {}
    for chunk in _CHUNK.finditer(names) if len(spans) > 1 else ():
        by_start[chunk.start()] = chunk[0]
        by_end |= {
            word.end(): names[chunk.start() : word.end()] for word in _WORD.finditer(names, *chunk.span())
        }
    row = [(by_end.get(end) or by_start.get(start, ""), start, end) for start, end in spans]
    return row if len(row) > 1 and all(name for name, _, _ in row[1:]) else []

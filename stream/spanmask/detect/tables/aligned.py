"""Tables whose columns are lined up with spaces, as a data frame or a series prints."""

import re
from collections.abc import Iterator

from spanmask.detect.tables.lines import IN_HEADING, Cell, Named, past_rules
from spanmask.detect.words import is_commonplace

# A frame that is too wide ends its header with a backslash, and goes on below.
_HEADER = re.compile(rf"(?m)^(?=[^\n]{{0,400}}?  \S)({IN_HEADING}{{3,400}}+)\\?\r?\n")
_SERIES_FOOTER = re.compile(r"(?m)^(?:Name: ([^,\n]{1,100}+), )?(?:Length: \d++, )?dtype: (int)?")
_SERIES_ROW = re.compile(r"(\S++(?: \S++)*+)  ++([^\r\n]++)\r?\n")
_NAME_AND_VALUE = re.compile(
    r"(?m)^(\w{1,40}+(?: \w{1,40}+){0,2}+)(?:\t|  ++)([\w+][^\s(]*+(?: [A-Z\d][^\s(]*+){0,3}+) *+\r?$"
    r"(?!\n\d)"  # a header, with numbers under it
)
_LINE_AND_END = re.compile(r"[^\r\n]++(?:\r?\n)?")
_CHUNK = re.compile(r"\S++(?: \S++)*+")  # between runs of spaces
_WORD = re.compile(r"\S++")
_is_index_name = re.compile(r"[^\W\d]\w*+(?: \w++){0,2}").fullmatch


def in_frames(text: str, named: Named) -> Iterator[Cell]:
    at = 0
    for footer in _SERIES_FOOTER.finditer(text) if "dtype: " in text else ():
        rows = list(_series_rows(text, at, footer.start()))
        top = rows[-1].start() if rows else footer.start()
        above = text[max(at, top - 100) : top].removesuffix("\n").rpartition("\n")[2].strip()
        index = named(above) if _is_index_name(above) else ()
        # No name is an integer, so such a series counts something about each column.
        has_counts = footer[2] and any(g.treatment == "person" for row in rows for g in named(row[1]))
        for row in rows:
            yield index, *row.span(1)
            is_count = has_counts and len(row[2]) < 4
            yield () if is_count else named(row[1]) or named(footer[1] or ""), *row.span(2)
        yield from _aligned(text, at, top, named)
        at = footer.end()
    yield from _aligned(text, at, len(text), named)


def beside_names(text: str, named: Named) -> Iterator[Cell]:
    """A name, a gap and a value. Ordinary words after the gap are more often a heading or an explanation."""
    for pair in _NAME_AND_VALUE.finditer(text):
        if (guesses := named(pair[1])) and not is_commonplace(pair[2]) and not named(pair[2]):
            is_header = pair[0].isupper() and " " in pair[2]
            yield () if is_header else guesses, *pair.span(2)


def _series_rows(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """From the last upwards."""
    while end and (line := text.rfind("\n", 0, end - 1) + 1) >= start:
        if not (row := _SERIES_ROW.fullmatch(text, line, end)):
            break
        yield row
        end = line


def _aligned(text: str, at: int, end: int, named: Named) -> Iterator[Cell]:
    """Each value starts or ends where its heading does, but for an index."""
    while header := _HEADER.search(text, at, end):
        names, at, index = header[1], header.end(), ""
        while line := _LINE_AND_END.match(text, at := past_rules(text, at), end):
            row = _flush_right(names, line[0]) or _in_chunks(names, line[0])
            if not row and at == header.end() and line[0][0] != " " and "  " in line[0].rstrip():
                # The header has lost its indent, or gained a prefix.
                width = len(line[0].rstrip())
                row = _flush_right(names := names.rstrip().rjust(width)[-width:], line[0])
            if row:
                # In a transposed frame, the index holds the names.
                sideways = () if row[0][0] else named(line[0][: row[0][2]])
                for name, start, stop in row:
                    guesses = (named(name) or sideways) if name else named(index)
                    yield guesses, line.start() + start, line.start() + stop
            elif at == header.end() and names[0] == " " and _is_index_name(line[0].rstrip()):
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

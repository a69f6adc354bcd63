"""Tables drawn in plain text: with delimiters, in boxes, or aligned as a data frame prints."""

import re

from spanmask.detect.tables.aligned import beside_names, in_frames
from spanmask.detect.tables.delimited import in_columns, sideways
from spanmask.detect.tables.lines import LINE, Cell, Named

_BOX_SIDE = re.compile("[│┃┆║]")
_RECORD = re.compile(r"(?m)^-\[ RECORD .*+(?:\n[^|\n]*+\|.*+)*+")
_EXPANDED_ROW = re.compile(r"(?m)^([^|\n]{1,60}+)\| ([^\r\n]{1,500}+)")
_ONE_COLUMN = re.compile(r"(?m)^ ([^|\n]{1,60}+)\n-{3,}+\r?\n((?: .*+\n)++)\(\d++ rows?\)")  # from psql


def cells_in_tables(text: str, named: Named) -> list[Cell]:
    # Replacements keep the length, so that offsets hold.
    text = text if text.isascii() else _BOX_SIDE.sub("|", text).replace("\ufeff", "\n")
    cells: list[Cell] = []
    if "-[ RECORD " in text:  # psql's expanded display, whose rows must not be taken for headers
        rows = [row for at in _RECORD.finditer(text) for row in _EXPANDED_ROW.finditer(text, *at.span())]
        cells += ((named(row[1]), *row.span(2)) for row in rows)
        text = _RECORD.sub(lambda record: "\n" * len(record[0]), text)
    for table in _ONE_COLUMN.finditer(text) if "\n---" in text else ():
        cells += ((named(table[1]), *row.span()) for row in LINE.finditer(text, *table.span(2)))
    cells += sideways(text, named) if "|" in text else ()
    cells += in_columns(text, named)
    cells += in_frames(text, named) if "  " in text else ()
    cells += beside_names(text, named) if "  " in text or "\t" in text else ()
    return cells

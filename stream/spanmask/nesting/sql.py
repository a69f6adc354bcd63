"""Which column each bound parameter or inserted value of an SQL statement is meant for."""

import re
from collections.abc import Iterator

# Of a string. A quote inside a word ends nothing: it had a backslash, which may have been undone by now.
STRING_CHARACTER = r"(?:[^']|''|(?<=[\w\\])'(?=\w))"

_LONGEST_STATEMENT = 20_000
_VERB = re.compile(r"(?i)\b(?:(?:insert|replace)\s+(?:\w+\s+){0,2}into|update|select|delete\s+from)\s")
_CLAUSE = re.compile(r"(?i)\b(?:where|values|set)\b")
_COMMENT = r"--[^\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?"
_GAP = rf"(?:\s|{_COMMENT})*+"
_TOKEN = re.compile(
    f"'{STRING_CHARACTER}*+'? | {_COMMENT} |"
    r""" ::\w++
    | (?<!\w)(?P<mark>\?(?!\d) | %s\b | (?:[?$:]|@p)(?P<number>\d{1,5})\b)
    | (?P<values>\bvalues\b)
    | \b(?:i?like|in|not|is|between|and|any|lower|upper)\b | \w++(?=\()  # between a column and its value
    | (?P<name>[^\W\d]\w*+) | \d++ | [(),]""",
    re.IGNORECASE | re.VERBOSE,
)
_INSERT = re.compile(r"(?i)\(([\w\s,\"`\[\].]{1,2000}+)\)\s*+values\s*+(?=\()")
# Among values, little can follow a string, so a quote after a letter and before anything else is in it.
_APOSTROPHE = r"(?<=[a-z\\])'(?!\s*+(?:[,)\]:|]|--|/\*|(?i:as|collate)\s|\Z))"
_STRING = rf"""(?<![a-z]{{2}})'((?:{STRING_CHARACTER}|{_APOSTROPHE})*+)(?:'|(\Z))|"([^"\n]*+)\""""
_IN_ROW = re.compile(rf"{_STRING}|{_COMMENT}|(?P<mark>[][(),])|(?P<next>(?i:\binsert\s++into\b))")
# As in `'x'`, `DATE 'x'`, `crypt('x', …)` and `ARRAY['x', 'y']`.
_first_string = re.compile(rf"{_GAP}(?:\w*+\s*+[(\[]\s*+)*+(?:\w++\s*+)?(?:{_STRING})").match
_next_string = re.compile(rf"\s*+,\s*+(?:{_STRING})").match
_bare_value = re.compile(rf"{_GAP}((?:(?!--|/\*)[^\s']| ++(?!--|/\*)(?=[^\s']))++){_GAP}").fullmatch
_next_row = re.compile(rf"{_GAP},?{_GAP}(?=\()").match


def bound_columns(text: str) -> dict[int, str]:
    """By the parameter's index, from 0."""
    verb = _VERB.search(text, max(0, len(text) - _LONGEST_STATEMENT))
    if not verb or not _CLAUSE.search(text, verb.end()):
        return {}
    bound: dict[int, str] = {}
    listed: list[str] = []  # the names in the latest brackets
    inserted: list[str] = []  # the columns of an insert, while its values are read
    first = 0 if "@p0" in text else 1  # as .NET counts
    name, marks, depth, cell = "", 0, 0, 0
    for token in _TOKEN.finditer(text, verb.start()):
        if token["mark"]:
            index = int(token["number"]) - first if token["number"] else marks
            bound.setdefault(index, inserted[cell] if cell < len(inserted) else name)
            marks += 1
        elif token["values"]:
            inserted, listed, depth = listed, [], 0
        elif token["name"]:
            listed.append(name := token[0])
            inserted = inserted if depth else []
        elif token[0] == "(":
            depth += 1
            listed, cell = [], cell if depth > 1 else 0
        elif token[0] == ")":
            depth -= 1
        elif token[0] == ",":
            cell += depth == 1
    return bound


def inserted_values(text: str) -> Iterator[tuple[str, int, int]]:
    """The column, start and end of each."""
    at = 0
    while insert := _INSERT.search(text, at):
        columns, at = [name.strip(' \r\n\t"`[]') for name in insert[1].split(",")], insert.end()
        for cell, start, at in _cells(text, insert.end()):
            if cell < len(columns):
                yield from ((columns[cell], *span) for span in _values_in(text, start, at))


def _cells(text: str, start: int) -> Iterator[tuple[int, int, int]]:
    """The number in its row, the start and the end of each. The last may be cut off."""
    depth = cell = 0
    end = len(text)
    for token in _IN_ROW.finditer(text, start):
        if token["next"]:
            end = token.start()
            break
        if (mark := token["mark"]) in ("(", "["):
            if (depth := depth + 1) == 1:
                start, cell = token.end(), 0
        elif mark:
            if depth == 1:
                yield cell, start, token.start()
                start, cell = token.end(), cell + 1
            if mark != "," and not (depth := depth - 1) and not _next_row(text, token.end()):
                return
    yield cell, start, end


def _values_in(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    if not (string := _first_string(text, start, end)) and (bare := _bare_value(text, start, end)):
        yield bare.span(1)
    while string:
        left, right = string.span(3 if string[1] is None else 1)
        is_cut = string[2] is not None and "\n" in string[1]  # what follows its line is no longer SQL
        yield left, text.index("\n", left) if is_cut else right
        string = _next_string(text, string.end(), end)

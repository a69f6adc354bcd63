"""Which column each bound parameter or inserted value of an SQL statement is meant for."""

import re
from collections.abc import Iterator
from itertools import pairwise

# Of a string. A quote inside a word ends nothing: it had a backslash, which may have been undone by now.
STRING_CHARACTER = r"(?:[^']|''|(?<=[\w\\])'(?=\w))"

_LONGEST_STATEMENT = 20_000
_VERB = re.compile(r"(?i)\b(?:(?:insert|replace)\s+(?:\w+\s+){0,2}into|update|select|delete\s+from)\s")
_CLAUSE = re.compile(r"(?i)\b(?:where|values|set)\b")
_TOKEN = re.compile(
    f"'{STRING_CHARACTER}*+'? |"
    r""" --[^\n]*+ | /\*(?:[^*]|\*(?!/))*+ | ::\w++
    | (?<!\w)(?P<mark>\?(?!\d) | %s\b | (?:[?$:]|@p)(?P<number>\d{1,5})\b)
    | (?P<values>\bvalues\b)
    | \b(?:i?like|in|not|is|between|and|any|lower|upper)\b | \w++(?=\()  # between a column and its value
    | (?P<name>[^\W\d]\w*+) | \d++ | [(),]""",
    re.IGNORECASE | re.VERBOSE,
)
_INSERT = re.compile(r"(?i)\(([\w\s,\"`\[\].]{1,2000}+)\)\s*+values\s*+(?=\()")
# Among values, little can follow a string, so a quote after a letter and before anything else is in it.
_APOSTROPHE = r"(?<=[a-z\\])'(?!\s*+(?:[,)\]:|]|(?i:as|collate)\s|\Z))"
_IN_ROW = re.compile(rf"""'((?:{STRING_CHARACTER}|{_APOSTROPHE})*+)'?|"([^"]*+)"|[][(),]""")
_next_row = re.compile(r"\s*+,\s*+(?=\()").match


def bound_columns(text: str) -> dict[int, str]:
    """By the parameter's index, from 0."""
    verb = _VERB.search(text, max(0, len(text) - _LONGEST_STATEMENT))
    if not verb or not _CLAUSE.search(text, verb.end()):
        return {}
    bound: dict[int, str] = {}
    listed: list[str] = []  # the names in the latest brackets
    inserted: list[str] = []  # the columns of an insert, while its values are read
    name, marks, depth, cell = "", 0, 0, 0
    for token in _TOKEN.finditer(text, verb.start()):
        if token["mark"]:
            index = int(token["number"]) - 1 if token["number"] else marks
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
    return {index + 1: column for index, column in bound.items()} if -1 in bound else bound  # .NET has a @p0


def inserted_values(text: str) -> Iterator[tuple[str, int, int]]:
    """The column, start and end of each."""
    for insert, following in pairwise([*_INSERT.finditer(text), None]):
        assert insert
        columns = [name.strip(' \r\n\t"`[]') for name in insert[1].split(",")]
        for cell, start, end in _values(text, insert.end(), following.start() if following else len(text)):
            if cell < len(columns):
                yield columns[cell], start, end


def _values(text: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """By their number in the row. Of an expression, only its first string and those beside that."""
    depth = cell = strings_at = 0
    for token in _IN_ROW.finditer(text, start, end):
        if token.lastindex:
            if (strings_at := strings_at or depth) == depth:
                yield cell, *token.span(token.lastindex)
        elif token[0] in "([":
            start, cell = (start, cell) if depth else (token.end(), 0)
            depth += 1
        else:
            if depth == 1:
                if not strings_at and (bare := text[start : token.start()]).strip():
                    yield cell, token.start() - len(bare.lstrip()), start + len(bare.rstrip())
                start, cell, strings_at = token.end(), cell + 1, 0
            if token[0] != "," and not (depth := depth - 1) and not _next_row(text, token.end()):
                return

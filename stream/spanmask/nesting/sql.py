"""Which column each bound parameter of an SQL statement is meant for."""

import re

_LONGEST_STATEMENT = 20_000
_VERB = re.compile(r"(?i)\b(?:(?:insert|replace)\s+(?:\w+\s+){0,2}into|update|select|delete\s+from)\s")
_CLAUSE = re.compile(r"(?i)\b(?:where|values|set)\b")
_TOKEN = re.compile(
    r"""'[^']*+'|::\w++|(?P<mark>\?\d*+|%s\b|(?:[$:]|@p)\d++)|(?P<word>[^\W\d]\w*+)|(?P<sign>[(),;])""",
    re.IGNORECASE,
)
# These stand between a column and its value.
_OPERATORS = frozenset("like ilike in not is any all between and lower upper trim date cast coalesce".split())


def bound_columns(text: str) -> dict[int, str]:
    """By the parameter's index, from 0. Of several statements, the last that has any."""
    if not (verb := _VERB.search(text, max(0, len(text) - _LONGEST_STATEMENT))):
        return {}
    if not _CLAUSE.search(text, verb.end()):
        return {}
    bound: dict[int, str] = {}
    listed: list[str] = []  # the names in the latest brackets
    inserted: list[str] = []  # the columns of an insert, while its values are read
    last_word, marks, depth, cell = "", 0, 0, 0
    for token in _TOKEN.finditer(text, verb.start()):
        if token["mark"]:
            number = token[0].lstrip("?%s$:@pP")
            if not marks:
                bound = {}
            column = inserted[cell] if cell < len(inserted) else last_word
            bound.setdefault(int(number[:6]) - 1 if number else marks, column)
            marks += 1
        elif (word := (token["word"] or "").lower()) == "values":
            inserted, listed, depth = listed, [], 0
        elif word and word not in _OPERATORS:
            last_word = token[0]
            listed.append(last_word)
            inserted = inserted if depth else []
        elif token[0] == "(":
            depth += 1
            listed, cell = [], cell if depth > 1 else 0
        elif token[0] == ")":
            depth -= 1
        elif token[0] == ",":
            cell += depth == 1
        elif token[0] == ";":
            inserted, marks = [], 0
    return bound

"""Which column each bound parameter of an SQL statement is meant for."""

import re

# Of a string. A quote inside a word ends nothing: it had a backslash, which may have been undone by now.
STRING_CHARACTER = r"(?:[^']|''|(?<=[\w\\])'(?=\w))"

_LONGEST_STATEMENT = 20_000
_VERB = re.compile(r"(?i)\b(?:(?:insert|replace)\s+(?:\w+\s+){0,2}into|update|select|delete\s+from)\s")
_CLAUSE = re.compile(r"(?i)\b(?:where|values|set)\b")
_TOKEN = re.compile(
    f"'{STRING_CHARACTER}*+' |"
    r""" --[^\n]*+ | /\*(?:[^*]|\*(?!/))*+ | ::\w++
    | (?<!\w)(?P<mark>\?(?!\d) | %s\b | (?:[?$:]|@p)(?P<number>\d{1,5})\b)
    | (?P<values>\bvalues\b)
    | \b(?:i?like|in|not|is|between|and)\b | \w++(?=\()  # these stand between a column and its value
    | (?P<name>[^\W\d]\w*+) | \d++ | [(),]""",
    re.IGNORECASE | re.VERBOSE,
)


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
    return bound

"""Fields in text that is no literal: `label: value`, XML elements, SQL inserts and tables with a header."""

import re
from collections.abc import Iterator, Mapping

from spanmask.detect.fields import first_that_fits, is_unusual, past_scheme
from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.patterns import DATE, POSTCODE
from spanmask.nesting.folding import folded_regex
from spanmask.policy.places import Guess, Places
from spanmask.pseudonyms.kinds import Kind

_SEPARATOR = re.compile(r"""[:=](?:\*\*|>)?[ \t]*+""")
_label_backwards = re.compile(r""" ?["'`*]{0,2}([\w.-]++(?: [\w.-]++){0,2})""").match
_QUOTED = r""""([^"\n]{1,500}+)"|'((?:[^'\n]|''|(?<=\w)'(?=\w)){1,500}+)'|`([^`\n]{1,500}+)`"""
_quoted = re.compile(_QUOTED).match
_CAPITALISED = r"[A-Z][A-Za-z'-]+(?: (?:(?:de|da|van|von|der|del|la|bin|al) )*[A-Z][A-Za-z'-]+){0,3}"
_LINE_END = r"(?m:[.;]|\r?$)"
# How far a value without quotes reaches.
_UNQUOTED = {
    kind: folded_regex(regex)
    for kind, regex in {
        "person": _CAPITALISED,
        "dob": DATE + r"|\d{8}\b",
        "address": rf"{POSTCODE}(?:,|{_LINE_END})|{_CAPITALISED}{_LINE_END}",
        "secret": r"""(?:\w+=[^\s;"']*; )*[^\s"'`]*[^\s"'`,;.]""",
        "phone": r"[+(]{0,2}\d[\d ().-]{5,22}\d",
        "card": r"\d[\d -]{10,22}\d",
        "account": r"\d{1,4}(?: \d{3,4}\b)+|#?[\w.-]*\w",
        "iban": r"[A-Z]{2}\d\d(?: ?[A-Z\d]{1,4}){3,8}\b",
        "national_id": r"[A-Z\d]+(?:[ .-]?\d+)*[A-Z\d]*\b",
        "": r"""[^\s"'`,;&<>()\[\]{}]*[^\s"'`,;&<>()\[\]{}.:!?]""",
    }.items()
}
_is_call_or_look_up = re.compile(r"[a-z_][a-z_.]{0,80}+[(\[]").match
_NEXT_SETTING = re.compile(r"[;&][A-Za-z][\w ]{0,30}=")
_is_bound_parameter = re.compile(r"\?|\$\d+|%s|%\(\w+\)s|[:@]\w+|\$?\{\{?\w*\}?\}?|\*+").fullmatch

_ELEMENT = re.compile(
    r'<(?:\w{1,20}:)?([A-Za-z][\w-]{0,60})(?: name="([^"]{1,60})")?(?: [^<>]{0,200})?>([^<>]{1,500})</'
)
_SIDEWAYS_ROW = re.compile(r"(?m)^\|([^|\n]{1,40}+)\|([^|\n]{1,200}+)\|[ \r]*+$(?!\n\|[ :]*-)")
_INSERT = re.compile(r"(?i)\(([\w\s,\"`\[\].]{1,2000}+)\)\s*+values\s*+(?=\()")
_SQL_VALUE = re.compile(
    r"\s*+,?\s*+(\()?\s*+(?:[NE]?'((?:[^']|'')*+)'|((?:[^(),']|\([^()]*+\))++))\s*+(?:::\w+)?[,)]"
)
_HEADER = re.compile(r"(?m)^\|?[\w *\"'.#-]{1,40}+([,|\t;])(?:[\w *\"'.#-]{1,40}+\1?){1,60}+\r?\n")
_CELLS = {d: re.compile(rf""" *+(?:"([^"\n]*+)"|([^{d}\r\n]*+))(?:([{d}])|\r?\n|\Z)""") for d in ",|\t;"}


class Labels:
    def __init__(self, places: Places, kinds: Mapping[str, Kind]) -> None:
        self._places, self._kinds = places, kinds

    def find(self, text: str, folded: bytes) -> list[Finding]:
        findings = list(self._pairs(text, folded)) if ":" in text or "=" in text else []
        cells: list[tuple[tuple[Guess, ...], int, int]] = []
        if "</" in text:
            cells += self._elements(text)
        if "VALUES" in text or "values" in text:
            cells += self._inserts(text)
        if "\n" in text:
            cells += self._tables(text)
        if "|" in text:
            cells += ((self._places.named(row[1]), *row.span(2)) for row in _SIDEWAYS_ROW.finditer(text))
        for guesses, start, end in cells:
            written = text[start:end]
            start, end = end - len(written.lstrip(" *")), start + len(written.rstrip(" *"))
            if guesses and (finding := self._finding(text, start, end, guesses, Rank.CONTEXT)):
                findings.append(finding)
        return findings

    def _finding(
        self, text: str, start: int, end: int, guesses: tuple[Guess, ...], rank: Rank
    ) -> Finding | None:
        value = text[start:end].replace("''", "'")
        if (
            _is_bound_parameter(value)
            or not value.strip("-:")
            or not (guess := first_that_fits(guesses, value))
        ):
            return None
        return Finding(start, end, Value(self._kinds[guess.treatment], value, "field", guess.rule, rank))

    def _pairs(self, text: str, folded: bytes) -> Iterator[Finding]:
        done = 0
        for separator in _SEPARATOR.finditer(text):
            at, start = separator.span()
            if at < done or (text[at - 1 : at].isdigit() and text[start : start + 1].isdigit()):
                continue
            label = _label_backwards(text[max(0, at - 40) : at][::-1])
            for guess in self._places.named(label[1][::-1]) if label else ():
                if finding := self._value_after_label(text, folded, start, guess):
                    done = finding.end
                    yield finding
                    break

    def _value_after_label(self, text: str, folded: bytes, start: int, guess: Guess) -> Finding | None:
        kind = guess.treatment
        start = past_scheme(text, start) if kind == "secret" else start
        if quoted := _quoted(text, start):
            return self._finding(text, *quoted.span(quoted.lastindex or 0), (guess,), Rank.CONTEXT)
        if not (match := _UNQUOTED.get(kind, _UNQUOTED[""]).match(folded[start : start + 4000])):
            return None
        end = start + len(match[0].rstrip(b".,;\r"))
        if _is_call_or_look_up(text, start):
            return None
        if "=" in text[start - 2 : start]:
            next_setting = _NEXT_SETTING.search(text, start, end + 32)
            end = min(end, next_setting.start()) if next_setting else end
        elif guess.is_hint and kind == "user_id" and (text[start:end].isalpha() or text[start:end].isdigit()):
            return None  # "user:" also opens a turn in a transcript
        elif not is_unusual(text[start:end]):
            # An ordinary word after a colon mostly starts a sentence. It counts if little else follows.
            rest = text[start : start + 48].partition("\n")[0].rstrip()
            is_sentence = rest.count(" ") > (3 if kind == "secret" else 0) or len(rest) == 48
            if guess.is_hint or is_sentence or ")" in rest:
                return None
            end = start + len(rest)
        return self._finding(
            text, start, end, (guess,), Rank.RECOGNISED if kind in ("person", "address") else Rank.CONTEXT
        )

    def _elements(self, text: str) -> Iterator[tuple[tuple[Guess, ...], int, int]]:
        for element in _ELEMENT.finditer(text):
            yield self._places.named(element[2] or element[1]), *element.span(3)

    def _inserts(self, text: str) -> Iterator[tuple[tuple[Guess, ...], int, int]]:
        at = 0
        while insert := _INSERT.search(text, at):
            columns = [self._places.named(name.strip(' \n"`[]')) for name in insert[1].split(",")]
            at, column = insert.end(), 0
            while (value := _SQL_VALUE.match(text, at)) and (value[1] or text[at - 1] == ","):
                column = 0 if value[1] else column + 1
                at = value.end()
                if column < len(columns):
                    yield columns[column], *value.span(value.lastindex or 0)

    def _tables(self, text: str) -> Iterator[tuple[tuple[Guess, ...], int, int]]:
        at = 0
        while header := _HEADER.search(text, at):
            delimiter, at = header[1], header.end()
            names = header[0].rstrip("\r\n").split(delimiter)
            if delimiter == "," and any(name.count(" ") > 2 or name[:1] == " " for name in names):
                continue  # a sentence with commas
            columns = [self._places.named(name) for name in names]
            while any(columns) and at < len(text):
                row, end = _row(text, at, delimiter)
                if len(row) != len(columns):
                    break
                yield from ((guesses, *span) for guesses, span in zip(columns, row, strict=True))
                at = end


def _row(text: str, at: int, delimiter: str) -> tuple[list[tuple[int, int]], int]:
    row = []
    while cell := _CELLS[delimiter].match(text, at):
        row.append(cell.span(1 if cell[1] is not None else 2))
        at = cell.end()
        if not cell[3]:
            break
    return row, at

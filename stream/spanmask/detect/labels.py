"""Fields in text that is no literal: `label: value`, and the cells of tables."""

import re
from bisect import bisect
from collections.abc import Iterator, Mapping

from spanmask.detect.cells import cells_in
from spanmask.detect.fields import first_that_fits, is_unusual, past_scheme
from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.patterns import DATE, POSTCODE
from spanmask.detect.tables.lines import Cell
from spanmask.formats.document import Member
from spanmask.nesting.codecs import BETWEEN_LITERALS
from spanmask.nesting.folding import folded_regex
from spanmask.policy.places import Guess, Places
from spanmask.pseudonyms.kinds import Kind

_SEPARATOR = re.compile(r"""[:=](?:\*\*|>)?[ \t]*+""")
_label_backwards = re.compile(r""" ?["'`*)]{0,2}([\w.-]++(?: [\w.-]++){0,2})""").match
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
_is_call_or_look_up = re.compile(r"[a-z_][a-z_.]{0,80}+[(\[]|[A-Z]{2,12}+\((?:\?|\$\d|%s|[:@]\w++)[):]").match
_NEXT_SETTING = re.compile(r"[;&][A-Za-z][\w ]{0,30}=")
_is_bound_parameter = re.compile(
    r"\?|\$\d+|%s|%\(\w+\)s|[:@]\w+|\$?\{\{?(?:\w*| ?[\w.]+ ?\})\}?\}?|\*+"
).fullmatch
_is_bare_sql = re.compile(
    r"""(?<!["'`])(?:DEFAULT|CURRENT_[A-Z]+|[A-Za-z_]+\(\)|(?i:\w*char)\(\d+\))"""
).fullmatch
# Without padding, or the decimals that a data frame gives a column of integers.
_CELL_VALUE = re.compile(r"(?s)[ *]*+(?:(\d++)\.0|(.*[^ *]))[ *]*+")


class Labels:
    def __init__(self, places: Places, kinds: Mapping[str, Kind]) -> None:
        self._places, self._kinds = places, kinds

    def find(self, text: str, folded: bytes) -> list[Finding]:
        findings = list(self._pairs(text, folded)) if ":" in text or "=" in text else []
        return findings + self._in_cells(text, cells_in(text, self._places.named))

    def between(self, text: str, members: list[Member]) -> list[Finding]:
        """Only in cells, and only in those that lie in the prose between the literals."""
        prose = [(at.start, at.end) for _, _, at in members if at.codec is BETWEEN_LITERALS]
        cells = cells_in(text, self._places.named)
        return self._in_cells(
            text, [c for c in cells if c[2] <= prose[bisect(prose, (c[1], len(text))) - 1][1]]
        )

    def _in_cells(self, text: str, cells: list[Cell]) -> list[Finding]:
        findings = []
        for guesses, start, end in cells:
            if guesses and (value := _CELL_VALUE.fullmatch(text, start, end)):
                finding = self._finding(text, *value.span(value.lastindex or 0), guesses, Rank.CONTEXT)
                findings += [finding] if finding else []
        return findings

    def _finding(
        self, text: str, start: int, end: int, guesses: tuple[Guess, ...], rank: Rank
    ) -> Finding | None:
        value = text[start:end].replace("''", "'")
        if (
            _is_bound_parameter(value)
            or _is_bare_sql(text, start, end)
            or not value.strip("-:.…")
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

"""Readings of values that are replaced whole, and so need no scan."""

import base64
import re
from urllib.parse import unquote

from spanmask.detect.fields import past_scheme
from spanmask.detect.findings import Finding, Rank, Value
from spanmask.detect.readings import Reading
from spanmask.detect.scanner import Scanner
from spanmask.detect.words import ORDINARY
from spanmask.nesting.codecs import VERBATIM, escapes_in
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS, Kind

_cut_marker = re.compile(r"(?i)(?:\.\.\.|…)?\s*+[\[(<][^\])>]*truncated.*\Z|(?:\.\.\.|…)\Z").search
_cut_tail = re.compile(r"(?:(?<=\s)|^)(?:\S*[\dA-Z@_\x80-\U0010ffff]\S*)(?: [\d(+-]\S*){0,8} ?\Z").search


def of_field(text: str, kind: Kind, rule: str, scanner: Scanner) -> Reading:
    """All of the text is of this kind, unless its shape names another."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    is_secret = kind.name == "secret"
    start = past_scheme(text, start) if is_secret else start
    if not (written := text[start:end]):
        return Reading(text, [])
    if not is_secret:
        codec = escapes_in(written)
        written = unquote(codec.decode(written) if codec else written)
    value = scanner.shape_of(written, kind.name)
    if value is None or value.source != "placeholder":
        value = Value(value.kind if value else kind, written, "field", rule, Rank.FIELD)
    return Reading(text, scanner.without_left_alone(text, [Finding(start, end, value)]))


def of_bytes(data: bytes, media: Kind) -> Reading:
    text = base64.b64encode(data).decode()
    return Reading(text, [Finding(0, len(text), Value(media, text, "field", "bytes", Rank.FIELD))])


def with_cut_tail(reading: Reading) -> Reading:
    """Half a value matches no pattern, so the last word before a cut goes unless it is a plain one."""
    text = reading.text
    marker = _cut_marker(text, max(0, len(text) - 60))
    end = marker.start() if marker else len(text)
    tail = _cut_tail(text, max(0, end - 200), end)
    if not tail or tail[0].lower().rstrip(".,") in ORDINARY:
        return reading
    value = Value(BUILT_IN_KINDS["text"], tail[0], "limit", "cut_off", Rank.KNOWN_PART, False)
    return Reading(text, [Finding(*tail.span(), value)], [(reading, 0, len(text), VERBATIM, (), 0)])

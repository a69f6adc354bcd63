"""Second looks at what a pattern matched. Each returns where the value ends, or None if it is none."""

import functools
import importlib
import ipaddress
import re
from collections.abc import Callable

from stdnum import luhn, numdb
from stdnum.iso7064 import mod_97_10

from spanmask.detect.cues import cue_before
from spanmask.detect.words import ORDINARY
from spanmask.pseudonyms.canonical import digits
from spanmask.pseudonyms.dates import iso_date

Validator = Callable[[str, int, int], int | None]

DIGITS = re.compile(r"\d+")
_GROUPS = re.compile(r"[^\W_]+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_joined_before = re.compile(r"\d[.,:]\Z").search
_joined_after = re.compile(r"[.,:]\d").match
_decimal_before = re.compile(r"\d\.\Z").search
_decimal_after = re.compile(r"\.(?!0\b)\d").match
_with_stray_ending = re.compile(
    r"(.*@[^A-Z]+\.[a-z]{2,})\.(?:pdf|csv|txt|json|png|jpg|eml|[A-Z][a-z]+)"
).fullmatch
_is_issued = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5|6|2[2-7]|35)\d{14,17}|3[47]\d{13}|3[0689]\d{12}"
).fullmatch
has_date = re.compile(
    r"(?<!\d)(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d)(?!\d)"
    r"|^(?:19|20)\d\d ?[-/] ?(?:19|20)\d\d$|^\d\d?([-./])\d\d?\3\d\d(?: \d\d?)?$"
).search
_dates_an_event = re.compile(r"(?i)\b(?:on|in|of|since|from|until|by|dated):? \Z").search
_is_a_state = re.compile(r"\w+(?:ed|ing)|(?:in)?(?:correct|valid)|wrong|right|fine|weak|lost|gone").fullmatch
_FILE_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css")


def stands_alone(text: str, start: int, end: int) -> bool:
    """Not a piece of a decimal, a clock time or a UUID."""
    # Commas and colons also part long numbers in a row of data.
    before, after = (_decimal_before, _decimal_after) if end - start > 9 else (_joined_before, _joined_after)
    if before(text, max(0, start - 2), start) or after(text, end):
        return False
    uuids = _UUID.finditer(text, max(0, start - 36), end + 36)
    return not any(uuid.start() < end and start < uuid.end() for uuid in uuids)


def email(text: str, start: int, end: int) -> int | None:
    """Without a file type or the next sentence's first word, where one follows the domain."""
    address = _with_stray_ending(text, start, end)
    return address.end(1) if address else None if text.endswith(_FILE_TYPES, start, end) else end


def could_be_cut(text: str, start: int, end: int) -> int | None:
    return end if len(text) >= 64 else None  # nobody sets a shorter limit


def card(text: str, start: int, end: int) -> int | None:
    cue = cue_before(text, start)
    if cue.names_another_number or not stands_alone(text, start, end):
        return None
    # An expiry date may follow in the same run of digits.
    for group in reversed(list(DIGITS.finditer(text, start, end))):
        number = digits(text[start : group.end()])
        if 12 <= len(number) <= 19 and (cue.says == "card" or _is_issued(number)) and luhn.is_valid(number):
            return group.end()
    return end if cue == ("card", True) else None


def iban(text: str, start: int, end: int) -> int | None:
    if not (length := _iban_length(text[start : start + 2].upper())):
        return None
    groups = list(_GROUPS.finditer(text, start, end))
    number = ""
    for group in groups:
        number += group[0]
        if len(number) == length and mod_97_10.is_valid(number[4:] + number[:4]):
            return group.end()
    # Mistyped, or cut off by a length limit.
    is_cut = (
        (end >= len(text) - 1 or text.startswith(("...", "…"), end))
        and number.isupper()
        and len(digits(number)) > 4
    )
    if (is_cut and (start > 0 or len(number) > 14)) or cue_before(text, start).says == "iban":
        return next(group.end() for group in reversed(groups) if not group[0].isalpha())
    return None


@functools.lru_cache(1024)
def _iban_length(country: str) -> int:
    layout = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, DIGITS.findall(layout))) if layout else 0


def birth_date(text: str, start: int, end: int) -> int | None:
    cue = cue_before(text, start)
    year = max(map(int, DIGITS.findall(text, start, end)))
    if cue.says == "dob":
        return end if cue.is_adjacent or year < 2020 else None
    # In a chat, a full date long past most likely answers "and your date of birth?".
    is_long_past = 1920 < year < (2012 if len(text) < 200 else 2000)
    is_an_event = _dates_an_event(text, max(0, start - 12), start) or text[end : end + 1] == "T"
    return end if is_long_past and not is_an_event else None


def introduced_as(kind: str) -> Validator:
    def validate(text: str, start: int, end: int) -> int | None:
        return end if cue_before(text, start) == (kind, True) and stands_alone(text, start, end) else None

    return validate


def ip_address(text: str, start: int, end: int) -> int | None:
    try:
        address = ipaddress.ip_address(text[start:end])
    except ValueError:
        return None
    if address.is_loopback or address.is_unspecified or text.startswith("255.", start):
        return None
    if address.version == 6:
        return end if re.search("[0-9a-fA-F]{3}", text[start:end]) and digits(text[start:end]) else None
    is_longer = re.search(r"\d\.\Z", text[max(0, start - 2) : start]) or re.match(
        r"\.\d", text[end : end + 2]
    )
    is_pinned = re.search(r"(?:\b[A-Z][a-z]\w+/|[=~<>]=)\Z", text[max(0, start - 20) : start])
    return None if is_longer or is_pinned or cue_before(text, start) == ("version", True) else end


def identifier(text: str, start: int, end: int) -> int | None:
    written = text[start:end]
    is_number = (
        len(digits(written)) >= (5 if written[0].isdigit() else 3)
        and len(written) >= 5
        and not _joined_after(text, end)
    )
    return end if is_number and not (has_date(written) and iso_date(written)) else None


def has_digits(text: str, start: int, end: int) -> int | None:
    return end if len(digits(text[start:end])) >= 4 else None


def not_a_word(text: str, start: int, end: int) -> int | None:
    value = text[start:end].rstrip(".,;:!?)")
    is_words = all(word in ORDINARY for word in value.lower().split("-"))
    return None if is_words or len(value) < 3 or not value.strip("*") else start + len(value)


def stated_password(text: str, start: int, end: int) -> int | None:
    """An ordinary word is one too where it ends "my password is", unless it says how the password is."""
    word = text[start:end].rstrip(".,!")
    is_mine = (
        text[max(0, start - 15) : start].lower() == "my password is " and not text[end : end + 2].strip()
    )
    return start + len(word) if is_mine and not _is_a_state(word) else not_a_word(text, start, end)


def random_looking(text: str, start: int, end: int) -> int | None:
    value = text[start:end].rstrip(".")
    is_mixed = bool(digits(value)) or sum(map(str.isupper, value)) > 3
    return start + len(value) if is_mixed and not _UUID.fullmatch(value) else None


def binary(text: str, start: int, end: int) -> int | None:
    sample = text[start : min(end, start + 400)]
    return end if len(set(sample)) > 24 and sample.count("/") < len(sample) / 12 else None


def checked_by(country_module: str) -> Validator:
    """A national number that python-stdnum can check."""

    def validate(text: str, start: int, end: int) -> int | None:
        if cue_before(text, start).names_another_number or not stands_alone(text, start, end):
            return None
        is_longer = re.match(r"[ -]\d", text[end : end + 2]) or text[max(0, start - 2) : start - 1].isdigit()
        module = importlib.import_module(f"stdnum.{country_module}")
        return end if not is_longer and module.is_valid(text[start:end]) else None

    return validate

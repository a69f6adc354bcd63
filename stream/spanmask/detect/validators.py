"""Second looks at what a pattern matched. Each returns where the value ends, or None if it is none."""

import functools
import importlib
import ipaddress
import re
from collections.abc import Callable

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata
from stdnum import luhn, numdb
from stdnum.iso7064 import mod_97_10

from spanmask.detect.cues import cue_before
from spanmask.detect.words import ORDINARY
from spanmask.pseudonyms.canonical import digits
from spanmask.pseudonyms.dates import iso_date

Validator = Callable[[str, int, int], int | None]

_DIGITS = re.compile(r"\d+")
_GROUPS = re.compile(r"[^\W_]+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_joined_before = re.compile(r"\d[.,:]\Z").search
_joined_after = re.compile(r"[.,:]\d").match
_is_issued = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5|6|2[2-7]|35)\d{14,17}|3[47]\d{13}|3[0689]\d{12}"
).fullmatch
_has_date = re.compile(
    r"(?<!\d)(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d)(?!\d)"
    r"|^(?:19|20)\d\d ?[-/] ?(?:19|20)\d\d$|^\d\d?([-./])\d\d?\3\d\d(?: \d\d?)?$"
).search
_is_quantity = re.compile(r"\d+\.\d+(?:[ /-]+\d+(?:\.\d+)?)*|\d{1,3}(?:\.\d{1,3}){3}(?:/\d+)?").fullmatch
_is_plainly_phone = re.compile(r"\(\d{2,5}\)[ -]?\d[\d -]+|0[1-9]\d{0,4}(?:[ ./-]+\d{2,8})+").fullmatch
_is_grouped = re.compile(r"\d{2,5}(?:[ -]\d{2,7}){1,4}").fullmatch
_phone_word_after = re.compile(r"(?i)[ (-]{1,3}(?:office|fax|mobile|cell|home|work)\b").match
_EXTENSION = re.compile(r"(?i) ?(?:x|ext\.? ?)\d{1,6}\b")
_FILE_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".js", ".css")


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Not a piece of a decimal, a clock time or a UUID."""
    if _joined_before(text, max(0, start - 2), start) or _joined_after(text, end):
        return "," in (text[start - 1 : start], text[end : end + 1]) and end - start > 9
    uuids = _UUID.finditer(text, max(0, start - 36), end + 36)
    return not any(uuid.start() < end and start < uuid.end() for uuid in uuids)


def email(text: str, start: int, end: int) -> int | None:
    return None if text.endswith(_FILE_TYPES, start, end) else end


def could_be_cut(text: str, start: int, end: int) -> int | None:
    return end if len(text) >= 64 else None  # nobody sets a shorter limit


def card(text: str, start: int, end: int) -> int | None:
    cue = cue_before(text, start)
    if cue == ("other", True) or not _stands_alone(text, start, end):
        return None
    # An expiry date may follow in the same run of digits.
    for group in reversed(list(_DIGITS.finditer(text, start, end))):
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
    is_cut = end >= len(text) - 1 and number.isupper() and len(digits(number)) > 4
    if (is_cut and (start > 0 or len(number) > 14)) or cue_before(text, start).says == "iban":
        return next(group.end() for group in reversed(groups) if not group[0].isalpha())
    return None


@functools.lru_cache(1024)
def _iban_length(country: str) -> int:
    layout = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, _DIGITS.findall(layout))) if layout else 0


@functools.cache
def _national_lengths(calling_code: int) -> frozenset[int]:
    metadata = PhoneMetadata.metadata_for_region_or_calling_code(
        calling_code, COUNTRY_CODE_TO_REGION_CODE[calling_code][0]
    )
    lines = (metadata.mobile, metadata.fixed_line) if metadata else ()
    return frozenset(length for line in lines if line for length in line.possible_length)


def _with_extension(text: str, end: int) -> int:
    extension = _EXTENSION.match(text, end)
    return extension.end() if extension else end


def international_phone(text: str, start: int, end: int) -> int | None:
    number = digits(text[start:end])
    code = next((int(number[:n]) for n in (1, 2, 3) if int(number[:n]) in COUNTRY_CODE_TO_REGION_CODE), 0)
    if len(number) < 8 or text[start - 1 : start].isdigit() or _is_quantity(text, start + 1, end):
        return None
    # Other numbers may follow, so stop at the last group that gives a length in use there.
    for group in reversed(list(_DIGITS.finditer(text, start, end))[:9]) if code else ():
        national = digits(text[start : group.end()])[len(str(code)) :].lstrip("0")
        if len(national) in _national_lengths(code) and len(digits(text[group.end() : end])) != 1:
            return _with_extension(text, group.end())
    return _with_extension(text, end) if len(number) <= 17 else None


def north_american_phone(text: str, start: int, end: int) -> int | None:
    if cue_before(text, start) == ("other", True) or not _stands_alone(text, start, end):
        return None
    return _with_extension(text, end)


def national_phone(text: str, start: int, end: int) -> int | None:
    written = text[start:end]
    if _has_date(written) or _is_quantity(written) or not _stands_alone(text, start, end):
        return None
    size, cue = len(digits(written)), cue_before(text, start)
    if cue == ("phone", True) or _phone_word_after(text, end):
        is_phone = size <= 24
    elif cue == ("other", True) or size > 14 or _follows_code(text, start):
        is_phone = False
    elif written.isdigit():
        is_clock = size in (10, 13) and written.startswith(("16", "17", "18", "19"))
        is_phone = (cue.says == "phone" and size >= 9 and not is_clock) or _is_bare_mobile(
            text, start, written
        )
    elif cue.says == "phone" or _is_plainly_phone(written):
        is_phone = size >= 8
    else:
        is_round = all(group.endswith("0") for group in _DIGITS.findall(written)[1:])
        is_phone = 9 <= size <= 11 and bool(_is_grouped(written)) and not is_round
    return _with_extension(text, end) if is_phone else None


def _follows_code(text: str, start: int) -> bool:
    return start > 1 and text[start - 1] in "-_#/" and text[start - 2].isalnum()


def _is_bare_mobile(text: str, start: int, number: str) -> bool:
    """Eleven digits in a sentence, with a trunk zero or as China writes them, are seldom anything else."""
    return len(number) == 11 and len(text) > 11 and re.match("0[1-9]|1[3-9]", number) is not None


def birth_date(text: str, start: int, end: int) -> int | None:
    cue = cue_before(text, start)
    year = max(map(int, _DIGITS.findall(text, start, end)))
    if cue.says == "dob":
        return end if cue.is_adjacent or year < 2020 else None
    # A short message with a date long past is most likely the answer to "and your date of birth?".
    return (
        end if len(text) - (end - start) < 40 and 1900 < year < 2012 and text[end : end + 1] != "T" else None
    )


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
    is_number = len(digits(written)) >= 5 and not _joined_after(text, end)
    return end if is_number and not (_has_date(written) and iso_date(written)) else None


def has_digits(text: str, start: int, end: int) -> int | None:
    return end if len(digits(text[start:end])) >= 4 else None


def not_a_word(text: str, start: int, end: int) -> int | None:
    value = text[start:end].rstrip(".,;:!?)")
    is_words = all(word in ORDINARY for word in value.lower().split("-"))
    return None if is_words or len(value) < 3 or not value.strip("*") else start + len(value)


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
        if cue_before(text, start) == ("other", True) or not _stands_alone(text, start, end):
            return None
        is_longer = re.match(r"[ -]\d", text[end : end + 2]) or text[max(0, start - 2) : start - 1].isdigit()
        module = importlib.import_module(f"stdnum.{country_module}")
        return end if not is_longer and module.is_valid(text[start:end]) else None

    return validate

"""Validators for phone numbers, which have no checksum and look like many other things."""

import functools
import re

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata

from spanmask.detect.cues import cue_before
from spanmask.detect.validators import DIGITS, has_date, stands_alone
from spanmask.pseudonyms.canonical import digits

_is_quantity = re.compile(r"\d+\.\d+(?:[ /-]+\d+(?:\.\d+)?)*|\d{1,3}(?:\.\d{1,3}){3}(?:/\d+)?").fullmatch
# An area code in brackets, or a trunk or international prefix.
_is_plainly_phone = re.compile(
    r"(?:\d )?\(\d{2,5}\)[ -]?\d[\d -]+|00?[1-9]\d{0,4}(?:[ ./-]+\d{2,9})+"
).fullmatch
_is_grouped = re.compile(r"\d{2,5}(?:[ -]\d{2,7}){1,4}").fullmatch
_phone_word_after = re.compile(r"(?i)[ (-]{1,3}(?:office|fax|mobile|cell|home|work)\b").match
_EXTENSION = re.compile(r"(?i) ?(?:x|ext\.? ?)\d{1,6}\b")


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
    for group in reversed(list(DIGITS.finditer(text, start, end))[:9]) if code else ():
        national = digits(text[start : group.end()])[len(str(code)) :].lstrip("0")
        if len(national) in _national_lengths(code) and len(digits(text[group.end() : end])) != 1:
            return _with_extension(text, group.end())
    return _with_extension(text, end) if len(number) <= 17 else None


def north_american_phone(text: str, start: int, end: int) -> int | None:
    if cue_before(text, start).names_another_number or not stands_alone(text, start, end):
        return None
    return _with_extension(text, end)


def national_phone(text: str, start: int, end: int) -> int | None:
    end = _first_of_several(text, start, end)
    written = text[start:end]
    if has_date(written) or _is_quantity(written) or not stands_alone(text, start, end):
        return None
    size, cue = len(digits(written)), cue_before(text, start)
    if cue == ("phone", True) or _phone_word_after(text, end):
        is_phone = size <= 24
    elif cue.names_another_number or size > 15 or _follows_code(text, start):
        is_phone = False
    elif written.isdigit():
        is_clock = size in (10, 13) and written.startswith(("16", "17", "18", "19"))
        is_phone = (cue.says == "phone" and size >= 9 and not is_clock) or _is_bare_mobile(text, written)
    elif cue.says == "phone" or _is_plainly_phone(written):
        is_phone = size >= 8
    else:
        is_round = all(group.endswith("00") for group in DIGITS.findall(written)[1:])
        is_phone = 9 <= size <= 11 and bool(_is_grouped(written)) and not is_round
    return _with_extension(text, end) if is_phone else None


def _first_of_several(text: str, start: int, end: int) -> int:
    """Where the first ends, if the run is two phones with a space between them."""
    if 19 <= end - start <= 45:
        for space in re.compile(r" (?=0[1-9]|\(|\d{3}-)").finditer(text, start + 9, end - 4):
            if 9 <= len(digits(text[start : space.start()])) <= 11:
                return space.start()
    return end


def _follows_code(text: str, start: int) -> bool:
    return start > 1 and text[start - 1] in "-_#/" and text[start - 2].isalnum()


def _is_bare_mobile(text: str, number: str) -> bool:
    """Eleven digits in a sentence, with a trunk zero or as China writes them, are seldom anything else."""
    return len(number) == 11 and len(text) > 11 and re.match("0[1-9]|1[3-9]", number) is not None

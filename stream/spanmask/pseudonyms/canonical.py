"""Canonical forms: the one spelling of a value that is keyed.

Stored placeholders depend on every function here. A change must keep the test vectors.
"""

import ipaddress
import re
import unicodedata
from collections.abc import Callable

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

from spanmask.pseudonyms.dates import iso_date

Canonical = Callable[[str], str]

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_NOT_DIGIT = re.compile(r"\D+")
_EXTENSION = re.compile(r"(?i)(?<=\d)[\s,;(]{0,3}(?:x|ext\.?|extension|#)[\s:=]{0,2}\d{1,6}\)?$")
_INTERNATIONAL = re.compile(r"[^\d+＋]*(?:[+＋]|00)")
_CALLING_CODES = frozenset(map(str, COUNTRY_CODE_TO_REGION_CODE))
_DATA_URL_HEAD = re.compile(r"data:[^,]{0,200},")


def exact(value: str) -> str:
    return value.strip()


def lower(value: str) -> str:
    return value.strip().lower()


def words(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def digits(value: str) -> str:
    found = _NOT_DIGIT.sub("", value)
    return found if found.isascii() else "".join(str(int(digit)) for digit in found)


def alphanumeric(value: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", value)).upper()


def identifier(prefix: str) -> Canonical:
    # ORDER-7 does not start with the prefix ORD.
    head = re.compile(rf"(?i)^[\W_]*{re.escape(prefix)}(?![^\W\d_])")
    return lambda value: alphanumeric(head.sub("", value)).lstrip("0")


def phone(value: str) -> str:
    number = _EXTENSION.sub("", value.strip())
    if international := _INTERNATIONAL.match(number):
        number = digits(number[international.end() :])
        number = next((number[size:] for size in (1, 2, 3) if number[:size] in _CALLING_CODES), number)
    return digits(number).lstrip("0")[-10:]


def date(value: str) -> str:
    return iso_date(value) or "-".join(part.lstrip("0") for part in _NOT_ALPHANUMERIC.split(lower(value)))


def ip(value: str) -> str:
    try:
        address = ipaddress.ip_address(value.strip())
    except ValueError:
        return lower(value)
    return str(getattr(address, "ipv4_mapped", None) or address)


def secret(value: str) -> str:
    scheme, _, credential = value.strip().partition(" ")
    return credential.strip() if credential and scheme.lower() in ("bearer", "basic") else value.strip()


def media(value: str) -> str:
    """The base64 alone, so that one image is one placeholder in a data URL, bare or as bytes."""
    head = _DATA_URL_HEAD.match(value)
    return "".join(value[head.end() if head else 0 :].split()).rstrip("=")


FOR_USER_KINDS: dict[str, Canonical] = {
    "exact": exact,
    "lower": lower,
    "words": words,
    "digits": digits,
    "alphanumeric": alphanumeric,
}

"""Avro's single values: how each reads as text, and what stands in for a placeholder that it cannot hold.

A stand-in is drawn from a hash of the placeholder, so it is as keyed and as stable as that is. Where the type
has room it lies in a range that personal data does not, which tells it from an escape. Users store
stand-ins: none of this may change.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from spanmask.formats.document import Scalar

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
_TICKS = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
_MAX_DECIMAL_DIGITS = 1000
# Whole numbers that each type holds exactly.
_NUMBERS = {
    "int": range(-(2**31), -(2**30)),
    "long": range(-(2**63), -(2**62)),
    "float": range(-(2**24), -(2**23)),
    "double": range(-(2**53), -(2**52)),
}
_is_placeholder = re.compile(rb"<\w{1,40}:[A-Z2-7]{8,52}>").fullmatch


@dataclass(frozen=True, slots=True)
class Leaf:
    """The defaults describe null."""

    blank: Any = None  # left by a drop
    show: Callable[[Any], Scalar] | None = None  # None: as it is
    stand_in: Callable[[str], Any] = lambda _: None
    is_stand_in: Callable[[Any], object] = lambda _: False


def leaf_of(schema: Mapping[str, Any]) -> Leaf:
    """Of any single value but null and plain text. A logical type that does not suit its base is ignored."""
    base, size = schema["type"], schema.get("size")
    match base, str(schema.get("logicalType")).removeprefix("local-").split("-"):
        case "int", ["date"]:
            return _ranged(_days(3000, 9000), _within_calendar(_date))
        case "long", ["timestamp", unit] if unit in _TICKS:
            return _timestamp(_TICKS[unit])
        case ("int", ["time", "millis" as unit]) | ("long", ["time", "micros" as unit]):
            return Leaf(0, None, lambda text: _pick(range(_DAY * _TICKS[unit]), text))
        case "bytes" | "fixed", ["decimal"] if 0 < schema.get("precision", 0) <= _MAX_DECIMAL_DIGITS:
            return _decimal(schema["precision"], schema.get("scale", 0), size)
        case "string", ["uuid"]:
            return Leaf(str(UUID(int=0)), None, lambda text: str(_uuid(text)), _is_our_uuid)
        case "fixed", ["uuid"] if size == 16:
            return Leaf(
                bytes(16), _uuid_text, lambda t: _uuid(t).bytes, lambda v: _is_our_uuid(_uuid_text(v))
            )
        case "fixed", _:
            return _fixed(schema["size"])
        case "enum", _:
            return _enum(schema["symbols"], schema.get("default"))
        case "bytes", _:
            return Leaf(b"", None, str.encode, _is_placeholder)
        case "boolean", _:
            return Leaf(False, None, lambda _: False)
    return _ranged(_NUMBERS[base], None)


def as_placeholder(stand_in: Any) -> str:
    """A stand-in cannot be turned back, so it reads as a placeholder of no particular kind."""
    if isinstance(stand_in, bytes) and _is_placeholder(stand_in):
        return stand_in.decode()
    return f"<text:{base64.b32encode(_hash(repr(stand_in), 8)).decode()[:12]}>"


def _hash(placeholder: str, size: int) -> bytes:
    return hashlib.shake_256(placeholder.encode()).digest(size)


def _pick(choices: range, placeholder: str) -> int:
    return choices.start + int.from_bytes(_hash(placeholder, 16)) % (choices.stop - choices.start)


def _ranged(reserved: range, show: Callable[[Any], Scalar] | None) -> Leaf:
    return Leaf(0, show, lambda text: _pick(reserved, text), lambda v: reserved.start <= v < reserved.stop)


def _days(first_year: int, end_year: int) -> range:
    return range(*((date(year, 1, 1) - _EPOCH.date()).days for year in (first_year, end_year)))


def _date(days: int) -> str:
    return (_EPOCH + timedelta(days)).date().isoformat()


def _within_calendar(show: Callable[[int], str]) -> Callable[[int], Scalar]:
    def shown(number: int) -> Scalar:
        try:
            return show(number)
        except OverflowError:
            return number

    return shown


def _timestamp(ticks: int) -> Leaf:
    def show(number: int) -> str:
        return (_EPOCH + timedelta(microseconds=number * 10**6 // ticks)).isoformat() + "Z"

    days = _days(2200, 2260)  # nanoseconds run out in 2262
    return _ranged(range(days.start * _DAY * ticks, days.stop * _DAY * ticks), _within_calendar(show))


def _decimal(precision: int, scale: int, size: int | None) -> Leaf:
    reserved = range(1 - 10**precision, 1 - 9 * 10 ** (precision - 1))
    size = size or reserved.start.bit_length() // 8 + 1

    def show(raw: bytes) -> Scalar:
        if len(raw) > _MAX_DECIMAL_DIGITS:
            return raw
        text = format(Decimal(f"{int.from_bytes(raw, signed=True)}E{-scale}"), "f")
        whole, _, fraction = text.partition(".")
        return text if fraction.strip("0") else whole

    return Leaf(
        bytes(size),
        show,
        lambda text: _pick(reserved, text).to_bytes(size, signed=True),
        lambda raw: int.from_bytes(raw, signed=True) in reserved,
    )


def _uuid(placeholder: str) -> UUID:
    digits = _hash(placeholder, 11).hex()
    return UUID(f"ffffffff{digits[:4]}8{digits[4:7]}8{digits[7:]}")  # version 8 is for custom ones


def _uuid_text(raw: bytes) -> str:
    return str(UUID(bytes=raw))


_is_our_uuid = re.compile(r"f{8}-[0-9a-f]{4}-8[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}").fullmatch


def _fixed(size: int) -> Leaf:
    mark = b"\xff" * min(4, (size + 3) // 4)
    return Leaf(
        bytes(size), None, lambda text: mark + _hash(text, size - len(mark)), lambda v: v.startswith(mark)
    )


def _enum(symbols: list[str], default: str | None) -> Leaf:
    blank = symbols.index(default) if default else 0
    return Leaf(blank, dict(enumerate(symbols)).__getitem__, lambda text: _pick(range(len(symbols)), text))

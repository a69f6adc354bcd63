"""Makes a masked record fit its topic. Placeholders can be longer than what they replace."""

from collections.abc import Callable, Iterator
from typing import Any

from spanmask.errors import BadRecordError
from spanmask.formats.document import KEY_ID_STAMP, Decoder, Document, Member

PLACEHOLDER_BYTES = 64  # more than any takes


def fit(masked: bytes, room: int, decode: Decoder, replace: Callable[[str], str]) -> list[bytes]:
    """Records of at most `room` bytes with all the same spans, in order. `replace` makes a placeholder."""
    if len(masked) <= room:
        return [masked]
    document = decode(masked)
    entries = [item for item in document.items if item.role != "resource"]
    if len(entries) > 1:
        middle = len(entries) // 2
        halves = [document.encode(entries[:middle]), document.encode(entries[middle:])]
        # Otherwise the bulk is in a resource, which every part would repeat.
        if len(halves[0]) + len(halves[1]) - len(masked) < 0.9 * room:
            del document, entries
            return [part for half in halves for part in fit(half, room, decode, replace)]
        document.items = [item for item in document.items if item.role == "resource"]
    smaller = _shrink(document, room, replace)
    if len(smaller) >= len(masked):
        raise BadRecordError("too_large", "a span does not fit the topic even without its largest fields")
    return fit(smaller, room, decode, replace)


def _shrink(document: Document, room: int, replace: Callable[[str], str]) -> bytes:
    fields = [field for item in document.items for field in _fields(item.members)]
    large = sorted((f for f in fields if len(f[0]) > PLACEHOLDER_BYTES), key=lambda field: -len(field[0]))
    measure_at = 1
    for count, (text, handle) in enumerate(large, 1):
        document.write(handle, replace(text))
        if count == measure_at:
            if len(encoded := document.encode()) <= room:
                return encoded
            measure_at += 1 + count // 4  # ever more rarely, or many fields would take quadratic time
    return document.encode()


def _fields(members: list[Member]) -> Iterator[tuple[str, Any]]:
    """What may be replaced, as text. A list or object counts as one field unless one member is most of it."""
    for _, value, handle in members:
        if type(value) is not list:
            yield _text(value), handle
            continue
        inner = list(_fields(value))
        text = _text(value) if handle is not None else ""
        stamped = any(key == KEY_ID_STAMP for key, _, _ in value)
        if handle is None or stamped or any(2 * len(part) > len(text) for part, _ in inner):
            yield from inner
        else:
            yield text, handle


def _text(value: Any) -> str:
    if type(value) is list:
        return ",".join(f"{key or ''}:{_text(inner)}" for key, inner, _ in value)
    return str(value)

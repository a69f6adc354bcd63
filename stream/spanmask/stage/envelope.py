"""A record's Kafka key and headers, which can hold personal data like its value."""

import re
from collections.abc import Collection

from spanmask.formats.avro import SCHEMA_ID_HEADER
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP, Document
from spanmask.masker import Engine
from spanmask.stage.progress import Headers

SOURCE_HEADER = "spanmask.source"
# The stage writes these itself, and an earlier one must not stand beside its own.
OWN_HEADERS = frozenset({SOURCE_HEADER, KEY_ID_STAMP, POLICY_STAMP, SCHEMA_ID_HEADER})

_ID = rb"(?:[0-9a-f]{16}){1,2}"
# These pass only in their exact form, which has no room for anything else.
TRACE_CONTEXT = {
    "traceparent": re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}"),
    "b3": re.compile(rb"[01d]|%s-%s(?:-[01d](?:-%s)?)?" % (_ID, _ID, _ID)),
    "x-b3-traceid": re.compile(_ID),
    "x-b3-spanid": re.compile(_ID),
    "x-b3-parentspanid": re.compile(_ID),
    "x-b3-sampled": re.compile(rb"[01]"),
}
_TRACE_ID = re.compile(rb"[0-9a-fA-F]{32}")


def mask_key(key: bytes, document: Document, engine: Engine) -> bytes:
    """Looking like a trace id is not enough: so do API keys, and hashes of e-mail addresses."""
    as_hex = key.hex() if len(key) == 16 else key.decode().lower() if _TRACE_ID.fullmatch(key) else None
    for item in document.items:
        if item.trace_id.lower() == as_hex:
            return key
    return engine.replace_whole(key, "key", document.timestamp).encode()


def mask_headers(
    headers: Headers, listed: Collection[str], engine: Engine, timestamp: float | None
) -> list[tuple[str, bytes | None]]:
    """`listed` is in lower case. Any other header is dropped."""
    kept: list[tuple[str, bytes | None]] = []
    for name, value in headers:
        lower = name.lower()
        if value and lower in TRACE_CONTEXT and TRACE_CONTEXT[lower].fullmatch(value):
            kept.append((name, value))
        elif lower in listed or lower == "tracestate":  # vendors put user ids in the trace state
            kept.append((name, value and _mask_bytes(value, engine, timestamp)))
    return kept


def _mask_bytes(value: bytes, engine: Engine, timestamp: float | None) -> bytes:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return engine.replace_whole(value, "text", timestamp).encode()
    return engine.mask_text(text, timestamp).encode()

"""Look in masked spans for what should never be there. Needs no key, and changes nothing."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spanmask.detect.findings import Rank, Value
from spanmask.detect.memory import Memory
from spanmask.examiner import Examiner, Field, sightings
from spanmask.formats.document import KEY_ID_STAMP, Document, Item
from spanmask.formats.json_tree import is_well_formed_id
from spanmask.policy.loading import Policy

FINDING_VERSION = 1
# Findings that are no kind of value.
UNSTAMPED, UNDROPPED, UNREADABLE = FAULTS = "unstamped", "undropped", "unreadable"

_is_plain_id = re.compile(r"[A-Za-z0-9_-]{0,64}").fullmatch


class Escape(NamedTuple):
    """Where something is, and of what kind. Never the value."""

    kind: str
    attribute: str = ""
    trace_id: str = ""
    span_id: str = ""

    def finding(self, **place: str | int) -> dict[str, Any]:
        """As it is stored. Later versions only add fields."""
        return {"version": FINDING_VERSION, **place, **self._asdict()}


class Tripwire:
    """For one thread at a time."""

    def __init__(self, policy: Policy) -> None:
        self.kinds = (*policy.kinds, *FAULTS)
        # A field that an allowlist should have dropped is searched like any other. No value is remembered.
        self._examiner = Examiner(policy.overlaid(unlisted="scan"), memory=Memory(max_entries=0))

    def escapes(
        self, documents: Sequence[Document], stamped: bool = True
    ) -> Iterator[tuple[Document, Escape]]:
        """Each kind once for each attribute of a span. With `stamped`, a span must carry a key id."""
        for document, item, fields in self._examiner.examine(documents):
            found = dict.fromkeys(
                (kind, path) for path, value in sightings(fields) if (kind := _escaped_kind(value))
            )
            if stamped and item.role != "resource" and not item.attributes.get(KEY_ID_STAMP):
                found[UNSTAMPED, KEY_ID_STAMP] = None
            if found:
                ids = _shown_ids(document, item, fields)
                yield from ((document, Escape(kind, path, *ids)) for kind, path in found)


def entries(document: Document) -> int:
    """How many spans and log records it holds."""
    return sum(item.role != "resource" for item in document.items)


def _escaped_kind(value: Value | None) -> str | None:
    """Only what is beyond doubt, since a finding pages someone."""
    if value is None:
        return UNDROPPED
    if value.rule in ("too_long", "too_deep"):
        return UNREADABLE
    is_sure = value.rank in (Rank.SHAPE, Rank.FIELD) or (value.rank, value.kind.name) == (
        Rank.CONTEXT,
        "secret",
    )
    return value.kind.name if is_sure and value.is_certain else None


def _shown_ids(document: Document, item: Item, fields: list[Field]) -> list[str]:
    if item.role == "resource":
        span = next((each for each in document.items if each.resource is item), item)
        return [id_ if is_well_formed_id(id_) else "*" for id_ in (span.trace_id, span.span_id)]
    # An id that is not well formed is a field like any other, and may be the very value that escaped.
    personal = {field.text for field in fields}
    return [
        id_ if _is_plain_id(id_) and id_ not in personal else "*" for id_ in (item.trace_id, item.span_id)
    ]

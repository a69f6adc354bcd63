"""What the span and log processors share: the two passes, and what happens when one fails."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from spanmask.errors import KeyUnavailableError
from spanmask.sdk.entries import Entry, Tree, attributes_of, plain
from spanmask.sdk.masker import Masker

_WARNING_SECONDS = 60

log = logging.getLogger("spanmask.sdk")


class Sourced(Protocol):
    @property
    def resource(self) -> Resource | None: ...
    @property
    def instrumentation_scope(self) -> InstrumentationScope | None: ...


Record = TypeVar("Record", bound=Sourced)
Source = tuple[Resource, InstrumentationScope | None]


@dataclass
class Passes(Generic[Record]):
    masker: Masker
    read: Callable[[Record, str], Entry]  # given the name of the tenant's attribute
    rebuild: Callable[[Record, Tree, Source], Record]
    dropped: int = 0
    _warned_at: float = float("-inf")

    def first(self, record: Record) -> Entry | None:
        """None if it failed, in which case the second pass does all the work."""
        try:
            entry = self.read(record, self.masker.scope.tenant_attribute)
            self.masker.first_pass(entry)
        except Exception:
            return None
        return entry

    def second(self, queued: Sequence[tuple[Record, Entry | None]]) -> list[Record]:
        """The masked records. One that cannot be masked is dropped, and takes no other with it."""
        try:
            return self._masked(queued)
        except Exception as error:
            if len(queued) > 1 and not isinstance(error, KeyUnavailableError):
                return [record for one in queued for record in self.second([one])]
            self.note_dropped(len(queued), error)
            return []

    def _masked(self, queued: Sequence[tuple[Record, Entry | None]]) -> list[Record]:
        name = self.masker.scope.tenant_attribute
        entries = [_copied(entry) if entry else self.read(record, name) for record, entry in queued]
        keys = [(id(record.resource), id(record.instrumentation_scope)) for record, _ in queued]
        by_source = {key: record for key, (record, _) in zip(keys, queued, strict=True)}
        trees = {key: _source_tree(record) for key, record in by_source.items()}
        self.masker.second_pass(entries, [trees[key] for key in keys])
        sources = {key: _source(tree) for key, tree in trees.items()}
        return [
            self.rebuild(record, entry.tree, sources[key])
            for (record, _), entry, key in zip(queued, entries, keys, strict=True)
        ]

    def note_dropped(self, count: int, error: Exception) -> None:
        self.dropped += count
        # Seldom, because this line may itself come back as a log record. An error's text may quote data.
        if time.monotonic() - self._warned_at > _WARNING_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("Dropped %d that could not be masked (%s).", self.dropped, type(error).__name__)


def _copied(entry: Entry) -> Entry:
    """A pass that fails half way must leave the queued entry as it was."""
    return replace(entry, tree=plain(entry.tree))


def tenant_of(attributes: Tree, record: Sourced, name: str) -> Any:
    tenant = attributes.get(name)
    return record.resource.attributes.get(name) if tenant is None and record.resource else tenant


def counting(attributes: Tree, dropped: int) -> Mapping[str, Any]:
    """The SDK reads the count of dropped attributes from their container."""
    if not dropped:
        return attributes
    bounded = BoundedAttributes(attributes=attributes)
    bounded.dropped = dropped
    return bounded


def _source_tree(record: Sourced) -> Tree:
    resource, scope = record.resource or Resource.get_empty(), record.instrumentation_scope
    tree: Tree = {"attributes": attributes_of(resource.attributes), "schema_url": resource.schema_url}
    if scope:
        about = {"name": scope.name, "version": scope.version, "schema_url": scope.schema_url}
        tree["scope"] = about | {"attributes": attributes_of(scope.attributes)}
    return tree


def _source(tree: Tree) -> Source:
    resource = Resource(tree["attributes"], tree.get("schema_url"))
    return resource, InstrumentationScope(**({"name": ""} | tree["scope"])) if "scope" in tree else None

"""Spans and log records as plain trees, which the engine reads as it reads OTLP."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from spanmask.detect.known import Lesson
from spanmask.formats.document import Item, Member
from spanmask.formats.json_tree import TreeDocument, member_of, members_of
from spanmask.formats.limits import MAX_DEPTH

Tree: TypeAlias = dict[str, Any]

TOO_DEEP = "(nested too deeply to examine)"
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy made of dicts, lists and exact scalars. Any other object becomes its text."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if not isinstance(value, Mapping | Sequence | Set):
        return str(value)
    if id(value) in within or len(within) >= MAX_DEPTH - 1:
        return TOO_DEEP
    within += (id(value),)
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(inner, within) for key, inner in value.items()}
    return [plain(inner, within) for inner in value]


def attributes_of(attributes: Mapping[str, Any] | None) -> Tree:
    """As `plain`, for the calling thread: most attributes are scalars already."""
    if not attributes:
        return {}
    copied = attributes.copy() if hasattr(attributes, "copy") else attributes
    is_flat = _SCALARS.issuperset(map(type, copied.values())) and {str}.issuperset(map(type, copied))
    return dict(copied) if is_flat else plain(copied)


@dataclass(slots=True)
class Entry:
    """A span or log record on its way through the two passes."""

    role: Literal["span", "log"]
    tree: Tree  # has `attributes`, and OTLP's other fields by their protobuf names
    trace_id: int
    span_id: int
    start_nanos: int
    tenant: Any  # as it was before masking, since the key may depend on it
    lessons: Set[Lesson] = frozenset()  # the values that the first pass took out


class Entries(TreeDocument):
    """Entries that are masked together, like those of one OTLP record."""

    def __init__(self, entries: Sequence[Entry], resources: Sequence[Tree], tenant_attribute: str) -> None:
        """`resources` holds each entry's, where many may be one object; or nothing, to leave them out."""
        super().__init__(None)
        shared = {id(tree): tree for tree in resources}
        owners = {key: Item("resource", _members(t), t["attributes"], t) for key, t in shared.items()}
        self.items = list(owners.values())
        for index, entry in enumerate(entries):
            item = Item(
                entry.role,
                _members(entry.tree),
                entry.tree["attributes"] | {tenant_attribute: entry.tenant},
                entry.tree,
                f"{entry.trace_id:032x}" if entry.trace_id else "",
                f"{entry.span_id:016x}" if entry.span_id else "",
                start_nanos=entry.start_nanos,
                resource=owners[id(resources[index])] if resources else None,
            )
            item.lessons = entry.lessons
            self.items.append(item)

    def stamp(self, item: Item, stamps: Mapping[str, str]) -> None:
        item.handle["attributes"].update(stamps)

    def encode(self, only: Sequence[Item] | None = None) -> bytes:
        raise TypeError("the application's exporter encodes these")


def _members(part: Tree) -> list[Member]:
    """The envelope has no handles, so that no policy can drop more of it than it could of OTLP's."""
    members: list[Member] = []
    for key, value in part.items():
        if not value:
            continue
        if key == "attributes":
            members.append((key, members_of(value), None))
        elif key == "events" or key == "links":
            members.append((key, [(None, _members(inner), None) for inner in value], None))
        elif key == "status" or key == "scope":
            members.append((key, _members(value), None))
        else:
            members.append(member_of(part, key))
    return members

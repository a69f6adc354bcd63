"""A run: the traces of some files, one a turn, as trees in the order things happened."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from spanmask.audit.samples import entries_of
from spanmask.audit.trees import Branch, Leaf, Step, branch_of, printable
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP, Document, Item
from spanmask.pseudonyms.scopes import SCOPE_STAMP

NAME, STATUS_CODE, RESOURCE = "$.name", "$.status.code", "$.resource"

_STAMPS = {prefix + stamp for stamp in (KEY_ID_STAMP, POLICY_STAMP, SCOPE_STAMP) for prefix in ("", "$.")}
_STATUS_CODES = {1: "ok", 2: "error"}
_names_input = re.compile(r"(?i)input|prompt|arg|instructions|quer|url|request|^\$\.name$").search
_names_output = re.compile(r"(?i)output|result|response").search


class Node:
    """A span or log record. A log record is a child of its span."""

    def __init__(self, item: Item, position: int) -> None:
        self.item = item
        self.position = position  # among the entries as they were read
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.turn = 0

    @cached_property
    def name(self) -> str:
        names = (value for key, value, _ in self.item.members if key in ("name", "event_name", "tool"))
        return printable(str(next(filter(None, names), self.item.get("event.name") or self.item.role)))

    @cached_property
    def fields(self) -> Branch:
        """Attributes by their keys, and the span's own fields after `$.`."""
        own = branch_of(self.item.members)
        attributes = own.pop("attributes") if isinstance(own.get("attributes"), dict) else {}
        fields: Branch = {f"$.{key}": tree for key, tree in own.items() if tree != Leaf("") and tree != {}}
        if code := _STATUS_CODES.get(_status_code(self.item.handle)):
            fields[STATUS_CODE] = Leaf(code)
        if self.item.resource and not self.parent:
            shared: Any = [(key, value, None) for key, value in self.item.resource.attributes.items()]
            fields[RESOURCE] = branch_of(shared)
        assert isinstance(attributes, dict)
        return {key: tree for key, tree in (fields | attributes).items() if key not in _STAMPS}


def is_input(key: Step) -> bool:
    """Whether the field was known when its span began, and so before anything that its children did."""
    return bool(_names_input(str(key)) and not _names_output(str(key)))


def masked_by(item: Item) -> str:
    """Names the key behind its placeholders. Empty for a raw span."""
    return str(item.attributes.get(SCOPE_STAMP) or item.attributes.get(KEY_ID_STAMP) or "")


def _status_code(span: Any) -> Any:
    """Formats leave it out of the members, since a number cannot be personal."""
    status = span.get("status") if isinstance(span, dict) else getattr(span, "status", None)
    code = status.get("code") if isinstance(status, dict) else getattr(status, "code", None)
    return code if isinstance(code, int) else None


class Run:
    def __init__(self, documents: Iterable[Document]) -> None:
        self.nodes = [Node(item, position) for position, item in enumerate(entries_of(documents))]
        self.roots = _linked(self.nodes)
        turns: dict[str, int] = {}
        for node, _ in self.walk():
            node.turn = turns.setdefault(node.item.trace_id, len(turns) + 1)

    @property
    def key_ids(self) -> set[str]:
        return {masked_by(node.item) for node in self.nodes}

    def walk(self) -> Iterator[tuple[Node, int]]:
        """Each node and its depth, parents first."""
        waiting = [(root, 0) for root in reversed(self.roots)]
        while waiting:
            node, depth = waiting.pop()
            yield node, depth
            waiting += [(child, depth + 1) for child in reversed(node.children)]


def _linked(nodes: list[Node]) -> list[Node]:
    """Give each node its parent and children, and return those that have no parent."""
    spans: dict[tuple[str, str], Node] = {}
    distinct = []
    for node in nodes:
        item = node.item
        has_id = item.role == "span" and item.span_id
        first = spans.setdefault((item.trace_id, item.span_id), node) if has_id else node
        # Delivery is at least once, so a span may be there twice.
        if first is node or branch_of(first.item.members) != branch_of(item.members):
            distinct.append(node)
    roots: list[Node] = []
    above: dict[Node, Node] = {}
    for node in sorted(distinct, key=_moment):
        item = node.item
        parent = spans.get((item.trace_id, item.span_id if item.role == "log" else item.parent_id))
        if parent and _top(parent, above) is not node:  # or the ids make a circle
            node.parent = above[node] = parent
            parent.children.append(node)
        else:
            roots.append(node)
    # One trace after another, even if a lost parent left one of them several roots.
    order = {trace: index for index, trace in enumerate(dict.fromkeys(r.item.trace_id for r in roots))}
    return sorted(roots, key=lambda root: order[root.item.trace_id])


def _top(node: Node, above: dict[Node, Node]) -> Node:
    while node in above:
        above[node] = above.get(above[node], above[node])
        node = above[node]
    return node


def _moment(node: Node) -> tuple[int, int]:
    # Plain spans may have a sequence number within their trace, and no time.
    sequence = node.item.attributes.get("seq")
    return node.item.start_nanos, sequence if isinstance(sequence, int) else 0

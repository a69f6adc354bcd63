"""What the JSON formats share: a parsed tree that is changed in place."""

import json
import re
from typing import Any

from spanmask.formats.document import Document, Member
from spanmask.formats.limits import MAX_DEPTH, too_deep

DROPPED: Any = object()

_is_id = re.compile(r"(?i)(?:0x)?(?:[0-9a-f]{16}){0,2}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def is_well_formed_id(value: Any) -> bool:
    return isinstance(value, str) and _is_id(value) is not None


def dump(tree: Any) -> bytes:
    # A string cut in the middle of an emoji holds half a surrogate pair, which only an escape can carry.
    return _encode(tree).encode("utf-8", "backslashreplace")


def members_of(tree: Any, depth: int = 0) -> Any:
    """Objects and arrays as members whose handle is the container and the key or index."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(tree, dict):
        return [member_of(tree, key, depth) for key in tree]
    if isinstance(tree, list):
        return [(None, members_of(value, depth + 1), (tree, index)) for index, value in enumerate(tree)]
    return tree


def member_of(tree: dict[str, Any], key: str, depth: int = 0) -> Member:
    value = tree[key]
    return key, value if type(value) is str else members_of(value, depth + 1), (tree, key)


class TreeDocument(Document):
    """Renames and drops wait for `tidy`, so that handles stay valid."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree
        self._untidy: dict[int, tuple[Any, dict[str, str]]] = {}

    def write(self, handle: Any, value: str) -> None:
        handle[0][handle[1]] = value

    def rename(self, handle: Any, key: str) -> None:
        self._new_keys(handle[0])[handle[1]] = key

    def drop(self, handle: Any) -> None:
        handle[0][handle[1]] = DROPPED
        self._new_keys(handle[0])

    def _new_keys(self, container: Any) -> dict[str, str]:
        return self._untidy.setdefault(id(container), (container, {}))[1]

    def tidy(self) -> Any:
        """The tree with all changes made."""
        while self._untidy:
            container, new_keys = self._untidy.popitem()[1]
            if isinstance(container, list):
                container[:] = [value for value in container if value is not DROPPED]
            else:
                kept = {new_keys.get(k, k): value for k, value in container.items() if value is not DROPPED}
                container.clear()
                container.update(kept)
        return self.tree

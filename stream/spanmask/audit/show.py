"""What a run's tools were given and returned, and where each placeholder occurs."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from spanmask.audit.runs import RESOURCE, STATUS_CODE, Node, Run, is_input
from spanmask.audit.trees import Leaf, Step, Trail, Tree, leaves
from spanmask.pseudonyms.kinds import Kind

_TOOL_FIELDS = {
    "args": ("gen_ai.tool.call.arguments", "ai.toolCall.args", "tool_arguments", "$.args"),
    "result": ("gen_ai.tool.call.result", "ai.toolCall.result", "tool_response"),
    "error": ("$.error", "error.type", "langfuse.observation.status_message"),
}
# These hold a tool's arguments and result only in a span that is marked as a tool's.
_GENERIC_FIELDS = {
    "args": ("input.value", "traceloop.entity.input", "langfuse.observation.input", "$.input"),
    "result": (
        "output.value",
        "traceloop.entity.output",
        "langfuse.observation.output",
        "$.output",
        "$.result",
    ),
}
_SPAN_KINDS = ("openinference.span.kind", "traceloop.span.kind", "langfuse.observation.type", "$.kind")
# Frameworks wrap what a tool got or gave: a key that marks the wrapper, and the way to the value.
_WRAPPERS = (
    ("input_str", ("inputs",)),
    ("kwargs", ("output", "kwargs", "content")),
)
_is_reply = re.compile(r"output|completion|choices|toolCalls").search


def tool_details(node: Node) -> Iterator[tuple[str, Tree]]:
    """Labelled values: a tool's arguments and result, the arguments that a model asked for, any error."""
    fields = node.fields
    is_tool = "$.tool" in fields or any(
        fields.get(key) in (Leaf("tool"), Leaf("TOOL")) for key in _SPAN_KINDS
    )
    details: dict[str, Tree] = {}
    for table in (_TOOL_FIELDS, _GENERIC_FIELDS) if is_tool else (_TOOL_FIELDS,):
        for label, keys in table.items():
            for key in keys:
                if fields.get(key, Leaf("null", False)) != Leaf("null", False):
                    details.setdefault(label, _unwrapped(fields[key]))
    if fields.get(STATUS_CODE) == Leaf("error"):
        status = fields.get("$.status")
        message = status.get("message") if isinstance(status, dict) else None
        details["error"] = message or details.get("error", Leaf("no message", False))
    if "args" not in details and all(child.item.role == "log" for child in node.children):
        is_choice = node.name == "gen_ai.choice"
        replies = (key for key in fields if is_choice or _is_reply(str(key)))
        asked = [tree for key in replies for tree in _arguments(key, fields[key])]
        yield from (("asks", tree) for index, tree in enumerate(asked) if tree not in asked[:index])
    yield from ((label, details[label]) for label in _TOOL_FIELDS if label in details)


def _unwrapped(tree: Tree) -> Tree:
    for mark, way in _WRAPPERS:
        inner: Tree | None = tree if isinstance(tree, dict) and mark in tree else None
        for step in way:
            inner = inner.get(step) if isinstance(inner, dict) else None
        if inner:
            return inner
    return tree


def _arguments(step: Step, tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, dict):
        if str(step).rpartition(".")[2] in ("arguments", "args", "input"):
            yield tree
        else:
            for inner in tree.items():
                yield from _arguments(*inner)


def placeholder_regex(kinds: Iterable[Kind]) -> re.Pattern[str]:
    """Also matches those that a URL has escaped. A match's `lastgroup` is its kind."""

    def forms(kind: Kind) -> Iterator[str]:
        for template in kind.format, quote(kind.format, safe="{}"):
            yield f"[A-Z2-7]{{{kind.width}}}".join(map(re.escape, template.split("{token}")))

    return re.compile("|".join(f"(?P<{kind.name}>{'|'.join(forms(kind))})" for kind in kinds))


class Use(NamedTuple):
    placeholder: str
    trail: Trail  # where in the span it comes first
    is_new: bool  # nothing earlier in the run has it


def uses(run: Run, placeholders: re.Pattern[str]) -> Iterator[tuple[Node, list[Use]]]:
    """Each span that has any, with those it holds."""
    found: dict[Node, dict[str, Use]] = {node: {} for node, _ in run.walk()}
    seen: set[str] = set()
    for node, has_ended in _in_time(run):
        for key, tree in node.fields.items():
            if is_input(key) == has_ended or key == RESOURCE:
                continue
            for trail, leaf in leaves(tree, (key,)):
                for match in placeholders.finditer("\n".join([*map(str, trail), leaf.text])):
                    placeholder = unquote(match[0])
                    found[node].setdefault(placeholder, Use(placeholder, trail, placeholder not in seen))
                    seen.add(placeholder)
    return ((node, list(held.values())) for node, held in found.items() if held)


def _in_time(run: Run) -> Iterator[tuple[Node, bool]]:
    waiting = [(root, False) for root in reversed(run.roots)]
    while waiting:
        node, has_ended = waiting.pop()
        yield node, has_ended
        if not has_ended:
            waiting += [(node, True), *((child, False) for child in reversed(node.children))]

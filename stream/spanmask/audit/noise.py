"""What differs between any two runs: generated ids, times, and the machine they ran on."""

import functools
import re

from spanmask.audit.trees import Leaf, Trail, Tree, leaves
from spanmask.policy.names import words_of

# These go by the words of the path, in any spelling: `toolCallId` is `tool call id`.
_ID_OWNERS = "call|request|session|conversation|thread|trace|span|run|correlation"
_is_generated = re.compile(
    rf"(?: (?:{_ID_OWNERS}) id| (?:gen ai|ai|openai)(?: response)? (?:item )?id| (?:tool calls|parts) id"
    r"| checkpoint \w+| traceparent| fingerprint| idempotency key| pid| (?:server|peer|client) port"
    r"| timestamp| ts| (?:created|updated|started|ended|finished) at| unix nano"
    r"| (?:duration|latency|elapsed|time) (?:ms|us|ns)| latency| (?:time|ms) to(?: \w+){1,2}| per second)$"
    r"|^ (?:resource )?(?:attributes )?(?:host|process|container|k s|thread) | code lineno$"
).search
# In a tool's arguments these are more likely what the model chose.
_is_usually_generated = re.compile(
    r" (?:(?:task|parent|instance|agent) id|time|duration|elapsed|per output chunk)$"
    r"|^ (?:start|end|seq|id)$| headers .*date$"
).search
_is_epoch = re.compile(r"\d{10}[\d.]*").fullmatch
_is_argument = re.compile(r" (?:args|arguments|input str)\b(?!.* metadata )").search
_is_metering = re.compile(r"^ resource |\b(?:usage|token count|tokens|cost)\b").search

_ALWAYS = (
    r"\b(?:(?:call_|toolu_|chatcmpl-|resp_)(?=[\w-]{0,64}\d|\w{16})|(?:msg|fc|req|run|lc_run)[_-](?=[\w-]{20}))[\w-]+"
    r"|(?<=127\.0\.0\.1):\d+|(?<=localhost):\d+|(?<= at )0x[0-9a-f]+"
)
_OUTSIDE_ARGUMENTS = (
    r"(?<![^\W_])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d{0,63}[a-f])[0-9a-f]{16,64})\b"
    r"|\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?"
)
_in_arguments, _elsewhere = re.compile(_ALWAYS), re.compile(f"{_ALWAYS}|{_OUTSIDE_ARGUMENTS}")


def _words(trail: Trail) -> str:
    return "".join([_words_of_key(step) for step in trail if isinstance(step, str)])


@functools.lru_cache(4096)
def _words_of_key(key: str) -> str:
    return "".join(f" {word}" for part in key.split(".") for word in words_of(part))


def is_noise(trail: Trail, good: Tree | None, bad: Tree | None) -> bool:
    """Whether two values that differ do so only in ids and times. None is a field that is absent."""
    if isinstance(good, Leaf) and isinstance(bad, Leaf):
        shapes = _in_arguments if _is_argument(_words(trail)) else _elsewhere
        is_same = good.is_string == bad.is_string and shapes.sub("", good.text) == shapes.sub("", bad.text)
        return is_same or _is_noisy_place(trail, good)
    present = (tree for tree in (good, bad) if tree is not None)
    return all(_is_noisy_place(*leaf) for tree in present for leaf in leaves(tree, trail))


def _is_noisy_place(trail: Trail, leaf: Leaf) -> bool:
    words = _words(trail)
    if words.endswith((" created", " updated")):
        return bool(_is_epoch(leaf.text))
    return bool(_is_generated(words) or (_is_usually_generated(words) and not _is_argument(words)))


def is_metering(trail: Trail) -> bool:
    """Token counts, costs and the resource: worth listing, but never where two runs part."""
    words = _words(trail)
    return bool(_is_metering(words)) and not _is_argument(words) and not words.endswith(" max tokens")

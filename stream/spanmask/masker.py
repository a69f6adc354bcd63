"""The engine: finds with an examiner, then splices placeholders in."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from spanmask.detect.entities import Recogniser
from spanmask.detect.findings import Finding, Value
from spanmask.detect.known import Lesson
from spanmask.detect.memory import Memory
from spanmask.examiner import Examination, Examiner, Field
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP, Document, Item
from spanmask.policy.loading import Policy
from spanmask.pseudonyms.keys import Key, KeySource
from spanmask.pseudonyms.scopes import SCOPE_PATTERN, SCOPE_STAMP, Scope, parent_id, scoped_key

_MAX_REMEMBERED_PLACEHOLDERS = 50_000
_MAX_REMEMBERED_MESSAGE = 200

# An item's key, its stamps, and whether the placeholders already in it are our own.
_Sealer = tuple[Key, dict[str, str], bool]


@dataclass(slots=True)
class Tally:
    findings: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind and source
    replaced_whole: Counter[str] = field(default_factory=Counter)  # by reason
    cache_hits: int = 0
    cache_misses: int = 0
    evictions: int = 0  # conversations forgotten before their time


class Engine:
    """One for each route, and for one thread at a time."""

    def __init__(
        self,
        policy: Policy,
        keys: KeySource,
        recogniser: Recogniser | None = None,
        scope: Scope | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.policy, self._keys, self._scope = policy, keys, scope or Scope()
        self._digest = policy.digest
        self.examiner = Examiner(policy, recogniser, self._scope.tenant_attribute, memory)
        self._placeholders: dict[tuple[str, str], str] = {}

    def begin(self, documents: Sequence[Document]) -> "Job":
        return Job(self, self.examiner.begin(documents))

    def mask(self, documents: Sequence[Document]) -> Tally:
        """Mask and stamp the documents in place."""
        return self.begin(documents).finish()

    def mask_certain(self, document: Document) -> set[Lesson]:
        """A quick first pass without the recogniser. Hand its result to `mask` as `Item.lessons`."""
        lessons: set[Lesson] = set()
        sealers = self._sealers([document])
        for item, fields in self.examiner.glance(document, lessons):
            self._mask_item(document, item, fields, sealers[item], [])
        return lessons

    def mask_text(self, text: str, timestamp: float | None = None) -> str:
        """Patterns only, so it never waits for the recogniser."""
        return self._spliced(text, self.examiner.patterns_in(text), self._key_at(timestamp), False, [])

    def replace_whole(self, value: str | bytes, kind: str, timestamp: float | None = None) -> str:
        text = value if isinstance(value, str) else base64.b64encode(value).decode()
        return self.policy.kinds[kind].placeholder(self._key_at(timestamp), text)

    def _key_at(self, timestamp: float | None) -> Key:
        return self._scope.narrow(self._keys.key_at(None, timestamp), "", "")

    def finish(self, examination: Examination) -> Tally:
        # First, so that a key that cannot be had leaves everything unchanged.
        sealers = self._sealers([document for document, _ in examination.documents])
        tally = Tally(cache_hits=examination.cache_hits, cache_misses=examination.cache_misses)
        values: list[Value] = []
        for document, item, fields in self.examiner.conclude(examination):
            self._mask_item(document, item, fields, sealers[item], values)
        tally.findings.update([value.label for value in values if value.source != "limit"])
        tally.replaced_whole.update([value.rule for value in values if value.source == "limit"])
        tally.evictions = examination.evictions
        return tally

    def _sealers(self, documents: list[Document]) -> dict[Item, _Sealer]:
        sealers: dict[Item, _Sealer] = {}
        for document in documents:
            # Backwards, so that a resource ends up with the key of its first span.
            for item in reversed(document.items):
                if item not in sealers:
                    sealers[item] = self._sealer(item, document.timestamp)
                    if item.resource:
                        sealers[item.resource] = sealers[item]
        return sealers

    def _sealer(self, item: Item, timestamp: float | None) -> _Sealer:
        parent = self._keys.key_at(item.start_nanos / 1e9 if item.start_nanos else None, timestamp)
        key = self._scope.narrow(parent, self.examiner.tenant(item), item.trace_id)
        stamps = {KEY_ID_STAMP: parent.id, POLICY_STAMP: self._digest}
        if key.scope:
            # Erasure finds the placeholders already here only by their stamp, and the tenant may be gone.
            first = str(item.attributes.get(SCOPE_STAMP))
            is_same_reach = re.fullmatch(SCOPE_PATTERN, first) and first.startswith(self._scope.reach)
            if is_same_reach and parent_id(first) == parent.id:
                key = scoped_key(parent, first)
            stamps[SCOPE_STAMP] = key.scope
        earlier = item.attributes.get(KEY_ID_STAMP)
        return key, stamps, type(earlier) is str and self._keys.knows(earlier)

    def _mask_item(
        self, document: Document, item: Item, fields: list[Field], sealer: _Sealer, values: list[Value]
    ) -> None:
        key, stamps, is_ours = sealer
        for found in fields:
            if found.is_dropped:
                document.drop(found.handle)
            elif (masked := self._spliced(found.text, found.findings, key, is_ours, values)) != found.text:
                (document.rename if found.is_key else document.write)(found.handle, masked)
        if item.role != "resource":
            document.stamp(item, stamps)

    def _spliced(
        self, text: str, findings: list[Finding], key: Key, is_ours: bool, values: list[Value]
    ) -> str:
        pieces: list[str] = []
        at = 0
        for start, end, value, wraps, _ in findings:
            if isinstance(value, str):
                replacement = value
            elif is_ours and value.source == "placeholder":
                continue
            else:
                values.append(value)
                replacement = self._placeholders.get((key.id, value.message)) or self._seal(key, value)
                for wrap in wraps:
                    replacement = wrap(replacement)
            pieces += text[at:start], replacement
            at = end
        pieces.append(text[at:])
        return "".join(pieces)

    def _seal(self, key: Key, value: Value) -> str:
        placeholder = self.policy.kinds[value.kind.name].seal(key, value.message)
        if len(value.message) <= _MAX_REMEMBERED_MESSAGE:
            if len(self._placeholders) >= _MAX_REMEMBERED_PLACEHOLDERS:
                self._placeholders.clear()
            self._placeholders[key.id, value.message] = placeholder
        return placeholder


class Job:
    """Records whose free text may still be with the recogniser. Finish jobs in the order they were begun."""

    def __init__(self, engine: Engine, examination: Examination) -> None:
        self._engine, self._examination = engine, examination
        self.ready = examination.ready

    def finish(self) -> Tally:
        """Mask and stamp the documents in place. After KeyUnavailableError it can be called again."""
        return self._engine.finish(self._examination)

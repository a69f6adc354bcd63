"""Reading and finding: the two steps that need no key."""

import functools
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

from spanmask.detect import streams
from spanmask.detect.entities import Recognised, Recogniser
from spanmask.detect.findings import DROPPED, Finding, Path, Rank, Value, resolve
from spanmask.detect.known import NO_TABLES, Known, Lesson, Tables
from spanmask.detect.memory import Memory, Name
from spanmask.detect.reader import Reader
from spanmask.detect.readings import Batch, Part, kept_distinct
from spanmask.detect.slots import DROP, Slot
from spanmask.detect.words import plain_words
from spanmask.formats.document import Document, Item
from spanmask.policy.loading import Policy

_CONVERSATION_KEY = re.compile(
    r"(?i)(?:(?:session|conversation|thread)[._]?id|trace\.session)\Z(?<!^thread\.id)"
)


class Field(NamedTuple):
    """A key or value of a span, with what was found in it."""

    handle: Any
    path: Path
    text: str
    findings: list[Finding]
    is_key: bool
    parts: Sequence[Part] = ()

    @property
    def is_dropped(self) -> bool:
        return self.findings is DROP.own


class Sighting(NamedTuple):
    """One finding, for people to read. `path` holds no personal key; `value` is None for a dropped field."""

    path: str
    value: Value | None


@dataclass(slots=True)
class _Plan:
    item: Item
    slots: list[Slot]
    streams: list[streams.Stream]
    tenant: str
    name: Name | None = None


@dataclass(slots=True)
class Examination:
    documents: list[tuple[Document, list[_Plan]]]
    ready: Future[Recognised]
    cache_hits: int
    cache_misses: int
    evictions: int = 0


class Examiner:
    """Holds the cache of readings and the memory of known values. For one thread at a time."""

    def __init__(
        self,
        policy: Policy,
        recogniser: Recogniser | None = None,
        tenant_attribute: str = "tenant.id",
        memory: Memory | None = None,
    ) -> None:
        self._reader = Reader(policy, recognises=recogniser is not None)
        self._recogniser, self._tenant_attribute = recogniser, tenant_attribute
        self._memory = memory or Memory()

    def begin(self, documents: Sequence[Document]) -> Examination:
        """Read fields and patterns now, and send new free text to the recogniser."""
        reader = self._reader
        reader.batch, reader.hits, reader.misses = (batch := Batch()), 0, 0
        try:
            plans = [(document, self._plans(document)) for document in documents]
            if batch.texts and self._recogniser:
                batch.answer = self._recogniser.submit(batch.texts)
                batch.texts = []
            else:
                batch.answer.set_result([])
        except BaseException:
            reader.forget()  # cached readings would wait for an answer that never comes
            raise
        return Examination(plans, batch.answer, reader.hits, reader.misses)

    def _plans(self, document: Document) -> list[_Plan]:
        reader, plans = self._reader, {}
        for item in document.items:
            chunks_before = reader.walker.chunks_met
            slots = reader.slots(item.members)
            joined = streams.in_fields(item, reader) if reader.walker.chunks_met > chunks_before else []
            plans[item] = _Plan(item, slots, joined + streams.in_events(item, reader), self.tenant(item))
        if len(plans) > 2 and document.items[-1].role == "log":
            for log, stream in streams.in_logs(document.items, reader):
                plans[log].streams.append(stream)
        return list(plans.values())

    def tenant(self, item: Item) -> str:
        tenant = item.get(self._tenant_attribute)
        return "" if tenant is None else str(tenant)

    def conclude(self, examination: Examination) -> Iterator[tuple[Document, Item, list[Field]]]:
        """Each item's fields that hold findings. Waits for the recogniser."""
        try:
            records = [self._learn(plans) for _, plans in self._joined(examination)]
        except BaseException:
            self._reader.forget()
            raise
        for (document, plans), record in zip(examination.documents, records, strict=True):
            pieces: dict[int, Field] = {}
            for plan in plans:
                tables = [self._memory[plan.name]] if plan.name else []
                tables += [record[plan.tenant]] if plan.tenant in record else []
                if not plan.name and plan.item.role == "resource":
                    tables = list(record.values()) or [self._memory[p.name] for p in plans[-1:] if p.name]
                yield document, plan.item, self._fields(plan, Tables(tables), pieces)
        examination.evictions = self._memory.trim()

    def _joined(self, examination: Examination) -> list[tuple[Document, list[_Plan]]]:
        earlier: list[Name] = []
        for _, plans in examination.documents:
            for plan in plans:
                item = plan.item
                if item.role == "resource":
                    continue
                ids = [item.trace_id, *_conversation_ids(item), *_conversation_ids(item.resource)]
                if names := [(plan.tenant, str(id_)) for id_ in ids if id_]:
                    if names != earlier:
                        self._memory.join(earlier := names)
                    plan.name = names[0]
        return examination.documents

    def _learn(self, plans: list[_Plan]) -> dict[str, Known]:
        """Teach each conversation its values. Returns the record's own, by tenant, unless it is all one."""
        entries = [plan for plan in plans if plan.item.role != "resource"]
        conversations = {self._memory[plan.name] if plan.name else None for plan in entries}
        is_one = len(conversations) == 1 and None not in conversations
        record: dict[str, Known] = {}
        shared: dict[Item | None, set[Lesson]] = {}
        for plan in plans:
            lessons = self._lessons(plan)
            if plan.item.role == "resource":
                shared[plan.item] = lessons
                continue
            lessons.update(shared.get(plan.item.resource, ()))
            if plan.name and not lessons <= (conversation := self._memory[plan.name]).lessons:
                conversation.learn(lessons)
            if not is_one:
                if plan.tenant not in record:
                    record[plan.tenant] = Known(is_shared=None not in conversations)
                record[plan.tenant].learn(lessons)
        return record

    def _lessons(self, plan: _Plan) -> set[Lesson]:
        lessons = set(plan.item.lessons)
        for reading in [slot[0] for slot in plan.slots] + [stream.reading for stream in plan.streams]:
            if (found := reading.lessons) is None:
                found = self._reader.concluder.lessons(reading)
            if found:
                lessons |= found
        return lessons

    def _fields(self, plan: _Plan, tables: Tables, pieces: dict[int, Field]) -> list[Field]:
        findings_of = self._reader.concluder.findings
        fields = []
        keys_taken: dict[object, int] = {}
        for stream in plan.streams:
            for piece, finding in stream.spread(findings_of(stream.reading, tables)):
                field = Field(piece.handle, piece.path, piece.field, [], False)
                pieces.setdefault(id(piece.handle), field).findings.append(finding._replace(path=()))
        for reading, handle, path, members in plan.slots:
            if reading is DROP:
                fields.append(Field(handle, path, "", DROP.own, False))
            elif findings := findings_of(reading, tables):
                if members:
                    findings = kept_distinct(reading.text, findings, id(members), keys_taken)
                elif pieces and (joined := pieces.pop(id(handle), None)):
                    findings = resolve(reading.text, joined.findings + findings)
                fields.append(Field(handle, path, reading.text, findings, members is not None, reading.parts))
        if pieces:
            fields += [
                pieces.pop(id(handle)) for handle in _handles(plan.item.members) if id(handle) in pieces
            ]
        return fields

    def glance(self, document: Document, lessons: set[Lesson]) -> Iterator[tuple[Item, list[Field]]]:
        """Only what no recogniser or known value could change. Values go to `lessons`, not to memory."""
        pieces: dict[int, Field] = {}
        for plan in self._plans(document):
            lessons |= self._lessons(plan)
            fields = self._fields(plan, NO_TABLES, pieces)
            yield (
                plan.item,
                [f if f.is_dropped else f._replace(findings=_settled(f.findings)) for f in fields],
            )

    def patterns_in(self, text: str) -> list[Finding]:
        reader = self._reader
        return reader.concluder.findings(reader.read(text, reader.places.structural), NO_TABLES)

    def examine(self, documents: Sequence[Document]) -> Iterator[tuple[Document, Item, list[Field]]]:
        return self.conclude(self.begin(documents))


@functools.lru_cache(4096)
def _names_a_conversation(key: str | None) -> bool:
    # LangSmith's trace.session_id is a whole project.
    return bool(key and _CONVERSATION_KEY.search(key) and key != "langsmith.trace.session_id")


def _conversation_ids(item: Item | None) -> list[Any]:
    return [item.attributes[key] for key in filter(_names_a_conversation, item.attributes)] if item else []


def _settled(findings: list[Finding]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if isinstance(value := finding.value, str) or value.rank <= Rank.CONTEXT or value.source == "limit"
    ]


def _handles(members: Any) -> Iterator[Any]:
    for _, value, handle in members:
        yield from _handles(value) if type(value) is list else (handle,)


def sightings(fields: list[Field]) -> Iterator[Sighting]:
    found = [(field.path + finding.path, finding.value) for field in fields for finding in field.findings]
    # Only now is it known which keys hold a known value.
    known = {value.text.lower() for _, value in found if isinstance(value, Value) and value.source == "known"}
    for path, value in found:
        if isinstance(value, Value) or value is DROPPED:
            shown = tuple("*" if key and _holds_any(key, known) else key for key in path) if known else path
            yield Sighting(dotted(shown), value if isinstance(value, Value) else None)


def _holds_any(key: str, values: set[str]) -> bool:
    words = plain_words(key)
    return not values.isdisjoint([key.lower(), " ".join(words), *words])


def dotted(path: Path) -> str:
    """As a policy's selector would spell it."""
    keys = [key for key in path if key is not None]
    if "attributes" in keys[:2]:
        return ".".join(keys[keys.index("attributes") + 1 :])
    return ".".join(["$", *keys])

"""One chunk's way from raw records to masked ones, each addressed to its topic."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from spanmask.errors import BadRecordError, SpanmaskError, describe
from spanmask.formats.document import Document, Item
from spanmask.masker import Job, Tally
from spanmask.stage.dead_letters import DeadLetter
from spanmask.stage.envelope import SOURCE_HEADER, mask_headers, mask_key
from spanmask.stage.fitting import fit
from spanmask.stage.lanes import Lane
from spanmask.stage.logs import log
from spanmask.stage.progress import Chunk, Record
from spanmask.stage.sink import BrokerUnavailableError, Output

if TYPE_CHECKING:
    from spanmask.formats.avro_document import AvroDocument

HEADER_FRAMING = 8


class Failure(NamedTuple):
    reason: str
    detail: str


class Work:
    """Made, then `mask`, then `encode`. Each may be tried again after a SpanmaskError."""

    def __init__(self, lane: Lane, chunk: Chunk) -> None:
        self.lane, self.chunk = lane, chunk
        self.failures: dict[int, Failure] = {}  # by offset
        self._clock = time.perf_counter()
        self._decoded: list[tuple[Record, Document]] = []
        self._tallies: list[Tally] = []
        self._job: Job | None = None
        self._spans = self._bytes_out = self._records_out = self._splits = self._shrunk = 0

        for record in chunk.records:
            if record.value is not None:
                try:
                    self._decoded.append((record, lane.read(record)))
                except Exception as error:
                    self._set_aside(record, error)
        self._time("decode")
        try:
            self._job = lane.engine.begin([document for _, document in self._decoded])
        except Exception as error:
            _raise_unless_the_records_fault(error)
        self._time("find")

    @property
    def pending(self) -> Future[Any] | None:
        """The recogniser's answer, for as long as it has not come."""
        return self._job.ready if self._job and not self._job.ready.done() else None

    def mask(self) -> None:
        self._time("recognise")
        try:
            if self._job:
                self._tallies = [self._job.finish()]
        except Exception as error:
            _raise_unless_the_records_fault(error)
            self._job = None
        if not self._job:
            self._mask_one_by_one()
        self._time("replace")

    def _mask_one_by_one(self) -> None:
        """Some record upset the engine. Find it, so that the others flow."""
        masked, self._tallies = [], []
        for record, _ in self._decoded:
            try:
                document = self.lane.read(record)
                self._tallies.append(self.lane.engine.mask([document]))
                masked.append((record, document))
            except Exception as error:
                self._set_aside(record, error)
        self._decoded = masked

    def encode(self) -> list[Output]:
        partition = self.chunk.partition
        source = f"{partition.topic}:{partition.number}:%d".encode()
        outputs: list[Output] = []
        self._spans = self._splits = self._shrunk = 0
        for record, document in self._decoded:
            try:
                outputs += self._outputs(record, document, source % record.offset)
            except Exception as error:
                self._set_aside(record, error)
        self._records_out, self._bytes_out = len(outputs), sum([len(output[1]) for output in outputs])
        if self.failures:
            has_topic = self._open_dead_letters()
            letters = list(self._dead_letters())
            outputs += letters if has_topic else []
        self._decoded, self._job = [], None
        self._time("encode")
        return outputs

    def _outputs(self, record: Record, document: Document, source: bytes) -> list[Output]:
        lane = self.lane
        key = record.key and mask_key(record.key, document, lane.engine)
        headers = []
        if record.headers:
            headers = mask_headers(record.headers, lane.listed_headers, lane.engine, document.timestamp)
        if lane.route.format == "avro":
            headers += cast("AvroDocument", document).headers
        headers.append((SOURCE_HEADER, source))
        envelope = len(key or b"")
        for name, value in headers:
            envelope += len(name) + len(value or b"") + HEADER_FRAMING
        timestamp = max(record.timestamp, 0)  # 0 asks for the present
        entries = [item for item in document.items if item.role != "resource"]

        outputs: list[Output] = []
        parts = (
            self._by_rule(document, entries)
            if lane.route.rules
            else [(lane.destinations[0], document.encode())]
        )
        for (topic, room), value in parts:
            if len(value) + envelope <= room:
                outputs.append((topic, value, key, headers, timestamp))
            else:
                pieces = self._fit(value, room - envelope, record, document)
                outputs += [(topic, piece, key, headers, timestamp) for piece in pieces]
        self._spans += len(entries)
        return outputs

    def _by_rule(self, document: Document, entries: list[Item]) -> list[tuple[tuple[str, int], bytes]]:
        rules, (default, *others) = self.lane.route.rules, self.lane.destinations
        by_topic: dict[tuple[str, int], list[Item]] = {}
        for item in entries:
            chosen = (to for rule, to in zip(rules, others, strict=True) if rule.fits(item))
            by_topic.setdefault(next(chosen, default), []).append(item)
        if len(by_topic) < 2:
            return [(next(iter(by_topic), default), document.encode())]
        return [(to, document.encode(items)) for to, items in by_topic.items()]

    def _fit(self, value: bytes, room: int, record: Record, document: Document) -> list[bytes]:
        def replace(text: str) -> str:
            self._shrunk += 1
            return self.lane.engine.replace_whole(text, "text", document.timestamp)

        parts = fit(value, room, lambda part: self.lane.decode(part, record.headers), replace)
        self._splits += len(parts) > 1
        return parts

    def _set_aside(self, record: Record, error: Exception) -> None:
        _raise_unless_the_records_fault(error)
        if isinstance(error, BadRecordError):
            self.failures[record.offset] = Failure(error.reason, str(error))
        else:
            self.failures[record.offset] = Failure("internal_error", describe(error))

    def _open_dead_letters(self) -> bool:
        """A topic that nobody asked for is no reason to stop: the log has every letter too."""
        try:
            self.lane.sink.destination(self.lane.dead_letters, create=True)
        except SpanmaskError as error:
            if (
                isinstance(error, BrokerUnavailableError)
                or "dead_letters" in self.lane.route.model_fields_set
            ):
                raise
            log(logging.ERROR, "dead letters are only logged, and cannot be replayed", cause=str(error))
            return False
        return True

    def _dead_letters(self) -> Iterator[Output]:
        partition = self.chunk.partition
        for record in self.chunk.records:
            if failure := self.failures.get(record.offset):
                letter = DeadLetter(
                    group=self.lane.group,
                    route=self.lane.route.name,
                    topic=partition.topic,
                    partition=partition.number,
                    offset=record.offset,
                    timestamp=record.timestamp,
                    reason=failure.reason,
                    detail=failure.detail,
                )
                log(logging.WARNING, "dead letter", **letter.model_dump(exclude={"version", "group"}))
                key = f"{partition.topic}:{partition.number}:{record.offset}"
                yield self.lane.dead_letters, letter.model_dump_json().encode(), key.encode(), [], 0

    def count_delivered(self) -> None:
        self._time("deliver")
        metrics, route, records = self.lane.metrics, self.lane.route.name, self.chunk.records
        now = time.time()
        metrics.latency.observe(route, [now - r.timestamp / 1000 for r in records if r.timestamp > 0])
        sizes = [len(record.value) for record in records if record.value is not None]
        counts: list[tuple[Any, Sequence[str], int]] = [
            (metrics.records, ["in"], len(records)),
            (metrics.records, ["out"], self._records_out),
            (metrics.bytes, ["in"], sum(sizes)),
            (metrics.bytes, ["out"], self._bytes_out),
            (metrics.spans, [], self._spans),
            (metrics.splits, [], self._splits),
            (metrics.tombstones, [], len(records) - len(sizes)),
            (metrics.replaced_whole, ["does_not_fit"], self._shrunk),
            *((metrics.dead_letters, [failure.reason], 1) for failure in self.failures.values()),
        ]
        for tally in self._tallies:
            counts += [
                (metrics.cache, ["hit"], tally.cache_hits),
                (metrics.cache, ["miss"], tally.cache_misses),
                (metrics.evictions, [], tally.evictions),
                *((metrics.findings, labels, count) for labels, count in tally.findings.items()),
                *((metrics.replaced_whole, [why], count) for why, count in tally.replaced_whole.items()),
            ]
        for counter, labels, count in counts:
            if count:
                counter.labels(route, *labels).inc(count)

    def _time(self, step: str) -> None:
        now = time.perf_counter()
        self.lane.metrics.steps.labels(step).observe(now - self._clock)
        self._clock = now


def _raise_unless_the_records_fault(error: Exception) -> None:
    """A key, a registry or a model that is missing says nothing about the record."""
    if isinstance(error, SpanmaskError) and not isinstance(error, BadRecordError):
        raise error

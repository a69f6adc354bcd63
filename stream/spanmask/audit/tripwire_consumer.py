"""The tripwire as a consumer of the masked topics. A finding goes to a metric, a log line and a topic."""

import contextlib
import logging
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import orjson
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from prometheus_client import generate_latest

from spanmask.audit.tripwire import UNREADABLE, Escape, Tripwire, entries
from spanmask.errors import BadRecordError, SpanmaskError, describe
from spanmask.formats.avro import RegistryUnavailableError
from spanmask.formats.document import Document
from spanmask.formats.files import CHUNK_RECORDS
from spanmask.formats.plain_json import PlainJsonDocument
from spanmask.policy.loading import load_policy
from spanmask.stage.cluster import QUIET, Cluster, advise, drop_unreadable_headers
from spanmask.stage.config import Config, Route, fill, pattern_regex
from spanmask.stage.envelope import SOURCE_HEADER, TRACE_CONTEXT
from spanmask.stage.lanes import decoder
from spanmask.stage.logs import log
from spanmask.stage.metrics import TripwireMetrics

RELIST_SECONDS = 10
DELIVERY_SECONDS = 30
RETRY_SECONDS = 2


def watched_topics(config: Config, existing: list[str]) -> dict[str, Route]:
    """The masked topics among these, each with the route that writes it."""

    def fits(pattern: str, topic: str) -> bool:
        return re.fullmatch(pattern_regex(pattern), topic) is not None

    destinations = config.masked_topics()
    # A wide pattern can also fit the raw topics, the dead letters and the findings.
    unmasked = [config.tripwire.findings]
    for route in config.routes:
        for source in route.sources:
            unmasked += [source, fill(route.dead_letters, source, "*" if "*" in source else source)]
    wanted = config.tripwire.topics or list(destinations)
    return {
        topic: next((r for name, r in destinations.items() if fits(name, topic)), config.routes[0])
        for topic in existing
        if topic in wanted
        or (any(fits(name, topic) for name in wanted) and not any(fits(name, topic) for name in unmasked))
    }


class Watch:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tripwires = {route.name: Tripwire(load_policy(route.policy)) for route in config.routes}
        self._decoders = {route.name: decoder(route) for route in config.routes}
        self._metrics = TripwireMetrics()
        self._cluster = Cluster(config.kafka)
        self._topics: dict[str, Route] = {}
        self._joined = False
        self._last_turn = time.monotonic()
        self.stopping = threading.Event()

        common = {**config.kafka.client_settings(), **QUIET}
        self._producer = Producer(
            {
                **common,
                "acks": "all",
                "message.timeout.ms": DELIVERY_SECONDS * 1000,
                "topic.metadata.propagation.max.ms": 3000,
            }
        )
        self._consumer = Consumer(
            {
                **common,
                "group.id": config.tripwire.group,
                "auto.offset.reset": "earliest",
                "enable.auto.offset.store": False,
                "session.timeout.ms": int(config.limits.session * 1000),
                "heartbeat.interval.ms": int(config.limits.session * 1000 / 4),
                "queued.max.messages.kbytes": 8192,
            }
        )

    def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        match path:
            case "/metrics":
                return HTTPStatus.OK, generate_latest(self._metrics.registry)
            case "/healthz" if time.monotonic() - self._last_turn > self._config.limits.stall:
                return HTTPStatus.SERVICE_UNAVAILABLE, b"the tripwire has stopped reading\n"
            case "/readyz" if not self._joined:
                return HTTPStatus.SERVICE_UNAVAILABLE, b"no masked topic exists, or the group is not joined\n"
            case "/healthz" | "/readyz":
                return HTTPStatus.OK, b"ok\n"
        return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"

    def run(self) -> None:
        with contextlib.closing(self._consumer):
            self._start()
            listed = time.monotonic()
            while not self.stopping.is_set():
                self._last_turn = time.monotonic()
                if self._last_turn - listed > RELIST_SECONDS:
                    listed = self._last_turn
                    try:
                        self._subscribe(list(self._cluster.topics()))
                    except SpanmaskError as error:
                        log(logging.WARNING, str(error))
                self._handle(self._consumer.consume(CHUNK_RECORDS, 0.5))

    def _start(self) -> None:
        existing = list(self._cluster.topics())
        if (findings := self._config.tripwire.findings) not in existing:
            try:
                self._cluster.create(findings, 1, {})
            except SpanmaskError as error:
                log(logging.WARNING, str(error))
        self._subscribe(existing)

    def _subscribe(self, existing: list[str]) -> None:
        topics = watched_topics(self._config, existing)
        if not topics:
            log(logging.WARNING, "no masked topic exists yet, or this principal may not see it")
        elif topics.keys() != self._topics.keys():
            log(logging.INFO, "watching", topics=",".join(sorted(topics)))
            for topic, route in topics.items():
                self._metrics.examined.labels(topic)
                for kind in self._tripwires[route.name].kinds:
                    self._metrics.findings.labels(topic, kind)
            self._topics = topics
            self._consumer.subscribe(list(topics), on_assign=self._note_joined)

    def _note_joined(self, *_: object) -> None:
        self._joined = True

    def _handle(self, messages: list[Any]) -> None:
        by_route = defaultdict(list)
        last = {}
        for message in messages:
            if error := message.error():
                if error.fatal() or "AUTHORIZATION" in error.name():
                    raise SpanmaskError(f"cannot read the masked topics: {advise(error)}")
                log(logging.WARNING, advise(error))
            else:
                if drop_unreadable_headers(message):
                    self._report(message, Escape(UNREADABLE, "$.kafka.headers"))
                by_route[self._route_of(message).name].append(message)
                last[message.topic(), message.partition()] = message
        for route, batch in by_route.items():
            self._examine(route, batch)
        self._producer.flush()
        # Only now: a tripwire that dies before this reports the same findings again.
        for message in last.values():
            with contextlib.suppress(KafkaException):  # the partition has moved to another tripwire
                self._consumer.store_offsets(message)

    def _examine(self, route: str, messages: list[Any]) -> None:
        """A record that upsets the examiner is a finding. To stop at it would hide all that follow."""
        try:
            escapes = list(self._escapes(route, messages))
        except SpanmaskError:
            raise
        except Exception as error:
            if len(messages) > 1:
                for message in messages:
                    self._examine(route, [message])
                return
            log(logging.ERROR, "a record could not be examined", error=describe(error))
            escapes = [(messages[0], Escape(UNREADABLE))]
        for message, escape in escapes:
            self._report(message, escape)

    def _route_of(self, message: Any) -> Route:
        """Routes with different formats or policies may share a destination."""
        source = dict(message.headers() or ()).get(SOURCE_HEADER) or b""
        raw_topic = source.partition(b":")[0].decode(errors="replace")
        route = self._config.route_for(raw_topic) if raw_topic else None
        return route or self._topics.get(message.topic(), self._config.routes[0])

    def _escapes(self, route: str, messages: list[Any]) -> Iterator[tuple[Any, Escape]]:
        values: dict[Document, Any] = {}
        envelopes: dict[Document, Any] = {}
        for message in messages:
            trace_ids = set()
            if message.value() is not None:
                try:
                    document = self._decode(route, message)
                except BadRecordError:
                    yield message, Escape(UNREADABLE)
                else:
                    values[document] = message
                    trace_ids = {item.trace_id.lower() for item in document.items}
            if envelope := _envelope(message, trace_ids):
                envelopes[PlainJsonDocument({"kafka": envelope})] = message
        for documents in values, envelopes:
            for document, escape in self._tripwires[route].escapes(list(documents), documents is values):
                yield documents[document], escape
        for document, message in values.items():
            self._metrics.examined.labels(message.topic()).inc(entries(document))

    def _decode(self, route: str, message: Any) -> Document:
        while True:
            try:
                return self._decoders[route](message.value(), message.headers() or ())
            except RegistryUnavailableError as error:
                log(logging.WARNING, "waiting to try again", cause=str(error))
                if self.stopping.wait(RETRY_SECONDS):
                    raise

    def _report(self, message: Any, escape: Escape) -> None:
        finding = escape.finding(
            topic=message.topic(), partition=message.partition(), offset=message.offset()
        )
        self._metrics.findings.labels(message.topic(), escape.kind).inc()
        log(logging.ERROR, "escape", **finding)
        try:
            self._producer.produce(
                self._config.tripwire.findings, orjson.dumps(finding), on_delivery=self._note_delivery
            )
        except KafkaException as error:
            self._note_delivery(error.args[0])
        if len(self._producer) > 10_000:
            self._producer.flush()

    def _note_delivery(self, error: KafkaError | None, _: object = None) -> None:
        # The metric and the log have it. To stop here would silence the alert.
        if error:
            log(logging.ERROR, "a finding did not reach the findings topic", cause=advise(error))


def _envelope(message: Any, trace_ids: set[str]) -> dict[str, list[str]]:
    """A record's key and headers as text, without the ids that are meant to be there."""
    key = message.key() or b""
    headers = [
        part
        for name, value in message.headers() or ()
        if name != SOURCE_HEADER
        and not (name.lower() in TRACE_CONTEXT and TRACE_CONTEXT[name.lower()].fullmatch(value or b""))
        for part in (name.encode(), value or b"")
    ]
    is_trace_id = not trace_ids.isdisjoint((key.hex(), key.decode(errors="replace").lower()))
    parts = {"keys": [key] if key and not is_trace_id else [], "headers": headers}
    return {name: [part.decode(errors="replace") for part in each] for name, each in parts.items() if each}

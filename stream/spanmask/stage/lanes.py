"""Everything that masking a raw topic takes, opened from the configuration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from spanmask.detect.pool import InProcess, Pool, open_recogniser
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.formats import DECODERS
from spanmask.formats.avro import avro_decoder
from spanmask.formats.document import Document
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.keys import KeySource
from spanmask.pseudonyms.sources import open_keys
from spanmask.stage.cluster import COMPACTED, Cluster
from spanmask.stage.config import Config, Route
from spanmask.stage.envelope import OWN_HEADERS
from spanmask.stage.metrics import StageMetrics
from spanmask.stage.progress import Headers, Record
from spanmask.stage.sink import Sink


@dataclass(frozen=True, slots=True)
class Lane:
    """A route, as it applies to one raw topic."""

    route: Route
    group: str
    engine: Engine
    decode: Callable[[bytes, Headers], Document]
    listed_headers: frozenset[str]
    destinations: list[tuple[str, int]]  # each topic and its room, in the order of `Route.destinations`
    dead_letters: str
    sink: Sink
    metrics: StageMetrics

    def read(self, record: Record) -> Document:
        document = self.decode(record.value or b"", record.headers)
        document.timestamp = record.timestamp / 1000 if record.timestamp > 0 else None
        return document


class Lanes:
    """Opening starts the recogniser's workers, and does not wait for them or for Kafka."""

    def __init__(self, config: Config, keys: KeySource | None = None) -> None:
        self.config = config
        self.keys = keys or open_keys(config.key)
        self.metrics = StageMetrics()
        self.cluster = Cluster(config.kafka)
        self.sink = Sink(config, self.cluster)
        self._lanes: dict[str, Lane] = {}
        self._decoders = {route.name: decoder(route) for route in config.routes}

        policies = [load_policy(route.policy) for route in config.routes]
        self.recognisers: dict[str, InProcess | Pool] = {}  # routes with equal settings share one
        self._engines: dict[str, Engine] = {}
        for route, policy in zip(config.routes, policies, strict=True):
            settings = policy.recogniser.model_dump_json()
            if policy.recogniser.enabled and settings not in self.recognisers:
                self.recognisers[settings] = open_recogniser(policy.recogniser, config.workers)
            self._engines[route.name] = Engine(
                policy, self.keys, self.recognisers.get(settings), scope=route.scope
            )
            self.metrics.start_at_zero(route.name)

    def lane(self, topic: str) -> Lane:
        if topic not in self._lanes:
            route = self.config.route_for(topic)
            assert route is not None
            try:
                masked, dead_letters = self.config.outputs(topic)
            except ValueError as loop:  # a topic that a pattern matched
                raise ConfigError(str(loop)) from None
            self._lanes[topic] = Lane(
                route,
                self.config.group,
                self._engines[route.name],
                self._decoders[route.name],
                frozenset(name.lower() for name in route.headers) - OWN_HEADERS,
                [(name, self._room_in(name)) for name in masked],
                dead_letters,
                self.sink,
                self.metrics,
            )
        return self._lanes[topic]

    def _room_in(self, masked_topic: str) -> int:
        destination = self.sink.destination(masked_topic)
        if destination.compacted:
            raise SpanmaskError(f"will not write to {masked_topic!r}: {COMPACTED}")
        return destination.room

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for recogniser in self.recognisers.values():
            recogniser.close()


def decoder(route: Route) -> Callable[[bytes, Headers], Document]:
    if route.format == "avro":
        return avro_decoder(route.avro)
    decode = DECODERS[route.format]
    return lambda value, _headers: decode(value)

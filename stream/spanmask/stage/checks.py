"""Tries everything that a configuration relies on, and says how to fix what fails."""

import time
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AclOperation  # type: ignore[attr-defined]

from spanmask.detect.pool import open_recogniser
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.formats.avro_registry import Registry
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.sources import open_keys
from spanmask.stage.cluster import COMPACTED, Cluster, committed, is_compacted, open_reader, retention_seconds
from spanmask.stage.config import SECONDS, Config, Route
from spanmask.stage.lanes import decoder

CREATE = "`--create-topics` creates it"


class Verdict(NamedTuple):
    level: Literal["ok", "warning", "failed", "misconfigured"]
    subject: str
    text: str


def _failed(subject: str, error: SpanmaskError) -> Verdict:
    return Verdict("misconfigured" if isinstance(error, ConfigError) else "failed", subject, str(error))


def check_all(config: Config, *, create: bool, partitions: int) -> Iterator[Verdict]:
    checks = [
        ("key", _check_key(config)),
        *((f"route {route.name}", _check_route(route)) for route in config.routes),
        ("kafka", _check_kafka(config, create, partitions)),
    ]
    for subject, verdicts in checks:
        try:
            yield from verdicts
        except SpanmaskError as error:
            yield _failed(subject, error)


def _check_key(config: Config) -> Iterator[Verdict]:
    key_id, created = open_keys(config.key).describe()
    if created is not None and (age := time.time() - created) > config.max_key_age:
        yield Verdict("warning", "key", f"{key_id} is {_duration(age)} old, past max_key_age: rotate it")
    else:
        yield Verdict("ok", "key", key_id)


def _check_route(route: Route) -> Iterator[Verdict]:
    decoder(route)
    if route.avro.registry:
        Registry(route.avro.registry).check()
    policy = load_policy(route.policy)
    if policy.recogniser.enabled:
        open_recogniser(policy.recogniser, 0).close()
    model = "the model loads" if policy.recogniser.enabled else "no recogniser"
    yield Verdict("ok", f"route {route.name}", f"{route.format}, policy {policy.digest}, {model}")


def _check_kafka(config: Config, create: bool, partitions: int) -> Iterator[Verdict]:
    cluster = Cluster(config.kafka)
    topics = Topics(config, cluster, create)
    yield Verdict("ok", "kafka", f"{','.join(config.kafka.brokers)} over {config.kafka.protocol}")
    if config.kafka.sasl and not config.kafka.tls:
        yield Verdict("warning", "kafka", "without kafka.tls, raw spans and credentials travel in the clear")
    yield from topics.check(partitions)
    with open_reader(config.kafka, config.group) as consumer:
        committed(consumer, [TopicPartition(next(iter(topics.raw), "any"), 0)])
    yield Verdict("ok", f"group {config.group}", "its offsets can be read")


class Topics:
    def __init__(self, config: Config, cluster: Cluster, create: bool) -> None:
        self._config, self._cluster, self._create = config, cluster, create
        self._partitions = cluster.topics()
        named = [source for route in config.routes for source in route.sources if "*" not in source]
        self.raw = sorted({*named, *filter(config.route_for, self._partitions)})

    def check(self, partitions: int) -> Iterator[Verdict]:
        config = self._config
        for route in config.routes:
            if not any(config.route_for(topic) is route for topic in self.raw):
                yield Verdict("warning", f"route {route.name}", "no topic matches its pattern yet")
        masked: dict[str, int] = {}
        mailboxes: dict[str, None] = {}
        for topic in self.raw:
            yield from self._check_right(AclOperation.READ, topic, self._check_raw(topic, partitions))
            destinations, dead_letters = config.outputs(topic)
            mailboxes[dead_letters] = None
            for name in destinations:
                masked[name] = max(masked.get(name, 0), self._partitions.get(topic, partitions))
        for topic, wanted in masked.items():
            yield from self._check_right(AclOperation.WRITE, topic, self._check_masked(topic, wanted))
        for topic in mailboxes:
            yield from self._check_right(AclOperation.WRITE, topic, self._check_small(topic, "dead letters"))
        yield self._check_small(config.tripwire.findings, "the tripwire's findings")

    def _check_right(self, operation: AclOperation, topic: str, otherwise: Verdict) -> Iterator[Verdict]:
        denied = self._cluster.denies(operation, topic)
        if denied:
            yield Verdict("failed", otherwise.subject, f"grant this principal {operation.name.title()} on it")
        if not denied or otherwise.level != "ok":
            yield otherwise

    def _check_small(self, topic: str, purpose: str) -> Verdict:
        if topic not in self._partitions:
            return self._missing(topic, 1, {}, needed=False)
        return Verdict("ok", f"topic {topic}", f"for {purpose}")

    def _check_raw(self, topic: str, partitions: int) -> Verdict:
        subject, allowed = f"topic {topic}", self._config.raw_retention
        # Kafka deletes whole segments, and by default keeps one open for a week.
        wanted = {"retention.ms": int(allowed * 1000), "segment.ms": int(allowed * 1000 / 10)}
        if topic not in self._partitions:
            return self._missing(topic, partitions, wanted)
        settings = self._cluster.settings(topic)
        kept = retention_seconds(settings)
        fix = "set " + " and ".join(f"{name}={value}" for name, value in wanted.items())
        if kept is None:
            return Verdict("warning", subject, "its retention is unknown: grant DescribeConfigs on it")
        if kept > allowed:
            fix += "" if "delete" in settings["cleanup.policy"] else " and add `delete` to cleanup.policy"
            text = f"keeps raw data for {_duration(kept)}, and raw_retention is {_duration(allowed)}: {fix}"
            return Verdict("failed", subject, text)
        if (segment := int(settings["segment.ms"]) / 1000) > allowed:
            return Verdict(
                "warning", subject, f"a segment can keep raw data {_duration(segment)} longer: {fix}"
            )
        return Verdict(
            "ok", subject, f"raw, {_partitions(self._partitions[topic])}, kept for {_duration(kept)}"
        )

    def _check_masked(self, topic: str, wanted: int) -> Verdict:
        if topic not in self._partitions:
            return self._missing(topic, wanted, {})
        subject, partitions = f"topic {topic}", self._partitions[topic]
        settings, limit = self._cluster.settings(topic), self._config.limits.output_record
        if is_compacted(settings):
            return Verdict("failed", subject, COMPACTED)
        if limit and limit > int(settings.get("max.message.bytes", limit)):
            text = f"takes records of {settings['max.message.bytes']} bytes: lower limits.output_record"
            return Verdict("failed", subject, text)
        if partitions < wanted:
            text = f"has {_partitions(partitions)} for its source's {wanted}, so some are merged: add more"
            return Verdict("warning", subject, text)
        if not settings:
            return Verdict("warning", subject, "cannot tell if it is compacted: grant DescribeConfigs on it")
        return Verdict("ok", subject, f"masked, {_partitions(partitions)}")

    def _missing(
        self, topic: str, partitions: int, settings: Mapping[str, int], needed: bool = True
    ) -> Verdict:
        subject = f"topic {topic}"
        if not self._create:
            return Verdict(
                "failed" if needed else "warning", subject, f"missing, or hidden by ACLs: {CREATE}"
            )
        try:
            self._cluster.create(topic, partitions, settings)
        except SpanmaskError as error:
            return _failed(subject, error)
        return Verdict("ok", subject, f"created with {_partitions(partitions)}")


def _partitions(count: int) -> str:
    return f"{count} partition{'s' * (count > 1)}"


def _duration(seconds: float) -> str:
    if seconds == float("inf"):
        return "ever"
    unit = next((unit for unit in "dhm" if seconds >= 2 * SECONDS[unit]), "s")
    return f"{seconds / SECONDS[unit]:.0f}{unit}"

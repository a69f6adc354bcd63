"""The stage on a real broker: beside the Collector, beside the engine alone, and under steady load."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks.engine_alone import engine_seconds
from benchmarks.measuring import (
    ENVIRONMENT,
    KEY,
    SPANMASK,
    table,
    tree_megabytes,
    tree_seconds,
)
from benchmarks.workloads import Workload, generated
from spanmask.detect.patterns import PATTERNS
from tests.servers.kafka import Kafka
from tests.servers.processes import Process, fetch, free_port, wait_until
from tests.servers.programs import program

PARTITIONS = 4
RUNS = 3
CONVERSATIONS = 2000
LATENCY_SECONDS = 20
# What a Collector's redaction processor is usually given.
USUAL = ("e-mail", "card", "IBAN", "SSN", "IPv4", "international phone", "JWT", "ACCT-", "ORD-")

Starter = Callable[[str, str], Process]


class Drained(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


class Bench:
    def __init__(self, kafka: Kafka, folder: Path) -> None:
        self.kafka, self.folder = kafka, folder
        (folder / "patterns.yaml").write_text("recogniser: {enabled: false}")

    def stage(self, workers: int = 1, recogniser: bool = True, encoding: str = "otlp-proto") -> Starter:
        def start(raw: str, masked: str) -> Process:
            port, policy = free_port(), "default" if recogniser else self.folder / "patterns.yaml"
            route = ("--brokers", self.kafka.brokers, "--from", raw, "--to", masked, "--format", encoding)
            options = ("--policy", policy, "--workers", workers, "--metrics-port", port)
            stage = Process([*SPANMASK, "run", *route, *options], self.folder / "stage.log", ENVIRONMENT)
            wait_until(lambda: stage.popen.poll() is not None or fetch(f"http://127.0.0.1:{port}/readyz"))
            return stage

        return start

    def collector(self, patterns: list[str]) -> Starter:
        def start(raw: str, masked: str) -> Process:
            brokers = {"brokers": [self.kafka.brokers]}
            source = {"traces": {"topics": [raw]}, "initial_offset": "earliest", "group_id": raw}
            redaction = {"allow_all_keys": True, "blocked_values": patterns, "summary": "silent"}
            redaction |= {"hash_function": "hmac-sha256", "hmac_key": KEY.hex()}
            sink = {"traces": {"topic": masked}, "producer": {"max_message_bytes": 4_000_000, "linger": "0s"}}
            pipeline = {"receivers": ["kafka"], "processors": ["redaction"], "exporters": ["kafka"]}
            settings = {
                "receivers": {"kafka": brokers | source},
                "processors": {"redaction": redaction},
                "exporters": {"kafka": brokers | sink | {"sending_queue": {"block_on_overflow": True}}},
                "service": {"telemetry": {"metrics": {"level": "none"}}, "pipelines": {"traces": pipeline}},
            }
            file = self.folder / "collector.yaml"
            file.write_text(yaml.safe_dump(settings))
            return Process([program("otelcol"), f"--config={file}"], self.folder / "collector.log")

        return start

    def count(self, topic: str) -> int:
        ends = {TopicPartition(topic, number): OffsetSpec.latest() for number in range(PARTITIONS)}
        answers = self.kafka.admin.list_offsets(ends).values()
        return sum(
            end.result().offset for end in answers if not end.exception()
        )  # a new one has no leader yet

    def started(
        self, stack: ExitStack, start: Starter, first: bytes, instances: int
    ) -> tuple[str, str, list[Process]]:
        """Running, and with one record through every partition, so that start-up is over."""
        roomy = {"max.message.bytes": "4000000"}
        raw = self.kafka.topic("raw", PARTITIONS, roomy)
        masked = self.kafka.topic("masked", PARTITIONS, roomy | {"message.timestamp.type": "LogAppendTime"})
        processes = [stack.enter_context(start(raw, masked)) for _ in range(instances)]
        time.sleep(5 * (instances - 1))  # for the rebalance
        self.kafka.produce(raw, [{"value": first, "partition": number} for number in range(PARTITIONS)])
        processes[0].wait_until(lambda: self.count(masked) >= PARTITIONS)
        return raw, masked, processes

    def drain(self, start: Starter, records: list[bytes], first: bytes, instances: int = 1) -> Drained:
        with ExitStack() as stack:
            raw, masked, processes = self.started(stack, start, first, instances)
            cpu, clock = sum(tree_seconds(p.pid) for p in processes), time.monotonic()
            # In runs, as a conversation's spans share a partition.
            run = max(1, min(64, len(records) // 40))
            spread = [{"value": value, "partition": n // run % PARTITIONS} for n, value in enumerate(records)]
            self.kafka.produce(raw, spread, {"message.max.bytes": 4_000_000})
            processes[0].wait_until(lambda: self.count(masked) >= PARTITIONS + len(records), timeout=900)
            return Drained(
                sum(tree_seconds(p.pid) for p in processes) - cpu,
                time.monotonic() - clock,
                tree_megabytes(processes[0].pid),
            )

    def latencies(self, records: list[bytes], per_second: float, first: bytes) -> list[float]:
        """From producing each record to the broker's appending its masked one."""
        with ExitStack() as stack:
            raw, masked, (stage,) = self.started(stack, self.stage(), first, 1)
            producer, sent = Producer(self.kafka.client_settings({"linger.ms": 2})), {}
            begun = time.time()
            for number, value in enumerate(records):
                time.sleep(max(0.0, begun + number / per_second - time.time()) if number % 10 == 0 else 0)
                sent[f"{raw}:{number % PARTITIONS}:{number // PARTITIONS + 1}".encode()] = time.time()
                producer.produce(raw, value, partition=number % PARTITIONS)
            producer.flush()
            stage.wait_until(lambda: self.count(masked) >= PARTITIONS + len(records))
        arrived = {
            dict(m.headers())["spanmask.source"]: m.timestamp()[1] / 1000 for m in self.kafka.consume(masked)
        }
        return [arrived[source] - at for source, at in sent.items()]


def run(given: list[Workload], folder: Path, ratios: dict[str, float]) -> None:
    with Kafka(folder / "kafka") as kafka:
        bench, first = Bench(kafka, folder), generated(1, "otlp-proto", seed=9)[0]
        singles = generated(CONVERSATIONS, "otlp-proto")
        loads = {
            "generated, a span a record": (singles, len(singles)),
            "generated, 1 MB batches": (generated(CONVERSATIONS, "otlp-proto", 700), len(singles)),
        }
        for workload in given:
            if records := workload.as_protobuf():
                loads[workload.name] = (
                    records,
                    Workload("", [x for x in workload.lines if b"resourceSpans" in x]).spans,
                )
        header = ("work", "Collector, same patterns", "Collector, nine patterns", "stage")
        rows = _patterns_only(bench, loads, first, ratios)
        table("Kafka to Kafka, recogniser off (CPU µs a span)", header, rows)
        header = ("work", "recogniser", "stage", "engine alone", "stage over engine")
        table("The stage against the engine (CPU µs a span)", header, _over_engine(bench, loads, first))
        table(
            "The stage by format, default policy",
            ("format", "spans a record", "CPU µs a span"),
            _formats(bench),
        )
        header = ("instances", "workers each", "spans/s", "CPU µs a span", "MB, one instance")
        rates: list[float] = []
        table("Kafka to Kafka, default policy", header, _throughput(bench, singles, first, rates))
        rate = rates[0] / 2
        waits = bench.latencies(
            generated(int(rate * LATENCY_SECONDS / 14), "otlp-proto", seed=3), rate, first
        )
        centiles = statistics.quantiles(waits, n=100)
        table(
            "Latency at half of top throughput",
            ("spans/s", "median ms", "p99 ms"),
            [(rate, 1000 * centiles[49], 1000 * centiles[98])],
        )


def _patterns_only(
    bench: Bench, loads: dict[str, Any], first: bytes, ratios: dict[str, float]
) -> Iterator[tuple[object, ...]]:
    same, usual = [p.regex for p in PATTERNS], [p.regex for p in PATTERNS if p.name in USUAL]
    for name, (records, spans) in loads.items():
        starters = (bench.collector(same), bench.collector(usual), bench.stage(recogniser=False))
        *theirs, ours = (bench.drain(start, records, first).cpu_seconds for start in starters)
        ratios[f"Collector, {name}"] = theirs[0] / ours
        yield name, *(1e6 * seconds / spans for seconds in (*theirs, ours))


def _over_engine(bench: Bench, loads: dict[str, Any], first: bytes) -> Iterator[tuple[object, ...]]:
    for (name, (records, spans)), recognises in product(loads.items(), (True, False)):
        start = bench.stage(recogniser=recognises)
        pairs = [
            (bench.drain(start, records, first).cpu_seconds, engine_seconds(records, first, recognises))
            for _ in range(RUNS)
        ]
        stage, alone = (1e6 * statistics.median(seconds) / spans for seconds in zip(*pairs, strict=True))
        yield name, "on" if recognises else "off", stage, alone, f"{stage / alone - 1:+.0%}"


def _formats(bench: Bench) -> Iterator[tuple[object, ...]]:
    spans = len(generated(CONVERSATIONS, "json"))
    for encoding, batch in (("otlp-json", 1), ("otlp-json", 450), ("json", 1), ("avro", 1)):
        records, first = generated(CONVERSATIONS, encoding, batch), generated(1, encoding, seed=9)[0]
        yield (
            encoding,
            batch,
            1e6 * bench.drain(bench.stage(encoding=encoding), records, first).cpu_seconds / spans,
        )


def _throughput(
    bench: Bench, records: list[bytes], first: bytes, rates: list[float]
) -> Iterator[tuple[object, ...]]:
    for instances, workers in ((1, 1), (1, 2), (2, 1)):
        cpu, wall, megabytes = bench.drain(bench.stage(workers), records, first, instances)
        rates.append(len(records) / wall)
        yield instances, workers, rates[-1], 1e6 * cpu / len(records), megabytes

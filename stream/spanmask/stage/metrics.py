"""The catalogue of metrics. A label holds a name from the configuration or a fixed word, never data."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0)
STEP_BUCKETS = (0.0005, 0.002, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)

DEAD_LETTER_REASONS = ("undecodable", "unknown_schema", "too_deep", "too_large", "internal_error")

M = TypeVar("M", Counter, Gauge)


class Latency(Collector):
    """A histogram by route that takes a whole chunk at once: the stock one costs a microsecond a record."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self._text = name, text
        self._routes: dict[str, tuple[list[int], float]] = {}

    def observe(self, route: str, seconds: Iterable[float]) -> None:
        ordered = sorted(seconds)
        counts, total = self._routes.get(route) or ([0] * (len(LATENCY_BUCKETS) + 1), 0.0)
        added = [*(bisect_right(ordered, bound) for bound in LATENCY_BUCKETS), len(ordered)]
        total += sum(ordered[bisect_right(ordered, 0) :])  # a producer's clock may run ahead of ours
        self._routes[route] = [old + new for old, new in zip(counts, added, strict=True)], total

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._text, labels=["route"])
        bounds = [*map(str, LATENCY_BUCKETS), "+Inf"]
        for route, (counts, total) in list(self._routes.items()):
            family.add_metric([route], list(zip(bounds, counts, strict=True)), total)
        yield family


class Catalogue:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.entries: list[tuple[str, str, tuple[str, ...], str]] = []  # name, type, labels, meaning
        ProcessCollector(registry=self.registry)

    def add(self, kind: type[M], name: str, labels: str, text: str) -> M:
        self.entries.append((name, kind.__name__.lower(), tuple(labels.split()), text))
        return kind(name, text, labels.split(), registry=self.registry)


# fmt: off
class StageMetrics(Catalogue):
    def __init__(self) -> None:
        super().__init__()
        add = self.add
        self.lag_records = add(Gauge, "spanmask_lag_records", "topic partition",
            "Offsets in the raw partition that are not yet delivered.")
        self.lag_seconds = add(Gauge, "spanmask_lag_seconds", "topic partition",
            "Age of the oldest record not yet delivered; zero when there is none.")
        self.raw_retention = add(Gauge, "spanmask_raw_retention_seconds", "topic",
            "How long the raw topic keeps records: its own setting if we may read it, else `raw_retention`.")

        name, text = "spanmask_latency_seconds", "From a raw record's timestamp to its confirmed delivery."
        self.latency = Latency(name, text)
        self.registry.register(self.latency)
        self.entries.append((name, "histogram", ("route",), text))
        name, text = "spanmask_step_seconds", "Time that one chunk of records spends in each step."
        self.steps = Histogram(name, text, ["step"], buckets=STEP_BUCKETS, registry=self.registry)
        self.entries.append((name, "histogram", ("step",), text))

        self.records = add(Counter, "spanmask_records_total", "route direction",
            "Kafka records read (`in`) and delivered (`out`).")
        self.bytes = add(Counter, "spanmask_bytes_total", "route direction",
            "Bytes of those records' values, uncompressed.")
        self.spans = add(Counter, "spanmask_spans_total", "route",
            "Spans and log records delivered.")
        self.queue_bytes = add(Gauge, "spanmask_queue_bytes", "",
            "Raw bytes being masked or delivered. At `limits.queue` the stage stops fetching.")

        self.findings = add(Counter, "spanmask_findings_total", "route kind source",
            "Values replaced. Many from the recogniser for one kind suggest a missing field rule.")
        self.replaced_whole = add(Counter, "spanmask_replaced_whole_total", "route reason",
            "Fields replaced whole because they could not be examined or did not fit.")
        self.cache = add(Counter, "spanmask_cache_lookups_total", "route result",
            "Strings whose findings were cached (`hit`) or had to be searched (`miss`).")
        self.evictions = add(Counter, "spanmask_known_value_evictions_total", "route",
            "Known values forgotten early for want of memory.")

        self.pool_workers = add(Gauge, "spanmask_pool_workers", "",
            "Recogniser workers.")
        self.pool_queue = add(Gauge, "spanmask_pool_queue_texts", "",
            "Texts that wait for the recogniser.")
        self.pool_busy = add(Counter, "spanmask_pool_busy_seconds_total", "",
            "Time that workers spent working. Its rate over the number of workers is the pool's use.")
        self.pool_restarts = add(Counter, "spanmask_pool_restarts_total", "",
            "Workers replaced because they died or hung.")

        self.dead_letters = add(Counter, "spanmask_dead_letters_total", "route reason",
            "Records that could not be masked.")
        self.splits = add(Counter, "spanmask_split_records_total", "route",
            "Records split because they outgrew the destination's limit.")
        self.tombstones = add(Counter, "spanmask_tombstones_total", "route",
            "Records without a value, which are dropped.")
        self.lost_offsets = add(Counter, "spanmask_lost_offsets_total", "topic",
            "Offsets that retention deleted before they were read.")

        self.key = add(Gauge, "spanmask_key_info", "key_id",
            "1 for the key that masks a span starting now. Instances must agree on it.")
        self.key_age = add(Gauge, "spanmask_key_age_seconds", "key_id",
            "Age of that key; absent if its source does not tell.")
        self.max_key_age = add(Gauge, "spanmask_key_max_age_seconds", "",
            "`max_key_age` from the configuration.")

    def start_at_zero(self, route: str) -> None:
        """Prometheus sees no increase in a series' first sample, so an alert would miss the first event."""
        for counter in (self.spans, self.splits, self.tombstones, self.evictions):
            counter.labels(route)
        for direction in ("in", "out"):
            self.records.labels(route, direction)
            self.bytes.labels(route, direction)
        for reason in DEAD_LETTER_REASONS:
            self.dead_letters.labels(route, reason)
        self.replaced_whole.labels(route, "does_not_fit")
        self.latency.observe(route, [])

    def totals(self) -> dict[str, int]:
        counters = {"spans": self.spans, "dead_letters": self.dead_letters, "findings": self.findings}
        return {
            name: int(sum(s.value for family in counter.collect() for s in family.samples
                          if s.name.endswith("_total")))
            for name, counter in counters.items()
        }


class TripwireMetrics(Catalogue):
    def __init__(self) -> None:
        super().__init__()
        self.examined = self.add(Counter, "spanmask_tripwire_examined_total", "topic",
            "Spans and log records that the tripwire has examined.")
        self.findings = self.add(Counter, "spanmask_tripwire_findings_total", "topic kind",
            "What the tripwire found in masked spans. Any increase is an escape.")
# fmt: on

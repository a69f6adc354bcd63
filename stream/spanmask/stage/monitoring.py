"""/metrics, /healthz and /readyz. Gauges are read when they are scraped, so they move in a stall too."""

import contextlib
import threading
import time
from http import HTTPStatus

from prometheus_client import generate_latest

from spanmask.detect.pool import PoolStats
from spanmask.errors import KeyUnavailableError
from spanmask.stage.service import Stage


class Monitor:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._metrics = stage, stage.lanes.metrics
        self._lock = threading.Lock()
        self._pool = PoolStats(0, 0, 0, 0)

    def answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        match path:
            case "/metrics":
                with self._lock:
                    self._read_lag()
                    self._read_pool()
                    self._read_key()
                    return HTTPStatus.OK, generate_latest(self._metrics.registry)
            case "/healthz" if self._stage.stalled:
                return HTTPStatus.SERVICE_UNAVAILABLE, b"records are waiting and none is being delivered\n"
            case "/readyz" if not self._stage.ready:
                return HTTPStatus.SERVICE_UNAVAILABLE, b"the model is not loaded or the group not joined\n"
            case "/healthz" | "/readyz":
                return HTTPStatus.OK, b"ok\n"
        return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"

    def _read_lag(self) -> None:
        metrics = self._metrics
        for gauge in (metrics.lag_records, metrics.lag_seconds, metrics.raw_retention):
            gauge.clear()
        for partition in self._stage.partitions:
            metrics.lag_records.labels(partition.topic, partition.number).set(partition.lag_records)
            metrics.lag_seconds.labels(partition.topic, partition.number).set(partition.lag_seconds)
            metrics.lost_offsets.labels(partition.topic)
            if partition.topic in self._stage.retention:
                metrics.raw_retention.labels(partition.topic).set(self._stage.retention[partition.topic])
        metrics.queue_bytes.set(self._stage.pipeline.queued_bytes)

    def _read_pool(self) -> None:
        each = [recogniser.stats() for recogniser in self._stage.lanes.recognisers.values()]
        before, self._pool = self._pool, PoolStats(*map(sum, zip(PoolStats(0, 0, 0, 0), *each, strict=True)))
        self._metrics.pool_workers.set(self._pool.workers)
        self._metrics.pool_queue.set(self._pool.queued_texts)
        self._metrics.pool_busy.inc(self._pool.busy_seconds - before.busy_seconds)
        self._metrics.pool_restarts.inc(self._pool.restarts - before.restarts)

    def _read_key(self) -> None:
        metrics = self._metrics
        metrics.max_key_age.set(self._stage.config.max_key_age)
        metrics.key.clear()
        metrics.key_age.clear()
        with contextlib.suppress(KeyUnavailableError):
            key_id, created = self._stage.lanes.keys.describe()
            metrics.key.labels(key_id).set(1)
            if created is not None:
                metrics.key_age.labels(key_id).set(time.time() - created)

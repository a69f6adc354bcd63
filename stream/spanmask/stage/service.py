"""The running stage: Faust's agent feeds the pipeline until a signal, a failure or the end of the backlog."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Callable, Coroutine
from typing import Any

from spanmask.errors import SpanmaskError, describe
from spanmask.stage.backlog import Backlog
from spanmask.stage.cluster import retention_seconds
from spanmask.stage.driver import Source
from spanmask.stage.lanes import Lanes
from spanmask.stage.logs import log
from spanmask.stage.pipeline import Pipeline
from spanmask.stage.progress import Chunk, Partition

CONNECT_SECONDS = 30
RETENTION_CHECK_SECONDS = 300


class Stage:
    def __init__(self, lanes: Lanes, *, until_end: bool = False) -> None:
        self.lanes, self.config = lanes, lanes.config
        self.pipeline = Pipeline(lanes, self.stop)
        self.backlog: Backlog | None = None
        self.retention: dict[str, float] = {}
        self._until_end = until_end
        self._source: Source | None = None
        self._stopping = False
        self._failure: BaseException | None = None
        self._idle_at = time.monotonic()

    @property
    def partitions(self) -> list[Partition]:
        return list(self._source.partitions.values()) if self._source else []

    @property
    def ready(self) -> bool:
        joined = self._source is not None and self._source.assigned is not None
        return joined and all(recogniser.ready for recogniser in self.lanes.recognisers.values())

    @property
    def stalled(self) -> bool:
        return time.monotonic() - max(self._idle_at, self.pipeline.progressed_at) > self.config.limits.stall

    def stop(self, failure: BaseException | None = None) -> None:
        """May be called from any thread."""
        self._failure = self._failure or failure
        self._stopping = True

    def run(self, *companions: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Returns after a clean stop. Each companion runs beside the stage once it has started."""
        ending = [self._stop_at_the_end] if self._until_end else []
        try:
            asyncio.run(self._run([self._watch_retention, *ending, *companions]))
        except Exception as error:
            self.stop(error)
        finally:
            self.pipeline.close()
        if isinstance(self._failure, SpanmaskError):
            raise self._failure from None
        if self._failure:
            raise SpanmaskError(f"the stage failed: {describe(self._failure)}") from None

    async def _run(self, companions: list[Callable[[], Coroutine[Any, Any, None]]]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stop)
        await self._prepare()
        if self._stopping:
            return
        gc.freeze()  # what start-up made lives on, so the collector need not walk it again
        self._source = source = Source(self.config, self.lanes.metrics, self._take, self.stop)
        async with source.running():
            tasks = [asyncio.create_task(companion()) for companion in companions]
            for task in tasks:
                task.add_done_callback(self._stop_if_failed)
            while not self._stopping:
                if not self._has_work(source):
                    self._idle_at = time.monotonic()
                await asyncio.sleep(0.1)
                if source.failure:
                    self.stop(source.failure)
            log(logging.INFO, "stopping", queued_bytes=self.pipeline.queued_bytes)
            await source.let_go(0 if self._failure else self.config.limits.drain)
            for task in tasks:
                task.cancel()

    def _has_work(self, source: Source) -> bool:
        unopened = len(source.assigned or ()) > len(source.partitions)
        return unopened or self.pipeline.queued_bytes > 0 or any(p.lag_records for p in self.partitions)

    def _stop_if_failed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            self.stop(task.exception())

    async def _prepare(self) -> None:
        """Fail now on what would fail at the first record, and join only once the model is loaded."""
        deadline = time.monotonic() + CONNECT_SECONDS

        def keep_trying(cause: str) -> bool:
            log(logging.WARNING, "waiting for Kafka", cause=cause)
            return not self._stopping and time.monotonic() < deadline

        topics = await asyncio.to_thread(self.lanes.cluster.topics, keep_trying)
        raw = {topic: partitions for topic, partitions in topics.items() if self.config.route_for(topic)}
        for topic in raw:
            await asyncio.to_thread(self.lanes.lane, topic)
        if not raw:
            wanted = [source for route in self.config.routes for source in route.sources]
            if self._until_end:
                raise SpanmaskError(f"there is no topic {' or '.join(wanted)}, or we may not see it")
            log(logging.WARNING, "no raw topic exists yet, or we may not see it", topics=wanted)
        if self._until_end:
            self.backlog = await asyncio.to_thread(Backlog, self.config, raw)
        for recogniser in self.lanes.recognisers.values():
            while not self._stopping and not await asyncio.to_thread(recogniser.wait_ready, 0.5):
                self._idle_at = time.monotonic()

    async def _take(self, chunk: Chunk) -> None:
        self.pipeline.submit(chunk)
        while self.pipeline.full and not self._stopping:
            await asyncio.to_thread(self.pipeline.wait_for_room, 0.5)

    async def _stop_at_the_end(self) -> None:
        while self.backlog and self.backlog.left:
            await asyncio.sleep(0.25)
            await asyncio.to_thread(self.backlog.measure)
        self.stop()

    async def _watch_retention(self) -> None:
        checked_at = time.monotonic()
        while True:
            refresh = time.monotonic() > checked_at + RETENTION_CHECK_SECONDS
            for topic in {partition.topic for partition in self.partitions}:
                if refresh or topic not in self.retention:
                    settings = await asyncio.to_thread(self.lanes.cluster.settings, topic)
                    self.retention[topic] = retention_seconds(settings) or self.config.raw_retention
                    checked_at = time.monotonic()
            await asyncio.sleep(1)

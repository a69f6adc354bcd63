"""Masks chunks and delivers them in the order given, on a thread of its own.

So the slowest span delays neither heartbeats nor commits nor health checks.
"""

import contextlib
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from spanmask.errors import KeyUnavailableError, SpanmaskError
from spanmask.formats.avro import RegistryUnavailableError
from spanmask.stage.lanes import Lanes
from spanmask.stage.logs import log
from spanmask.stage.progress import Chunk
from spanmask.stage.sink import BrokerUnavailableError, Receipt
from spanmask.stage.work import Work

T = TypeVar("T")

UNAVAILABLE = (KeyUnavailableError, RegistryUnavailableError, BrokerUnavailableError)


class Pipeline:
    def __init__(self, lanes: Lanes, fail: Callable[[BaseException], None]) -> None:
        self._lanes, self._fail = lanes, fail
        self._inbox: queue.SimpleQueue[Chunk | None] = queue.SimpleQueue()  # None only wakes the thread
        self._masking: deque[Work] = deque()
        self._sending: deque[tuple[Work, Receipt]] = deque()
        self._bytes_in = self._bytes_out = 0  # each is written by one thread
        self._freed = threading.Event()
        self._stopping = threading.Event()
        self.progressed_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="pipeline", daemon=True)
        self._thread.start()

    @property
    def queued_bytes(self) -> int:
        return self._bytes_in - self._bytes_out

    @property
    def full(self) -> bool:
        return self.queued_bytes >= self._lanes.config.limits.queue

    def submit(self, chunk: Chunk) -> None:
        self._bytes_in += chunk.size
        self._inbox.put(chunk)

    def wait_for_room(self, seconds: float) -> None:
        self._freed.clear()
        if self.full:
            self._freed.wait(seconds)

    def close(self) -> None:
        """Abandon whatever is not delivered."""
        self._stopping.set()
        self._inbox.put(None)
        self._thread.join(2)

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                self._settle()
                if self._masking and not self._masking[0].pending:
                    self._send(self._masking.popleft())
                    continue
                with contextlib.suppress(queue.Empty):
                    if chunk := self._inbox.get(timeout=0.005 if self._sending else 1):
                        self._begin(chunk)
        except BaseException as error:
            self._fail(error)
        finally:
            self._lanes.sink.close()

    def _begin(self, chunk: Chunk) -> None:
        if chunk.partition.released:
            self._free(chunk)
            return
        work = self._patiently(lambda: Work(self._lanes.lane(chunk.partition.topic), chunk))
        self._masking.append(work)
        if answer := work.pending:
            answer.add_done_callback(lambda _: self._inbox.put(None))

    def _send(self, work: Work) -> None:
        self._patiently(work.mask)
        partition = work.chunk.partition
        if partition.released:
            self._free(work.chunk)
            return
        outputs = self._patiently(work.encode)
        self._count_dead_letters_in_a_row(work)
        self._sending.append((work, self._lanes.sink.send(outputs, partition.number)))

    def _settle(self) -> None:
        self._lanes.sink.poll()
        while self._sending:
            work, receipt = self._sending[0]
            if receipt.failure:
                raise receipt.failure
            if receipt.unconfirmed:
                break
            self._sending.popleft()
            work.count_delivered()
            work.chunk.partition.settle(work.chunk)
            self._free(work.chunk)
            self.progressed_at = time.monotonic()

    def _free(self, chunk: Chunk) -> None:
        self._bytes_out += chunk.size
        self._freed.set()

    def _count_dead_letters_in_a_row(self, work: Work) -> None:
        partition, limit = work.chunk.partition, self._lanes.config.limits.dead_letters_in_a_row
        if not work.failures and not partition.dead_letters_in_a_row:
            return
        for record in work.chunk.records:
            if record.offset not in work.failures:
                if record.value is not None:
                    partition.dead_letters_in_a_row = 0
                continue
            if not partition.dead_letters_in_a_row:
                partition.first_dead_letter = record.offset
            partition.dead_letters_in_a_row += 1
            if partition.dead_letters_in_a_row > limit:
                # Stepping back makes a restart meet the same records, where it would else skip as many again.
                partition.delivered = min(partition.delivered, partition.first_dead_letter)
                raise SpanmaskError(
                    f"more than {limit} records in a row cannot be masked, from offset "
                    f"{partition.first_dead_letter} of {partition.topic}:{partition.number} "
                    f"({work.failures[record.offset].detail}). Check the route's format, "
                    "or raise limits.dead_letters_in_a_row to pass over them"
                )

    def _patiently(self, attempt: Callable[[], T]) -> T:
        pause = 0.25
        while True:
            try:
                return attempt()
            except UNAVAILABLE as error:
                log(logging.WARNING, "waiting to try again", cause=str(error))
                self._settle()
                if self._stopping.wait(pause):
                    raise
                pause = min(2 * pause, 5)

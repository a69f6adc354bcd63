"""Run the recogniser in worker processes, and keep answering when they die or hang."""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

from spanmask.detect.entities import Entity, Recognised
from spanmask.detect.worker import Worker, WorkerLostError
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.policy.recogniser import RecogniserSettings

log = logging.getLogger(__name__)

# Characters in one request to a worker: enough to be worth the trip, few enough to share out.
SMALLEST_REQUEST = 4_000
LARGEST_REQUEST = 128_000
# A text is given up when this many workers were lost on it; after the first it is sent alone.
TEXT_ATTEMPTS = 3
LOAD_ATTEMPTS = 4
IDLE_CHECK_SECONDS = 1.0
# spaCy's memory zones do not free everything, so another's pipeline gets a fresh process now and then.
RECYCLE_CHARACTERS = 100_000_000


class PoolStats(NamedTuple):
    queued_texts: int  # submitted and not yet answered
    workers: int  # loaded and running
    busy_seconds: float  # summed over workers
    restarts: int  # workers that died or hung


def open_recogniser(settings: RecogniserSettings, workers: int) -> "InProcess | Pool":
    """With no workers, load the pipeline here and now. Otherwise return at once while they load it."""
    return Pool(settings, workers) if workers else InProcess(settings)


class InProcess:
    """Examines texts in the thread that submits them. Nothing here can stop a pipeline that hangs."""

    ready = True

    def __init__(self, settings: RecogniserSettings) -> None:
        from threadpoolctl import ThreadpoolController

        from spanmask.detect.recogniser.loading import load_examiner

        self.worker_pids: list[int] = []
        self._examine = load_examiner(settings)
        self._libraries = ThreadpoolController()
        self._lock = threading.Lock()
        self._busy_seconds = 0.0

    def submit(self, texts: list[str]) -> Future[Recognised]:
        future: Future[Recognised] = Future()
        # The matrices are small: more BLAS threads would only spin.
        with self._lock, self._libraries.limit(limits=1, user_api="blas"):
            started = time.monotonic()
            future.set_result(self._examine(texts))
            self._busy_seconds += time.monotonic() - started
        return future

    def wait_ready(self, timeout: float | None = None) -> bool:
        return True

    def stats(self) -> PoolStats:
        return PoolStats(0, 0, self._busy_seconds, 0)

    def close(self) -> None:
        pass


@dataclass(slots=True)
class _Submission:
    future: Future[Recognised]
    answers: Recognised
    unanswered: int


@dataclass(slots=True)
class _Task:
    text: str
    submission: _Submission
    index: int
    attempts: int = 0


class Pool:
    """One queue of texts, and for each worker a thread that feeds it and replaces it when it is lost."""

    def __init__(self, settings: RecogniserSettings, workers: int) -> None:
        self._settings = settings
        self._changed = threading.Condition()  # guards everything below
        self._queue: deque[_Task] = deque()
        self._queued_characters = 0
        self._unfinished: dict[Future[Recognised], _Submission] = {}
        self._running: set[Worker] = set()
        self._loaded: set[Worker] = set()
        self._failure: SpanmaskError | None = None
        self._busy_seconds = 0.0
        self._restarts = 0
        self._threads = [
            threading.Thread(target=self._supervise, name="recogniser", daemon=True) for _ in range(workers)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, texts: list[str]) -> Future[Recognised]:
        """Never blocks. The future fails only if the pipeline cannot load or the pool is closed."""
        future: Future[Recognised] = Future()
        future.set_running_or_notify_cancel()
        submission = _Submission(future, [None] * len(texts), len(texts))
        with self._changed:
            if self._failure:
                future.set_exception(self._failure)
            elif not texts:
                future.set_result([])
            else:
                self._unfinished[future] = submission
                self._queue += [_Task(text, submission, index) for index, text in enumerate(texts)]
                self._queued_characters += sum(map(len, texts))
                self._changed.notify_all()
        return future

    @property
    def ready(self) -> bool:
        """Whether some worker can take texts now."""
        return bool(self._loaded) and not self._failure

    @property
    def worker_pids(self) -> list[int]:
        with self._changed:
            return sorted(worker.pid for worker in self._running)

    def wait_ready(self, timeout: float | None = None) -> bool:
        """Wait until every worker has loaded the pipeline; raise ConfigError if it cannot be loaded."""
        with self._changed:
            loaded = self._changed.wait_for(
                lambda: bool(self._failure) or len(self._loaded) == len(self._threads), timeout
            )
            if self._failure:
                raise self._failure
            return loaded

    def stats(self) -> PoolStats:
        with self._changed:
            queued = sum(submission.unanswered for submission in self._unfinished.values())
            return PoolStats(queued, len(self._loaded), self._busy_seconds, self._restarts)

    def close(self) -> None:
        """Stop the workers now. Futures that are still open fail."""
        self._fail(SpanmaskError("The recogniser was closed."))
        for thread in self._threads:
            thread.join()

    def _supervise(self) -> None:
        failed_loads = 0
        try:
            while not self._failure:
                failed_loads = 0 if self._run_worker() else failed_loads + 1
                if failed_loads == LOAD_ATTEMPTS:
                    raise ConfigError(
                        "Recogniser workers keep dying as they load the pipeline. Allow them more memory or "
                        "start fewer; with 0 workers it loads in the main process and shows its error."
                    )
        except ConfigError as error:
            self._fail(error)
        except Exception as error:  # or every open future would wait for ever
            self._fail(SpanmaskError(f"Cannot run a recogniser worker: {type(error).__name__}."))

    def _run_worker(self) -> bool:
        """Run one process to its end, and say whether it got as far as loading the pipeline."""
        worker = Worker()
        try:
            with self._changed:
                if self._failure:
                    return False
                self._running.add(worker)
            worker.load(self._settings)
            with self._changed:
                self._loaded.add(worker)
                self._changed.notify_all()
            self._feed(worker)
        except WorkerLostError:
            if not self._failure:
                log.warning("Recogniser worker %d died or hung; starting another.", worker.pid)
                with self._changed:
                    self._restarts += 1
        finally:
            with self._changed:
                loaded = worker in self._loaded
                self._running.discard(worker)
                self._loaded.discard(worker)
            worker.close()
        return loaded

    def _feed(self, worker: Worker) -> None:
        served = 0
        while self._settings.pipeline is None or served < RECYCLE_CHARACTERS:
            tasks = self._take(worker)
            texts = [task.text for task in tasks]
            size = sum(map(len, texts))
            started = time.monotonic()
            try:
                answers = worker.examine(texts, self._settings.timeout * max(1, size / LARGEST_REQUEST))
            except WorkerLostError:
                self._retry(tasks)
                raise
            finally:
                with self._changed:
                    self._busy_seconds += time.monotonic() - started
            self._answer(tasks, answers)
            served += size

    def _take(self, worker: Worker) -> list[_Task]:
        """Wait for texts, and take this worker's share of them."""
        with self._changed:
            while worker.alive and not self._queue:
                self._changed.wait(IDLE_CHECK_SECONDS)
                if self._failure:
                    raise WorkerLostError
            if not worker.alive:
                raise WorkerLostError
            share = min(max(self._queued_characters // len(self._threads), SMALLEST_REQUEST), LARGEST_REQUEST)
            tasks = [self._queue.popleft()]
            size = len(tasks[0].text)
            while size < share and self._queue and not (tasks[0].attempts or self._queue[0].attempts):
                tasks.append(self._queue.popleft())
                size += len(tasks[-1].text)
            self._queued_characters -= size
            return tasks

    def _retry(self, tasks: list[_Task]) -> None:
        for task in tasks:
            task.attempts += 1
        if tasks[0].attempts == TEXT_ATTEMPTS:
            self._answer(tasks, [None])
            return
        with self._changed:
            self._queue.extendleft(reversed(tasks))
            self._queued_characters += sum(len(task.text) for task in tasks)
            self._changed.notify_all()

    def _answer(self, tasks: list[_Task], answers: list[list[Entity] | None]) -> None:
        finished = []
        with self._changed:
            for task, answer in zip(tasks, answers, strict=True):
                submission = task.submission
                submission.answers[task.index] = answer
                submission.unanswered -= 1
                if not submission.unanswered and submission.future in self._unfinished:
                    finished.append(self._unfinished.pop(submission.future))
        # Outside the lock, because this runs the future's callbacks.
        for submission in finished:
            submission.future.set_result(submission.answers)

    def _fail(self, failure: SpanmaskError) -> None:
        with self._changed:
            self._failure = self._failure or failure
            futures, self._unfinished = list(self._unfinished), {}
            self._queue.clear()
            for worker in self._running:
                worker.kill()
            self._changed.notify_all()
        for future in futures:
            future.set_exception(self._failure)

"""One recogniser process: the parent's handle on it and, run as a module, the process itself."""

import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import Connection, Pipe
from typing import Any

from spanmask.detect.entities import Recognised
from spanmask.errors import ConfigError
from spanmask.policy.recogniser import RecogniserSettings

LOAD_SECONDS = 300.0

# Keys and passwords can be in variables of any name, so a worker inherits only these.
_INHERITED = ("PATH", "HOME", "LANG", "LC_", "TMPDIR", "PYTHON", "LD_", "DYLD_", "HF_HOME", "CUDA_")
_TUNING = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Otherwise glibc hands each batch's arrays back to the kernel and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class WorkerLostError(Exception):
    """The process died or did not answer in time."""


class Worker:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        # Not multiprocessing, which would import the user's __main__ again and pass on the whole environment.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=environment | _TUNING | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=subprocess.PIPE,
                # A pipeline's warnings and tracebacks can quote the text.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def load(self, settings: RecogniserSettings) -> None:
        if problem := self._ask(settings, LOAD_SECONDS):
            raise ConfigError(problem)

    def examine(self, texts: list[str], seconds: float) -> Recognised:
        answers: Recognised = self._ask(texts, seconds)
        return answers

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """Safe from any thread: a call that is waiting for this worker raises WorkerLostError."""
        self._process.kill()

    def close(self) -> None:
        with self._process, self._connection:
            self.kill()

    def _ask(self, request: object, seconds: float) -> Any:
        # A timer and not a poll, because sending to a stopped process blocks too.
        deadline = threading.Timer(seconds, self.kill)
        deadline.daemon = True
        deadline.start()
        try:
            self._connection.send(request)
            return self._connection.recv()
        except (EOFError, OSError):
            raise WorkerLostError from None
        finally:
            deadline.cancel()


def _serve(connection: Connection) -> None:
    from spanmask.detect.recogniser.loading import load_examiner

    try:
        examine = load_examiner(connection.recv())
    except ConfigError as error:
        connection.send(str(error))
        return
    connection.send(None)
    while True:
        connection.send(examine(connection.recv()))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # never written to: this returns when the parent is gone
    os._exit(0)


if __name__ == "__main__":
    # The parent drains on these signals, and needs its workers to finish that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _serve(Connection(int(sys.argv[1])))

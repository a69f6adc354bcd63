"""Child processes on loopback ports, and waiting for them."""

import contextlib
import os
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

_handed_out = set()


def free_port():
    """A loopback port that is free now and that this process has not handed out before."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(url):
    """The body at `url`, or None while it does not answer with success."""
    with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=10) as response:
        return response.read().decode()


def wait_until(condition, what="the condition", timeout=120, interval=0.2):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


class Process:
    """A program whose output is appended to `log`. Leaving `with` kills it and its children."""

    def __init__(self, command, log, env=None, cwd=None):
        self.log = Path(log)
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                process_group=0,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what="the condition", timeout=120):
        """Like `wait_until`, but fails at once, with the log, if the program ends."""

        def alive_and_true():
            if self.popen.poll() is not None:
                raise RuntimeError(f"ended with status {self.popen.returncode}:\n{self.output[-4000:]}")
            return condition()

        try:
            return wait_until(alive_and_true, what, timeout)
        except TimeoutError as error:
            error.add_note(self.output[-4000:])
            raise

    def stop(self, timeout=90):
        """Send SIGTERM and return the exit status."""
        self.popen.terminate()
        return self.popen.wait(timeout)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

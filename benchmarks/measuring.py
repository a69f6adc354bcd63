"""CPU time and memory of whole process trees, and tables to print them in."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence

import psutil

from spanmask.detect.entities import Recogniser
from spanmask.masker import Engine
from spanmask.policy.loading import Policy, load_policy
from spanmask.pseudonyms.keys import FixedKey, Key

KEY = bytes(range(32))
ENVIRONMENT = {"SPANMASK_KEY": KEY.hex(), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SPANMASK = (sys.executable, "-m", "spanmask")


def new_engine(policy: Policy | None = None, recogniser: Recogniser | None = None) -> Engine:
    return Engine(policy or load_policy(), FixedKey(Key(KEY)), recogniser)


def command_seconds(*command: object, statuses: Sequence[int] = (0,)) -> float:
    """CPU time of the command and of every process that it waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | ENVIRONMENT
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode not in statuses:
        raise RuntimeError(result.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def call_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _tree(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def tree_seconds(pid: int) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in _tree(pid)))


def tree_megabytes(pid: int) -> float:
    return float(sum(process.memory_info().rss for process in _tree(pid))) / 1e6


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time, so that a long run shows progress."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)

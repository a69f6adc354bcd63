"""`spanmask mask` beside a tuned Presidio, each from a cold cache."""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import ENVIRONMENT, SPANMASK, command_seconds, table
from benchmarks.workloads import Workload
from tests.servers.programs import program

RUNS = 7


def run(workloads: list[Workload], folder: Path, ratios: dict[str, float]) -> None:
    header = (
        "work",
        "spans",
        "kB",
        "Presidio ms/span",
        "spanmask ms/span",
        "times faster",
        "start-up s, each",
    )
    table("Against Presidio", header, _rows(workloads, folder, ratios))


def _rows(workloads: list[Workload], folder: Path, ratios: dict[str, float]) -> Iterator[tuple[object, ...]]:
    source, tiny, output = folder / "in.jsonl", folder / "tiny.jsonl", folder / "out.jsonl"
    tiny.write_text(json.dumps({"prompt": "Ada Byron lives in London."}))

    def ours(path: Path) -> float:
        return command_seconds(*SPANMASK, "mask", path, "-o", output, "--workers", 1)

    for workload in workloads:
        source.write_bytes(b"\n".join(workload.lines))
        baseline = [program("presidio"), Path(__file__).with_name("presidio_baseline.py"), source, output]
        printed = subprocess.run(
            baseline, capture_output=True, check=True, env=os.environ | ENVIRONMENT
        ).stdout
        their_start, theirs = map(float, printed.split())
        starts, totals = zip(*[(ours(tiny), ours(source)) for _ in range(RUNS)], strict=True)
        start = statistics.median(starts)
        seconds, spans = statistics.median(totals) - start, workload.spans
        ratios[f"Presidio, {workload.name}"] = theirs / seconds
        per_span = (1000 * theirs / spans, 1000 * seconds / spans, theirs / seconds)
        yield (
            workload.name,
            spans,
            source.stat().st_size // 1000,
            *per_span,
            f"{their_start:.1f}, {start:.1f}",
        )

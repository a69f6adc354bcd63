"""Whether ten times the input costs ten times the time and memory."""

import json
import random
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from benchmarks.engine_alone import engine_seconds
from benchmarks.measuring import call_seconds, new_engine, table
from benchmarks.workloads import generated, interleaved
from spanmask import traffic
from spanmask.detect.entities import Recogniser
from spanmask.detect.pool import open_recogniser
from spanmask.formats import DECODERS
from spanmask.policy.loading import Policy, load_policy

Case = tuple[Policy, list[bytes]]


def _spans(*spans: Any) -> Case:
    return load_policy(), [json.dumps(span).encode() for span in spans]


def text_length(characters: int) -> Case:
    chats, text = traffic.conversations(4), ""
    while len(text) < characters:
        text += " ".join(f"{turn.question} {turn.answer}" for turn in next(chats).script)
    return _spans({"prompt": text[:characters]})


def nesting(levels: int) -> Case:
    opened = ("".join(f'{{"n": "{n}-{level}", "next": ' for level in range(levels)) for n in range(200))
    return _spans(*({"prompt": f'{text}"jo@example.org"{"}" * levels}'} for text in opened))


def batch_size(spans: int) -> Case:
    return load_policy(), generated(spans // 10, "otlp-json", spans)[:1]


def known_values(count: int) -> Case:
    numbers = random.Random(5).sample(range(10**7, 10**8), count)
    return _spans(
        *({"trace_id": "a" * 32, "account_id": n, "prompt": f"I checked {n} again"} for n in numbers)
    )


def rules(count: int) -> Case:
    fields = {f"**.app{number}.owner": "person" for number in range(count)}
    return load_policy().overlaid(fields=fields), generated(50, "otlp-json")


CASES: dict[str, tuple[Callable[[int], Case], int]] = {
    "text length, characters": (text_length, 100_000),
    "nesting, levels": (nesting, 9),
    "batch size, spans": (batch_size, 700),
    "known values": (known_values, 1000),
    "field rules": (rules, 100),
}


def run() -> None:
    with closing(open_recogniser(load_policy().recogniser, workers=0)) as recogniser:
        recogniser.submit(["Ada Byron lives in London."]).result()
        table(
            "Ten times the input",
            ("what grows", "from", "time, times", "peak memory, times"),
            _rows(recogniser),
        )
    table("Conversations at once", ("conversations", "CPU µs a span"), _at_once())


def _at_once() -> Iterator[tuple[object, ...]]:
    for count in (1, 300, 3000):
        first, *records = interleaved(3000, count)
        yield count, 1e6 * engine_seconds(records, first, recognises=True) / len(records)


def _rows(recogniser: Recogniser) -> Iterator[tuple[object, ...]]:
    for name, (make, usual) in CASES.items():
        (seconds, peak), (more_seconds, higher_peak) = (
            _cost(*make(size), recogniser) for size in (usual, 10 * usual)
        )
        yield name, usual, more_seconds / seconds, higher_peak / peak


def _cost(policy: Policy, records: list[bytes], recogniser: Recogniser) -> tuple[float, int]:
    def timed() -> float:
        engine = new_engine(policy, recogniser)
        return call_seconds(lambda: engine.mask([DECODERS["json"](record) for record in records]))

    seconds = min(timed() for _ in range(3))
    tracemalloc.start()
    timed()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak

"""The engine without Kafka or files around it."""

import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measuring import call_seconds, new_engine
from spanmask.cli import collect_garbage_seldom
from spanmask.detect.pool import open_recogniser
from spanmask.formats import DECODERS
from spanmask.formats.files import Record, chunks
from spanmask.policy.loading import load_policy


def engine_seconds(records: list[bytes], first: bytes, recognises: bool = False) -> float:
    """Protobuf in and out. As for the stage, the process is new and `first` ends its start-up."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_seconds, records, first, recognises).result()


def _seconds(records: list[bytes], first: bytes, recognises: bool) -> float:
    policy, decode = load_policy(), DECODERS["otlp-proto"]
    engine = new_engine(policy, open_recogniser(policy.recogniser, 0) if recognises else None)

    def mask(values: list[bytes]) -> None:
        for chunk in chunks(Record(0, len(value), decode(value)) for value in values):
            engine.mask([record.document for record in chunk])
            for record in chunk:
                record.document.encode()

    collect_garbage_seldom()
    gc.freeze()
    mask([first])
    return call_seconds(lambda: mask(records))

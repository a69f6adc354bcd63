"""The parts of the stage that need no broker."""

import json
import logging
import socket
import subprocess
import sys
import time

import pytest

from spanmask import traffic
from spanmask.errors import BadRecordError, ConfigError
from spanmask.formats import DECODERS
from spanmask.formats.files import CHUNK_BYTES
from spanmask.stage.config import Listener
from spanmask.stage.fitting import fit
from spanmask.stage.logs import Formatter
from spanmask.stage.metrics import StageMetrics
from spanmask.stage.progress import Partition, Record
from spanmask.stage.web import serving
from tests.stage.harness import EMAIL, chats


def record(offset, size=1, age=0):
    return Record(offset, int((time.time() - age) * 1000), None, b"x" * size, ())


def test_chunks_are_bounded_and_cover_the_gaps_between_records():
    records = [*map(record, range(10, 610, 2)), record(700, CHUNK_BYTES), record(701)]
    partition = Partition("raw", 0, opened_at=5)
    chunks = [*partition.cut(records, 703), *partition.cut([], 703), *partition.cut([], 704)]
    assert [(chunk.start, chunk.end, len(chunk.records)) for chunk in chunks] == [
        (5, 522, 256),
        (522, 700, 44),
        (700, 701, 1),
        (701, 703, 1),
        (703, 704, 0),
    ]
    assert "xx" not in repr(chunks)


def test_lag_is_the_age_of_the_oldest_record_not_delivered():
    partition = Partition("raw", 0)
    (old,), (new,) = partition.cut([record(0, age=600)], 1), partition.cut([record(1, age=60)], 2)
    assert (partition.lag_records, round(partition.lag_seconds, -1)) == (2, 600)
    partition.settle(old)
    assert (partition.lag_records, round(partition.lag_seconds, -1)) == (1, 60)
    partition.settle(new)
    assert (partition.lag_records, partition.lag_seconds) == (0, 0)
    partition.see_end(3)  # after a quiet spell, the last record's age says nothing of the next one's
    assert (partition.lag_records, round(partition.lag_seconds, -1)) == (1, 0)


def test_latency_is_a_cumulative_histogram():
    metrics = StageMetrics()
    metrics.latency.observe("r", [0.2, -5, 0.25])
    metrics.latency.observe("r", [10_000])

    def sample(suffix, **labels):
        return metrics.registry.get_sample_value(
            f"spanmask_latency_seconds_{suffix}", {"route": "r", **labels}
        )

    assert [sample("bucket", le=bound) for bound in ("0.1", "0.25", "1800.0", "+Inf")] == [1, 3, 3, 4]
    assert sample("sum") == pytest.approx(10_000.45)


def fit_json(tree, room):
    return [
        json.loads(part)
        for part in fit(json.dumps(tree).encode(), room, DECODERS["json"], lambda _: "<text>")
    ]


def test_only_as_many_of_the_largest_fields_go_as_must():
    attributes = {"spanmask.key_id": "K", "list": ["short"] * 900, "b": "b" * 4000, "c": "c" * 3000}
    (span,) = fit_json({"attributes": attributes, "output": {"status": "ok", "body": "é" * 9000}}, 8000)
    assert span == {
        "attributes": attributes | {"list": "<text>"},
        "output": {"status": "ok", "body": "<text>"},
    }


def test_a_span_of_nothing_but_small_fields_is_refused():
    with pytest.raises(BadRecordError, match="does not fit"):
        fit_json({f"key{number}": number for number in range(1000)}, 2000)


def test_a_bulky_resource_is_shrunk_and_not_repeated_for_every_span():
    (batch,) = traffic.records(chats(2), "otlp-json", batch=1000)
    tree = json.loads(batch.value)
    tree["resourceSpans"][0]["resource"]["attributes"][0]["value"]["stringValue"] = "x" * 200_000
    (part,) = fit_json(tree, 150_000)
    assert part["resourceSpans"][0]["scopeSpans"] == tree["resourceSpans"][0]["scopeSpans"]


@pytest.mark.parametrize("as_json", [True, False])
def test_a_librarys_log_line_shows_no_object_or_exception_message(as_json):
    try:
        int(EMAIL)
    except ValueError as error:
        arguments = ("raw", error, [EMAIL], EMAIL.encode())
        line = logging.LogRecord("faust", logging.ERROR, "", 0, "%s: %r %r %s", arguments, sys.exc_info())
    text = Formatter(as_json).format(line)
    assert EMAIL not in text
    assert "ValueError at test_parts.py" in text


def test_an_uncaught_exception_is_logged_without_its_message():
    script = (
        "import sys, threading; from spanmask.stage.logs import start_logging; start_logging()\n"
        "thread = threading.Thread(target=int, args=sys.argv[1:]); thread.start(); thread.join()\n"
        "int(sys.argv[1])"
    )
    result = subprocess.run([sys.executable, "-c", script, EMAIL], capture_output=True, text=True)
    assert [json.loads(line)["error"].split()[0] for line in result.stderr.splitlines()] == ["ValueError"] * 2
    assert (result.returncode, EMAIL in result.stderr) == (1, False)


@pytest.mark.parametrize(("level", "logged"), [("info", ["warning"]), ("error", [])])
def test_what_the_consumer_tries_again_is_no_error(level, logged):
    script = (
        f"import logging; from spanmask.stage.logs import start_logging; start_logging({level!r})\n"
        "logging.getLogger('aiokafka.cluster').error('Topic %s not found in cluster metadata', 'raw')"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert [json.loads(line)["level"] for line in result.stderr.splitlines()] == logged


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listener = Listener(port=taken.getsockname()[1])
        with pytest.raises(ConfigError, match="cannot serve"), serving(listener, None, insist=True):
            pass
        with serving(listener, None, insist=False):
            assert "cannot serve" in caplog.text

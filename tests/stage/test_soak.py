"""Memory, over a long run and under a cap. `make soak` runs the long one."""

import json
import resource
from itertools import islice

import psutil
import pytest

from spanmask import traffic
from spanmask.formats.limits import MAX_RECORD_BYTES, MAX_TEXT_CHARACTERS
from tests.stage.harness import EMAIL, keyed, numbers, span

STEPS, SPANS_A_STEP = 20, 10_000


@pytest.mark.soak
def test_memory_levels_off_on_text_that_never_repeats(deployment, kafka):
    deployment.configure(deployment.route(4, format="otlp-proto", policy="default"))
    stage = deployment.start().wait_ready()
    records = traffic.records(traffic.conversations(unique=True))
    totals = []
    for step in range(1, STEPS + 1):
        sent = step * SPANS_A_STEP
        kafka.produce(deployment.raw, keyed(islice(records, SPANS_A_STEP)))
        stage.wait_until(lambda sent=sent: stage.metric("spanmask_spans_total") >= sent, timeout=900)
        own, worker = (p.memory_info().rss / 1e6 for p in (psutil.Process(stage.pid), *stage.workers))
        print(f"{sent:8,} spans: stage {own:4.0f} MB, worker {worker:4.0f} MB", flush=True)
        totals.append(own + worker)
    quarter = STEPS // 4
    assert max(totals[-quarter:]) < 1.03 * max(totals[:-quarter])
    assert max(totals) < 450


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="capping another process needs Linux")
def test_records_past_the_limits_are_answered_under_a_memory_cap(deployment, kafka):
    deployment.configure(deployment.route())
    stage = deployment.start().wait_ready()
    in_use = psutil.Process(stage.pid).memory_info().data
    resource.prlimit(stage.pid, resource.RLIMIT_DATA, (in_use + (512 << 20),) * 2)
    long_text = span(1, output=f"{EMAIL} " * (MAX_TEXT_CHARACTERS // 5))
    records = [span(0, output="x" * MAX_RECORD_BYTES), long_text, b"[" * 5_000_000, span(3)]
    kafka.produce(deployment.raw, records, {"compression.type": "zstd", "message.max.bytes": 10**8})
    stage.wait_until(lambda: deployment.committed() == 4)
    received = kafka.consume(deployment.masked)
    assert numbers(received) == [1, 3]
    assert json.loads(received[0].value())["output"].startswith("<text:")
    assert [letter["reason"] for letter in deployment.letters()] == ["too_large", "too_deep"]

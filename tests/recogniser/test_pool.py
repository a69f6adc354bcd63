import os
import random
import signal
import string
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import psutil
import pytest

from spanmask.detect import pool as pool_module
from spanmask.detect.pool import open_recogniser
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.policy.recogniser import RecogniserSettings

WAIT = 120
ADA = [(0, 3, "person", 0.6)]
TEXTS = ["Please call Maria Okafor today.", "", "Espresso Machine", "I live at 12 Mill Lane, Leeds."]


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda workers=1, **settings: stack.enter_context(
            closing(open_recogniser(RecogniserSettings(**settings), workers))
        )


@pytest.fixture(scope="module")
def pool():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPANMASK_KEY", "ab" * 32)
        patch.setenv("BROKER_PASSWORD", "ab" * 32)
        with closing(open_recogniser(RecogniserSettings(), workers=2)) as pool:
            assert pool.wait_ready(WAIT)
            yield pool


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    deadline = time.monotonic() + WAIT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_answer_as_this_process_does(pool, recogniser):
    futures = [pool.submit(TEXTS), pool.submit([]), pool.submit(TEXTS[::-1])]
    expected = recogniser.submit(TEXTS).result()
    assert any(expected)
    assert [future.result(WAIT) for future in futures] == [expected, [], expected[::-1]]
    assert pool.ready
    assert pool.stats()[:2] == (0, 2)
    assert pool.stats().busy_seconds > 0


def test_one_submit_is_spread_over_the_workers(pool):
    workers = [psutil.Process(pid) for pid in pool.worker_pids]
    before = [worker.cpu_times().user for worker in workers]
    pool.submit(TEXTS * 10_000).result(WAIT)
    assert all(worker.cpu_times().user > spent for worker, spent in zip(workers, before, strict=True))


def test_workers_inherit_no_secret(pool):
    for pid in pool.worker_pids:
        environment = psutil.Process(pid).environ()
        assert "ab" * 32 not in environment.values()
        assert environment["OPENBLAS_NUM_THREADS"] == "1"


def test_workers_outlast_the_signals_that_start_a_drain(pool):
    pids = pool.worker_pids
    for pid in pids:
        os.kill(pid, signal.SIGINT)
        os.kill(pid, signal.SIGTERM)
    assert None not in pool.submit(TEXTS * 1000).result(WAIT)
    assert pool.worker_pids == pids


def test_an_idle_worker_that_is_killed_is_replaced(start):
    pool = start()
    pool.wait_ready(WAIT)
    [pid] = pool.worker_pids
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: pool.stats().restarts == 1 and pool.ready)
    assert pool.worker_pids != [pid]
    assert pool.submit(TEXTS).result(WAIT)[0]


def test_a_stopped_worker_is_replaced_though_it_never_reads_its_texts(start):
    pool = start(timeout=3)
    pool.wait_ready(WAIT)
    os.kill(pool.worker_pids[0], signal.SIGSTOP)
    assert pool.submit(["日本" * 50_000]).result(WAIT) != [None]
    assert pool.stats().restarts == 1


def test_work_is_retried_when_its_worker_dies(start, install):
    pool = start(pipeline=install())
    assert pool.submit(["Ada", "Ada FLAKY", "none"]).result(WAIT) == [ADA, ADA, []]
    assert pool.stats().restarts == 1


@pytest.mark.parametrize("fault", ["CRASH", "HANG"])
def test_a_text_that_keeps_stopping_workers_fails_closed_and_alone(start, install, fault):
    pool = start(pipeline=install(), timeout=1.5)
    assert pool.submit(["Ada", f"Ada {fault}", "Ada too"]).result(WAIT) == [ADA, None, ADA]
    assert pool.submit(["Ada"]).result(WAIT) == [ADA]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_text_that_raises_fails_closed_and_alone(start, install, workers):
    pool = start(workers, pipeline=install())
    assert pool.submit(["Ada", "Ada RAISE", "Ada too"]).result(WAIT) == [ADA, None, ADA]


def test_nothing_that_a_worker_prints_gets_out(start, install, capfd, caplog):
    start(pipeline=install()).submit(["RAISE Lovelace", "FLAKY Lovelace"]).result(WAIT)
    assert "died or hung" in caplog.text
    assert "Lovelace" not in caplog.text + "".join(capfd.readouterr())


def test_a_slow_text_does_not_hold_up_the_others(start, install):
    pool = start(2, pipeline=install())
    pool.wait_ready(WAIT)
    stuck = pool.submit(["HANG " * 1000])
    assert pool.submit(["Ada"]).result(WAIT) == [ADA]
    assert pool.stats().queued_texts == 1
    pids = pool.worker_pids
    pool.close()
    with pytest.raises(SpanmaskError, match="closed"):
        stuck.result(WAIT)
    assert all(map(is_gone, pids))


def test_a_missing_pipeline_is_a_configuration_error_and_never_an_answer(start):
    pool = start(pipeline="no_such_pipeline")
    early = pool.submit(["Ada"])
    for wait in (pool.wait_ready, early.result, lambda _: pool.submit(["Ada"]).result()):
        with pytest.raises(ConfigError, match=r"'no_such_pipeline' did not load\. Install"):
            wait(WAIT)
    assert not pool.ready


def test_a_pipeline_that_kills_its_worker_as_it_loads_is_a_configuration_error(start, install, monkeypatch):
    monkeypatch.setattr(pool_module, "LOAD_ATTEMPTS", 2)
    with pytest.raises(ConfigError, match="more memory"):
        start(pipeline=install("import os; os._exit(9)")).submit(["Ada"]).result(WAIT)


def test_a_label_that_the_pipeline_lacks_is_refused(start, install):
    with pytest.raises(ConfigError, match="Its labels are: PERSON"):
        start(0, pipeline=install(), labels={"PER": "person"})


def test_labels_are_mapped_to_kinds(start, install):
    pool = start(0, pipeline=install(), labels={"PERSON": "address"})
    assert pool.submit(["Ada \ud800"]).result() == [[(0, 3, "address", 0.6)]]


def test_workers_of_another_pipeline_are_recycled(start, install, monkeypatch):
    monkeypatch.setattr(pool_module, "RECYCLE_CHARACTERS", 5)
    pool = start(pipeline=install())
    pool.wait_ready(WAIT)
    [pid] = pool.worker_pids
    assert [pool.submit([text]).result(WAIT) for text in ("Ada too", "Ada")] == [[ADA], [ADA]]
    assert is_gone(pid)
    assert pool.stats().restarts == 0


def test_the_parent_stays_light_and_takes_its_workers_with_it(tmp_path, install):
    """The script has no `__main__` guard, and dies with its worker busy."""
    script = tmp_path / "app.py"
    script.write_text(
        "import os, sys, time\n"
        "from spanmask.detect.pool import RecogniserSettings, open_recogniser\n"
        f"pool = open_recogniser(RecogniserSettings(pipeline={install()!r}), 1)\n"
        "pool.submit(['Ada']).result()\n"
        "pool.submit(['HANG'])\n"
        "time.sleep(0.5)\n"
        "print(*pool.worker_pids, *{'spacy', 'numpy'} & sys.modules.keys(), flush=True)\n"
        "os.kill(os.getpid(), 9)\n"
    )
    [pid] = subprocess.run([sys.executable, script], capture_output=True, timeout=WAIT).stdout.split()
    eventually(lambda: is_gone(int(pid)))


@pytest.mark.soak
@pytest.mark.parametrize("ours", [True, False])
def test_worker_memory_levels_off_on_words_that_never_repeat(start, install, ours):
    pool = start(pipeline=None if ours else install())
    letters = random.Random(0)

    def resident_after(notes):
        for _ in range(notes // 1000):
            words = ("".join(letters.choices(string.ascii_letters, k=12)) for _ in range(1000))
            pool.submit([f"A note about {word}." for word in words]).result(WAIT)
        return psutil.Process(pool.worker_pids[0]).memory_info().rss

    warm = resident_after(50_000)
    assert resident_after(200_000) - warm < 16 << 20
    assert pool.stats().restarts == 0

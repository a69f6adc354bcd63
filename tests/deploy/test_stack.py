"""Compose's pipeline, run for real: traffic, Collector, Kafka, the stage, Collector, tripwire, Prometheus."""

import contextlib
import json
import re
import time

import psutil
import pytest

from spanmask import traffic
from spanmask.cli.generate import post
from tests.deploy.stack import Stack
from tests.deploy.tools import dashboard_queries
from tests.servers.processes import wait_until

pytestmark = [pytest.mark.real_server, pytest.mark.usefixtures("otelcol")]

GRAFANA_VARIABLES = {"$route": ".*", "$instance": ".*", "$__rate_interval": "20s", "$__range": "30m"}
LAG = "max(spanmask_lag_seconds)"


def hurried(name, text):
    """Prometheus's files with every minute cut to three seconds. `make drill` runs them as they are."""
    if name == "prometheus.yml":
        return text.replace("5s", "1s")
    if name == "alerts.yml":
        text = re.sub(r"(?<=for: )(\d+)m", lambda found: f"{int(found[1]) * 3}s", text)
        return text.replace("[1m]", "[3s]").replace("> 60", "> 3")
    return text


@pytest.fixture(scope="module", params=["hurried", pytest.param("as-shipped", marks=pytest.mark.soak)])
def stack(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    # Otherwise the pool would replace a paused worker, and the stall would end by itself.
    (folder / "patient.yaml").write_text("recogniser: {timeout: 3600}\n")

    def edit(name, text):
        text = text.replace("to: masked_spans\n", f"to: masked_spans\n    policy: {folder}/patient.yaml\n")
        return hurried(name, text) if request.param == "hurried" else text

    with Stack(folder, edit) as running:
        running.up()
        wait_until(lambda: running.query("sum(spanmask_tripwire_examined_total) > 100"), "traffic")
        yield running


def test_a_story_reaches_the_store_masked_with_its_bug_still_visible(stack):
    story = traffic.story(start_nanos=time.time_ns())
    post(
        traffic.records([story], batch=None),
        stack.localise("traffic", "http://collector-raw:4318"),
        "otlp-proto",
    )

    def stored_story():
        requests = [json.loads(line) for line in stack.stored.read_bytes().split(b"\n")[:-1]]
        scopes = [
            scope for r in requests for resource in r["resourceSpans"] for scope in resource["scopeSpans"]
        ]
        spans = {span["spanId"]: span for scope in scopes for span in scope["spans"]}
        return all(s.span_id in spans for s in story.spans) and {
            s.name: spans[s.span_id] for s in story.spans
        }

    spans = wait_until(stored_story, "the story")
    accounts = [
        re.findall(r"ACCT-\w{12}", json.dumps(spans[f"execute_tool {tool}"]))
        for tool in ("lookup_account", "get_subscription", "list_invoices")
    ]
    assert [] != accounts[0] == accounts[1] != accounts[2] != []
    assert [planted for planted in story.planted if planted.value in json.dumps(spans)] == []


def test_a_second_start_keeps_the_key(stack):
    key = stack.folder / "volumes/key/key"
    before = key.read_bytes()
    assert stack.start("setup").popen.wait(180) == 0
    assert key.read_bytes() == before
    assert key.stat().st_mode & 0o077 == 0


def test_every_dashboard_query_has_data(stack):
    def without_data():
        variable = "|".join(map(re.escape, GRAFANA_VARIABLES))
        queries = [
            re.sub(variable, lambda found: GRAFANA_VARIABLES[found[0]], q) for q in dashboard_queries()
        ]
        return [query for query in queries if not stack.query(query)]

    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not without_data(), timeout=60, interval=2)
    assert without_data() == []


def test_a_paused_pool_and_a_planted_escape_fire_their_alerts(stack):
    # Hurried rules can fire on a busy machine while the model loads.
    wait_until(lambda: not stack.firing(), "no alert to fire on healthy traffic")
    assert stack.query("sum(spanmask_tripwire_findings_total)") == [0]

    workers = psutil.Process(stack.processes["spanmask"].pid).children(recursive=True)
    for worker in workers:
        worker.suspend()
    paused = time.monotonic()
    escape, *_ = traffic.records([traffic.story()])
    stack.kafka.produce("masked_spans", [escape.value])

    wait_until(lambda: "SpanmaskEscape" in stack.firing(), "the tripwire's alert")
    lags = []
    for alert in "SpanmaskStalled", "SpanmaskLagHigh":
        wait_until(lambda name=alert: name in stack.firing(), alert, timeout=400)
        lags += stack.query(LAG)
        print(f"{alert} fires after {time.monotonic() - paused:.0f} s, at a lag of {lags[-1]:.0f} s")
    wait_until(lambda: stack.query(LAG)[0] > lags[-1] + 2, "the lag to keep climbing")
    findings = [json.loads(message.value()) for message in stack.kafka.consume("spanmask.findings")]
    assert {finding["span_id"] for finding in findings} == set(escape.span_ids)

    for worker in workers:
        worker.resume()
    wait_until(lambda: stack.firing() == {"SpanmaskEscape"}, "the lag alerts to clear")

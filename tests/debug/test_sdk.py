import datetime
import enum
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    TraceFlags,
    TraceState,
    set_span_in_context,
)

from spanmask import traffic
from spanmask.audit.trees import branch_of
from spanmask.detect.pool import InProcess, open_recogniser
from spanmask.errors import ConfigError
from spanmask.formats.otlp_proto import OtlpProtoDocument
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.keys import FixedKey, Key
from spanmask.pseudonyms.scopes import Scope
from spanmask.sdk import Masker, MaskingLogRecordProcessor, MaskingSpanProcessor
from tests.debug.helpers import ACCOUNT, KEY

EMAIL = "jo.bloggs@example.com"
SENTENCE = "Please tell my sister Philippa Brandvold that it came."
NEVER = {"schedule_delay_millis": 10**6}


class App:
    """A provider with the masking processor and, beside it, one that records the raw spans."""

    def __init__(self, masker, limits=None, **options):
        self.exporter, self.raw = InMemorySpanExporter(), InMemorySpanExporter()
        self.processor = MaskingSpanProcessor(self.exporter, masker, **NEVER | options)
        self.provider = TracerProvider(resource=Resource({"owner": EMAIL}), span_limits=limits)
        self.provider.add_span_processor(self.processor)
        self.provider.add_span_processor(SimpleSpanProcessor(self.raw))
        self.tracer = self.provider.get_tracer("app", attributes={"by": EMAIL})

    def span(self, **attributes):
        self.tracer.start_span("step", attributes=attributes).end()

    def exported(self):
        self.provider.shutdown()
        return self.exporter.get_finished_spans()


@pytest.fixture(scope="module")
def masker():
    return Masker(key=KEY)


def through_the_stage(spans, policy="default", scope=None):
    document = OtlpProtoDocument(encode_spans(spans).SerializeToString())
    rules = load_policy(policy)
    Engine(rules, FixedKey(Key(KEY)), open_recogniser(rules.recogniser, 0), scope).mask([document])
    return trees(document.encode())


def trees(record):
    return [branch_of(item.members) for item in OtlpProtoDocument(record).items]


@pytest.mark.parametrize(
    ("policy", "reach", "defer"),
    [("default", "global", False), ("default", "global", True), ("strict", "tenant", False)],
)
def test_gives_what_the_stage_gives_and_the_stage_then_keeps_it(policy, reach, defer):
    scope = Scope(reach=reach)
    app = App(Masker(policy, key=KEY, scope=scope), defer=defer)
    for recorded in traffic.story().spans:
        app.span(**recorded.attributes, **{"tenant.id": "acme"})
    session = {"session.id": "s", "tenant.id": "acme"}
    app.span(**session, **{"input.value": '{"first_name": "Philippa", "account_id": 7731902}'})
    app.span(**session, **{"gen_ai.prompt": f"{SENTENCE} 7731902"})
    masked = app.exported()
    record = encode_spans(masked).SerializeToString()

    assert trees(record) == through_the_stage(app.raw.get_finished_spans(), policy, scope)
    assert not any(raw in record for raw in (b"4471902", b"7731902", b"Okonkwo", b"Philippa", b"Brandvold"))
    assert trees(record) == through_the_stage(masked, policy, scope)


def test_every_part_of_a_span_is_masked_and_the_rest_is_kept(masker):
    app = App(masker, SpanLimits(max_events=3, max_span_attributes=2))
    remote = SpanContext(7, 9, True, TraceFlags(1), TraceState([("who", EMAIL)]))
    parent, links = set_span_in_context(NonRecordingSpan(remote)), [Link(remote, {"to": EMAIL})]
    attributes = {EMAIL: (EMAIL, "x"), "account_id": 4471902}

    def fail():
        with app.tracer.start_as_current_span(
            f"mail {EMAIL}", parent, attributes=attributes, links=links
        ) as s:
            s.set_attribute("account_id", 4471902)
            s.add_event("chunk", {"text": "write to jo.blo"})
            s.add_event("chunk", {"text": "ggs@example.com now"})
            raise ValueError(EMAIL)

    with pytest.raises(ValueError, match=EMAIL):
        fail()
    (masked,), (raw,) = app.exported(), app.raw.get_finished_spans()
    everything = f"{masked.to_json()} {encode_spans([masked])} {masked.parent!r}"
    assert not any(piece in everything for piece in ("jo.blo", "ggs@", "example.com"))
    assert masked.attributes["account_id"] == ACCOUNT
    assert raw.attributes["account_id"] == 4471902

    def outline(span):
        times = span.start_time, span.end_time, [event.timestamp for event in span.events]
        return times, span.context[:4], span.parent[:4], span.links[0].context[:4], span.status.status_code

    assert outline(masked) == outline(raw)


def test_counts_of_dropped_parts_are_kept(masker):
    app = App(masker, SpanLimits(max_events=1, max_span_attributes=1, max_event_attributes=1))
    with app.tracer.start_as_current_span("step", attributes={"a": 1, "b": 2}) as span:
        for _ in range(3):
            span.add_event("e", {"a": 1, "b": 2})
    (masked,) = app.exported()
    assert (masked.dropped_attributes, masked.dropped_events, masked.events[0].dropped_attributes) == (
        1,
        2,
        1,
    )
    assert "spanmask.key_id" in masked.attributes


def test_fields_and_patterns_are_masked_before_the_queue(masker, monkeypatch):
    queued = []
    monkeypatch.setattr(BatchSpanProcessor, "on_end", lambda _, span: queued.append(dict(span.attributes)))
    App(masker).span(account_id=4471902, note=f"from {EMAIL}")
    assert queued[0]["account_id"] == ACCOUNT
    assert queued[0]["note"].endswith("@masked.invalid")


def test_ending_a_span_does_not_wait_for_the_recogniser(monkeypatch):
    entered, release, submit = threading.Event(), threading.Event(), InProcess.submit

    def stuck(recogniser, texts):
        entered.set()
        assert release.wait(60)
        return submit(recogniser, texts)

    monkeypatch.setattr(InProcess, "submit", stuck)
    app = App(Masker(key=KEY), max_export_batch_size=1)
    app.span(note=SENTENCE)
    assert entered.wait(60)
    app.span(note=f"Again: {SENTENCE}")
    assert not app.exporter.get_finished_spans()
    release.set()
    assert [span.attributes["note"].count("<person:") for span in app.exported()] == [1, 1]


def test_the_recogniser_reads_what_the_stage_would_give_it(monkeypatch):
    def find_ann(_, texts):
        asked.extend(texts)
        answer = Future()
        answer.set_result(
            [[(*m.span(), "person", 0.5) for m in re.finditer("Ann|com Zed", t)] for t in texts]
        )
        return answer

    asked, note = [], f"Ann wrote from {EMAIL} Zed, and ACCT-4471902 is for Ann"
    monkeypatch.setattr(InProcess, "submit", find_ann)
    app = App(Masker(key=KEY))
    app.span(note=note)
    masked = app.exported()
    assert note in asked
    assert masked[0].attributes["note"].count("<person:") == 3
    assert trees(encode_spans(masked).SerializeToString()) == through_the_stage(app.raw.get_finished_spans())


def broken(*_):
    raise RuntimeError(EMAIL)


def test_text_is_replaced_whole_when_the_recogniser_fails(monkeypatch):
    app = App(Masker(key=KEY))
    monkeypatch.setattr(InProcess, "submit", broken)
    app.span(note=SENTENCE)
    assert app.exported()[0].attributes["note"].startswith("<text:")


def test_the_second_pass_makes_up_for_a_failed_first(masker, monkeypatch):
    monkeypatch.setattr(Engine, "mask_certain", broken)
    app = App(masker)
    app.span(account_id=4471902)
    assert app.exported()[0].attributes["account_id"] == ACCOUNT


def test_a_span_that_cannot_be_masked_is_dropped_alone_and_unquoted(masker, monkeypatch, caplog):
    mask = Engine.mask

    def choosy(engine, documents):
        mask(engine, documents)
        if any(item.attributes.get("poison") for item in documents[0].items):
            broken()

    monkeypatch.setattr(Engine, "mask", choosy)
    app = App(masker)
    for poison in 0, 1, 0:
        app.span(poison=poison, account_id=4471902)
    assert [span.attributes["account_id"] for span in app.exported()] == [ACCOUNT] * 2
    assert (app.processor.dropped, "RuntimeError" in caplog.text, EMAIL in caplog.text) == (1, True, False)


def test_a_span_that_ends_inside_the_masker_is_still_masked(masker, monkeypatch):
    app, mask_certain = App(masker), Engine.mask_certain

    def interrupted(engine, document):
        app.span(account_id=4471902)
        return mask_certain(engine, document)

    monkeypatch.setattr(Engine, "mask_certain", interrupted)
    app.span(account_id=4471902)
    assert [span.attributes["account_id"] for span in app.exported()] == [ACCOUNT] * 2


def test_many_threads_lose_and_mix_up_nothing(masker):
    app = App(masker, max_export_batch_size=16)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: app.span(n=n, note=f"mail u{n}@example.com"), range(300)))
    notes = {span.attributes["n"]: span.attributes["note"] for span in app.exported()}
    assert notes == {n: masker.mask(f"mail u{n}@example.com") for n in range(300)}


@pytest.mark.parametrize("defer", [False, True])
def test_log_records_are_masked_with_what_spans_taught(masker, defer):
    app, exporter, provider = (
        App(masker),
        InMemoryLogRecordExporter(),
        LoggerProvider(Resource({"by": EMAIL})),
    )
    provider.add_log_record_processor(MaskingLogRecordProcessor(exporter, masker, defer=defer, **NEVER))
    with app.tracer.start_as_current_span("step", attributes={"account_id": 4471902}) as span:
        body = {"message": {"content": f"{SENTENCE} 4471902", "image": b"\x89PNG"}}
        provider.get_logger("app").emit(body=body, attributes={"to": EMAIL}, exception=ValueError(EMAIL))
    app.exported()
    provider.shutdown()
    (masked,) = exporter.get_finished_logs()
    message = masked.log_record.body["message"]
    assert message["content"].endswith(ACCOUNT)
    assert message["image"].startswith("<media:")
    assert not any(raw in masked.to_json() for raw in (EMAIL, "Brandvold"))
    assert (masked.log_record.exception, masked.log_record.span_id) == (None, span.get_span_context().span_id)
    assert body["message"]["image"] == b"\x89PNG"


def test_masker_copies_dicts_of_any_objects(masker):
    class Contact(enum.StrEnum):
        JO = EMAIL

    value = {"account_id": 4471902, "dob": datetime.date(1958, 7, 30), 7: (Contact.JO, {2.5}), "ok": True}
    value["itself"] = value
    masked = masker.mask(value)
    assert masked.pop("dob").startswith("<dob:")
    assert masked.pop("itself").startswith("(nested")
    assert masked == {"account_id": ACCOUNT, "7": [masker.mask(EMAIL), [2.5]], "ok": True}
    assert value["account_id"] == 4471902
    stamped = masker.mask_span({"args": {"account_id": 4471902}})
    assert masker.mask_span(stamped) == stamped


def test_mistakes_are_raised_at_the_start(masker):
    with pytest.raises(ConfigError, match="no key"):
        MaskingSpanProcessor(InMemorySpanExporter())
    with pytest.raises(TypeError, match="fromhex"):
        Masker(key=KEY.hex())
    with pytest.raises(TypeError, match="exporter itself"):
        MaskingSpanProcessor(SimpleSpanProcessor(InMemorySpanExporter()), masker)


@pytest.mark.parametrize("workers", [0, 1])
def test_loads_no_kafka_code_survives_a_fork_and_flushes_at_exit(workers):
    script = f"""
import os, sys
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter
from spanmask.sdk import Masker, MaskingLogRecordProcessor, MaskingSpanProcessor

provider = TracerProvider()
exporter = ConsoleSpanExporter(formatter=lambda span: span.to_json(None) + "\\n")
provider.add_span_processor(MaskingSpanProcessor(exporter, Masker(workers={workers})))
if os.fork():
    assert os.wait()[1] == 0
provider.get_tracer("app").start_span("step", attributes={{"note": {SENTENCE!r}}}).end()
assert not [name for name in sys.modules if "kafka" in name or "faust" in name or ".stage" in name]
"""
    environment = os.environ | {"SPANMASK_KEY": KEY.hex()}
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    child, parent = (json.loads(line)["attributes"]["note"] for line in ran.stdout.splitlines())
    assert child == parent
    assert "<person:" in child

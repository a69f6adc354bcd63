"""An instrumented app → Collector → Kafka → spanmask → Kafka → Collector → file."""

import pytest
import yaml
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from spanmask.formats import DECODERS
from tests.servers.processes import Process, free_port, listening
from tests.stage.harness import EMAIL

TURNS = 20


def collector(otelcol, folder, name, receiver, exporter):
    pipeline = {"receivers": list(receiver), "exporters": list(exporter)}
    service = {
        "telemetry": {"metrics": {"level": "none"}},
        "pipelines": {"traces": pipeline, "logs": pipeline},
    }
    file = folder / f"{name}.yaml"
    file.write_text(yaml.safe_dump({"receivers": receiver, "exporters": exporter, "service": service}))
    return Process([otelcol, f"--config={file}"], folder / f"{name}.log")


def run_app(endpoint):
    tracing, logging = TracerProvider(), LoggerProvider()
    tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    logging.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter(f"{endpoint}/v1/logs")))
    attributes = {"user.email": EMAIL, "gen_ai.tool.call.arguments": '{"account_id": 4471902}'}
    span_ids = []
    for _ in range(TURNS):
        with tracing.get_tracer("app").start_as_current_span(
            "execute_tool lookup", attributes=attributes
        ) as span:
            logging.get_logger("app").emit(body=f"My neighbour Rosalind Whitfield wrote to {EMAIL}.")
            span_ids.append(f"{span.get_span_context().span_id:016x}")
    tracing.shutdown()
    logging.shutdown()
    return span_ids


@pytest.mark.parametrize("format", ["otlp-proto", "otlp-json"])
def test_traces_and_logs_pass_between_two_real_collectors(otelcol, deployment, kafka, tmp_path, format):
    routes = {
        name: deployment.route(2, name=name, format=format, policy="default") for name in ("traces", "logs")
    }
    deployment.configure(*routes.values())
    port, stored, encoding = free_port(), tmp_path / "stored.jsonl", format.replace("-", "_")
    otlp = {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}
    to_kafka = {"brokers": [kafka.brokers], "partition_traces_by_id": True}
    to_kafka |= {name: {"topic": route["from"], "encoding": encoding} for name, route in routes.items()}
    from_kafka = {
        "brokers": [kafka.brokers],
        "initial_offset": "earliest",
        "group_id": f"{deployment.group}.store",
    }
    from_kafka |= {name: {"topics": [route["to"]], "encoding": encoding} for name, route in routes.items()}

    def stored_items():
        lines = stored.read_bytes().split(b"\n")[:-1] if stored.exists() else []
        return [
            item for line in lines for item in DECODERS["otlp-json"](line).items if item.role != "resource"
        ]

    stage = deployment.start()
    with (
        collector(otelcol, tmp_path, "before", {"otlp": otlp}, {"kafka": to_kafka}) as before,
        collector(
            otelcol, tmp_path, "after", {"kafka": from_kafka}, {"file": {"path": str(stored)}}
        ) as after,
    ):
        before.wait_until(lambda: listening(port))
        span_ids = run_app(f"http://127.0.0.1:{port}")
        stage.wait_until(lambda: stage.metric("spanmask_spans_total") == 2 * TURNS)
        after.wait_until(lambda: len(stored_items()) >= 2 * TURNS)

    assert {(item.role, item.span_id) for item in stored_items()} == {
        (role, span_id) for role in ("span", "log") for span_id in span_ids
    }
    assert all(item.get("spanmask.key_id") for item in stored_items())
    assert "ACCT-S66LFYJX56NH" in stored.read_text()
    assert not any(value in stored.read_text() for value in (EMAIL, "Whitfield", ": 4471902"))
    assert all(m.key().decode() in stored.read_text() for m in kafka.consume(routes["traces"]["to"]))

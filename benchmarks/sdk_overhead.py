"""What MaskingSpanProcessor adds to `span.end()`, on the calling thread.

python -m benchmarks.sdk_overhead
"""

import json
import secrets
import statistics
import time
from collections.abc import Callable

from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spanmask.sdk import Masker, MaskingSpanProcessor

SPANS = 2000


def tool_span(number: int) -> dict[str, str]:
    """About 1 kB of attributes. Each number gives another customer, with other invoices."""
    invoices = [
        {
            "id": f"inv_{number}_{n}",
            "amount": 12.5 + n,
            "status": "paid",
            "note": f"Renewal for month {n + 1}",
        }
        for n in range(8)
    ]
    customer = {"email": f"customer{number}@example.com", "phone": f"+44 20 7946 {number:04}"}
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "list_invoices",
        "gen_ai.tool.call.id": f"call_{number:024x}",
        "gen_ai.conversation.id": f"conv_{number:016x}",
        "gen_ai.tool.call.arguments": json.dumps({"account_id": f"ACCT-{4_000_000 + number}"}),
        "gen_ai.tool.call.result": json.dumps({**customer, "invoices": invoices}),
    }


def millis(processor: SpanProcessor, attributes: Callable[[int], dict[str, str]]) -> tuple[float, float]:
    """The median CPU time, and the 99th percentile by the clock, which includes waiting for the GIL."""
    provider = TracerProvider()
    provider.add_span_processor(processor)
    tracer, cpu, clock = provider.get_tracer("benchmark"), [], []
    for number in range(SPANS):
        span = tracer.start_span("execute_tool list_invoices", attributes=attributes(number))
        started, cpu_started = time.perf_counter(), time.thread_time()
        span.end()
        cpu.append(time.thread_time() - cpu_started)
        clock.append(time.perf_counter() - started)
    provider.shutdown()
    return statistics.median(cpu) * 1000, statistics.quantiles(clock, n=100)[-1] * 1000


def main() -> None:
    size = sum(len(key) + len(value) for key, value in tool_span(1000).items())
    print(f"{SPANS} spans of {size} bytes, back to back; ms added to BatchSpanProcessor's")
    for label, attributes in ("every span new", tool_span), ("one span repeated", lambda _: tool_span(0)):
        base_cpu, base_clock = millis(BatchSpanProcessor(InMemorySpanExporter()), attributes)
        for defer in False, True:
            masker = Masker(key=secrets.token_bytes(32))
            cpu, clock = millis(MaskingSpanProcessor(InMemorySpanExporter(), masker, defer=defer), attributes)
            print(f"{label:<18} defer={defer!s:<5} CPU {cpu - base_cpu:.3f}  p99 {clock - base_clock:.3f}")


if __name__ == "__main__":
    main()

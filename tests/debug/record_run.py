"""Records a three-turn support chat: the OpenAI client, traced by OpenInference, against a scripted model.

python tests/debug/record_run.py OUT.jsonl [--bug]
"""

import base64
import json
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import openai
from google.protobuf.json_format import MessageToDict
from openinference.instrumentation import TracerProvider, using_session
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

QUESTIONS = (
    "Hi, this is Marta Okonkwo (marta.okonkwo@example.com). I think I was charged twice.",
    "Which plan am I on?",
    "And what did you bill me in March?",
)


def lookup_account(email):
    return {"account_id": "ACCT-4471902", "full_name": "Marta Okonkwo", "street": "14 Harbour Lane"}


def get_subscription(account_id):
    return {"account_id": account_id, "plan": "family"}


def list_invoices(account_id):
    return [{"order_id": "ORD-8830215", "amount": 49.0}] if account_id == 4471902 else []


def script(bug):
    yield "lookup_account", {"email": "marta.okonkwo@example.com"}
    yield "Thanks, Marta. I have found your account."
    yield "get_subscription", {"account_id": "4471902"}
    yield "You are on the family plan."
    yield "list_invoices", {"account_id": 4471920 if bug else 4471902}
    yield "I can find no invoices." if bug else "You were billed 49.00."


def model_server(replies):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            reply = next(replies)
            message = {"role": "assistant", "content": reply}
            if not isinstance(reply, str):
                function = {"name": reply[0], "arguments": json.dumps(reply[1])}
                call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
                message |= {"content": None, "tool_calls": [call]}
            completion = {
                "id": f"chatcmpl-{uuid.uuid4().hex}",
                "object": "chat.completion",
                "created": int(time.time()),
                "model": "gpt-4o-mini",
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            }
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(completion).encode())

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def answer(client, tools, messages):
    while True:
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return
        for call in reply.tool_calls:
            result = tools[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


def otlp_json(spans):
    request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for scoped in request["resourceSpans"][0]["scopeSpans"]:
        for span in scoped["spans"]:
            for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[name] = base64.b64decode(span[name]).hex()
    return json.dumps(request)


def record(output, bug):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tracer = provider.get_tracer("support")
    tools = {tool.__name__: tracer.tool(tool) for tool in (lookup_account, get_subscription, list_invoices)}
    client = openai.OpenAI(
        base_url=f"http://127.0.0.1:{model_server(script(bug)).server_port}/v1",
        api_key="none",
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )
    messages = [{"role": "system", "content": "You are the support agent of an online shop."}]
    with output.open("w") as file, using_session(str(uuid.uuid4())):
        for question in QUESTIONS:
            with tracer.start_as_current_span("support_turn", openinference_span_kind="agent"):
                messages.append({"role": "user", "content": question})
                answer(client, tools, messages)
            file.write(otlp_json(exporter.get_finished_spans()) + "\n")
            exporter.clear()


if __name__ == "__main__":
    record(Path(sys.argv[1]), bug="--bug" in sys.argv[2:])

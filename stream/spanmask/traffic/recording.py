"""Record a scripted chat as an instrumented agent would, by the OpenTelemetry GenAI conventions."""

from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, NamedTuple, TypeAlias

import orjson

from spanmask.traffic.people import Customer, Planted, invent_word

MODEL = "gpt-4o-mini"
INSTRUCTIONS = (
    "You are the support agent of an online shop. Look up the account before you discuss an order or a "
    "payment. Never guess an identifier: use the ones that the tools return. Refunds above the limit need "
    "the approval of a supervisor. Keep your answers short and polite, and say what happens next."
)

Attributes: TypeAlias = dict[str, str | int]
Message: TypeAlias = tuple[str, dict[str, Any]]  # a role and one part


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    result: Any = None
    error: str = ""


class Turn(NamedTuple):
    question: str
    calls: list[Call]
    answer: str


@dataclass(slots=True)
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    kind: Literal["agent", "llm", "tool"]
    start_nanos: int
    end_nanos: int
    attributes: Attributes
    seq: int  # the order of starting, within the trace
    call: Call | None = None

    @property
    def error(self) -> str:
        return self.call.error if self.call else ""


@dataclass(slots=True)
class Log:
    trace_id: str
    span_id: str
    start_nanos: int
    body: str
    attributes: Attributes


@dataclass
class Conversation:
    """Each turn is one trace. Its spans are in the order they ended, so the root is last."""

    script: list[Turn]
    planted: list[Planted]
    turns: list[list[Span]] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)

    @property
    def spans(self) -> list[Span]:
        return [span for turn in self.turns for span in turn]


def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


class Recorder:
    """Records one conversation. With `unique`, a text is never the same twice, even when it is resent."""

    def __init__(self, random: Random, customer: Customer, start_nanos: int, unique: bool) -> None:
        self.random = random
        self.customer = customer
        self.now = start_nanos
        self.unique = unique
        self.conversation_id = f"conv_{self.hex_id(8)}"
        self.history: list[Message] = []
        self.trace_id = self.root_id = ""
        self.spans: list[Span] = []

    def record(self, script: list[Turn]) -> Conversation:
        said = as_json(
            [tuple(step) for turn in script for step in ([turn.question, turn.answer], *turn.calls)]
        )
        # Every root span carries the e-mail address, whatever is said.
        planted = [p for p in self.customer.values() if p.kind == "email" or p.value in said]
        conversation = Conversation(script, planted)
        for turn in script:
            self.record_turn(turn)
            conversation.turns.append(self.spans)
            body = self.vary(f"Answered {self.customer.email} after {len(turn.calls)} tool calls")
            attributes: Attributes = {"gen_ai.conversation.id": self.conversation_id}
            conversation.logs.append(Log(self.trace_id, self.root_id, self.now, body, attributes))
        return conversation

    def record_turn(self, turn: Turn) -> None:
        self.trace_id, self.root_id, self.spans = self.hex_id(16), self.hex_id(8), []
        started = self.now
        self.history.append(("user", {"type": "text", "content": turn.question}))
        for call in turn.calls:
            call_id = f"call_{self.hex_id(8)}"
            self.ask_model(
                {"type": "tool_call", "id": call_id, "name": call.tool, "arguments": call.arguments}
            )
            self.run_tool(call, call_id)
        self.ask_model({"type": "text", "content": turn.answer})
        attributes: Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "support",
            "gen_ai.conversation.id": self.conversation_id,
            "user.email": self.customer.email,
        }
        name = "invoke_agent support"
        self.spans.append(
            Span(self.trace_id, self.root_id, "", name, "agent", started, self.now, attributes, 0)
        )

    def ask_model(self, reply: dict[str, Any]) -> None:
        sent, received = self.render(self.history), self.render([("assistant", reply)])
        attributes: Attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": MODEL,
            "gen_ai.system_instructions": as_json([{"type": "text", "content": self.vary(INSTRUCTIONS)}]),
            "gen_ai.input.messages": sent,
            "gen_ai.output.messages": received,
            "gen_ai.usage.input_tokens": (len(INSTRUCTIONS) + len(sent)) // 4,
            "gen_ai.usage.output_tokens": len(received) // 4,
        }
        self.add_child("chat", MODEL, attributes, self.random.randrange(200, 900))
        self.history.append(("assistant", reply))

    def run_tool(self, call: Call, call_id: str) -> None:
        attributes: Attributes = {
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": as_json(call.arguments),
        }
        if call.error:
            attributes["error.type"] = "ToolError"
        else:
            attributes["gen_ai.tool.call.result"] = as_json(call.result)
        self.add_child("execute_tool", call.tool, attributes, self.random.randrange(5, 120), call)
        response = {"type": "tool_call_response", "id": call_id, "response": call.error or call.result}
        self.history.append(("tool", response))

    def add_child(
        self, operation: str, subject: str, attributes: Attributes, millis: int, call: Call | None = None
    ) -> None:
        started = self.now
        self.now += millis * 1_000_000
        span = Span(
            trace_id=self.trace_id,
            span_id=self.hex_id(8),
            parent_id=self.root_id,
            name=f"{operation} {subject}",
            kind="tool" if call else "llm",
            start_nanos=started,
            end_nanos=self.now,
            attributes={
                "gen_ai.operation.name": operation,
                "gen_ai.conversation.id": self.conversation_id,
                **attributes,
            },
            seq=len(self.spans) + 1,
            call=call,
        )
        self.spans.append(span)

    def render(self, messages: list[Message]) -> str:
        def varied(part: dict[str, Any]) -> dict[str, Any]:
            return {**part, "content": self.vary(part["content"])} if "content" in part else part

        return as_json([{"role": role, "parts": [varied(part)]} for role, part in messages])

    def vary(self, text: str) -> str:
        return f"{text} (ticket {invent_word(self.random, 7)})" if self.unique else text

    def hex_id(self, size: int) -> str:
        return self.random.randbytes(size).hex()

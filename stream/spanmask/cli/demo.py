"""`spanmask demo`: a support chat with a bug in it, raw beside masked."""

import asyncio
import json
import re
import shlex
import shutil
import sysconfig
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import click
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress
from rich.table import Table
from rich.text import Text

from spanmask import traffic
from spanmask.formats import DECODERS
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS
from spanmask.stage.demo import Reading, Sandbox
from spanmask.stage.logs import start_logging

WIDEST = 124
FLOOD_CONVERSATIONS = 400
PLACEHOLDER = re.compile("|".join(kind.placeholder_pattern for kind in BUILT_IN_KINDS.values()))
ACCOUNT = re.compile(BUILT_IN_KINDS["account"].placeholder_pattern)
RIGHT, WRONG = "bold green", "bold reverse red"


class Turn(NamedTuple):
    """What one trace says, as read from its record."""

    customer: str
    call: str
    result: str
    agent: str


@click.command()
def demo() -> None:
    """Watch the real stage mask a support chat, on an embedded broker with a throwaway key."""
    start_logging("error")
    console = Console(highlight=False)
    console.width = min(console.width if console.is_terminal else WIDEST, WIDEST)
    console.print("\n[bold]spanmask[/] takes personal data out of agent traces and leaves them debuggable.")
    console.print("[dim]raw topic → spanmask → masked topic, on an embedded broker with a throwaway key[/]\n")
    with console.status("Starting the broker, loading the model and joining the consumer group") as waiting:
        sandbox = Sandbox()

        async def play() -> None:
            story = traffic.story()
            records = list(traffic.records([story], batch=None))
            raw = [read_turn(record.value) for record in records]
            masked = [read_turn(value) for value in await sandbox.send_through(records)]
            waiting.stop()
            names = [value for planted in story.planted for value in (planted.value, *planted.value.split())]
            await show_chat(console, raw, masked, names)
            show_bug(console, raw, masked)
            await show_speed(console, sandbox)
            show_next_steps(console)

        sandbox.run(play)


def show_next_steps(console: Console) -> None:
    console.print("\n[bold]Next[/]")
    if not shutil.which("spanmask"):  # as after `make demo`
        console.out(f"  export PATH={shlex.quote(sysconfig.get_path('scripts'))}:$PATH")
    console.out(
        "  export SPANMASK_KEY=$(spanmask keygen)",
        "  spanmask generate --story bad -o traces.jsonl",
        "  spanmask mask traces.jsonl -o masked.jsonl",
        "  spanmask show masked.jsonl --follow account\n",
        sep="\n",
    )


def read_turn(record: bytes) -> Turn:
    spans = {item.get("gen_ai.operation.name"): item for item in DECODERS["otlp-proto"](record).items}
    chat, tool = spans["chat"], spans["execute_tool"]
    asked = [
        message for message in json.loads(chat.get("gen_ai.input.messages")) if message["role"] == "user"
    ]
    arguments, result = (json.loads(tool.get(f"gen_ai.tool.call.{part}")) for part in ("arguments", "result"))
    return Turn(
        asked[-1]["parts"][0]["content"],
        "\n  ".join([tool.get("gen_ai.tool.name"), *lines(arguments)]),
        "\n".join(lines(result)) if result else "[]",
        json.loads(chat.get("gen_ai.output.messages"))[0]["parts"][0]["content"],
    )


def lines(fields: dict[str, object]) -> list[str]:
    return [f"{key}: {value}" for key, value in fields.items()]


def accounts(turns: Sequence[Turn]) -> list[str]:
    """The account placeholder in each turn's tool call or its result."""
    return [found[0] if (found := ACCOUNT.search(f"{turn.call} {turn.result}")) else "" for turn in turns]


async def show_chat(
    console: Console, raw: Sequence[Turn], masked: Sequence[Turn], personal: Iterable[str]
) -> None:
    first = accounts(masked)[0]
    for number, (before, after) in enumerate(zip(raw, masked, strict=True), 1):
        table = Table(box=box.ROUNDED, border_style="dim", expand=True)
        table.add_column(f"Turn {number}", style="dim", width=8)
        table.add_column("raw topic", ratio=9, overflow="fold", header_style="bold yellow")
        table.add_column("masked topic", ratio=11, overflow="fold", header_style="bold cyan")
        for speaker, raw_line, masked_line in zip(Turn._fields, before, after, strict=True):
            left, right = Text(raw_line), Text(masked_line)
            left.highlight_words(personal, "yellow")
            right.highlight_regex(PLACEHOLDER, "cyan")
            for account in ACCOUNT.finditer(masked_line):
                right.stylize(RIGHT if account[0] == first else WRONG, *account.span())
            table.add_row(speaker, left, right)
        console.print(table)
        await asyncio.sleep(0.8 if console.is_terminal else 0)


def show_bug(console: Console, raw: Sequence[Turn], masked: Sequence[Turn]) -> None:
    console.print("\n[bold]Why did the agent find no invoices?[/] The masked trace is enough to tell.\n")
    table = Table.grid(padding=(0, 3), pad_edge=True)
    seen = accounts(masked)
    for number, (turn, account) in enumerate(zip(masked, seen, strict=True), 1):
        same = account == seen[0]
        remark = "the customer's account" if number == 1 else "the same" if same else "← another account"
        table.add_row(
            f"turn {number}",
            turn.call.split()[0],
            Text(account, RIGHT if same else WRONG),
            Text(remark, "dim" if same else "bold red"),
        )
    console.print(table)
    right, wrong = (re.findall(r"\d{7}", turn.call)[0] for turn in raw[1:])
    console.print(f"\nThe agent turned {right} into {wrong}. Nobody had to read either number.")


async def show_speed(console: Console, sandbox: Sandbox) -> None:
    records = list(traffic.records(islice(traffic.conversations(), FLOOD_CONVERSATIONS), batch=None))
    spans, size = (
        sum(len(record.span_ids) for record in records),
        sum(len(record.value) for record in records),
    )
    console.print(
        f"\n[bold]Now {FLOOD_CONVERSATIONS} conversations at once[/], through one recogniser worker.\n"
    )
    readings: list[Reading] = []
    columns = "  ", BarColumn(), "{task.completed:,} of {task.total:,} spans", "[dim]{task.description}"
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=spans)

        def watch(reading: Reading) -> None:
            readings.append(reading)
            bar.update(task, completed=reading.spans, description=f"lag {reading.lag_seconds:.1f} s")

        await sandbox.flood(records, watch)
    last = readings[-1]
    table = Table.grid(padding=(0, 3), pad_edge=True)
    table.add_row(
        "throughput",
        f"[bold]{spans / last.seconds:,.0f} spans/s[/]",
        f"[dim]{spans:,} spans, {size / 1e6:.1f} MB, in {last.seconds:.1f} s",
    )
    table.add_row(
        "lag",
        f"[bold]{last.lag_records} records[/]",
        f"[dim]at its worst {max(r.lag_records for r in readings):,} records, "
        f"{max(r.lag_seconds for r in readings):.1f} s",
    )
    console.print(table)

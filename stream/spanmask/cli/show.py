"""`spanmask show`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import click
from rich.console import Console
from rich.text import Text

from spanmask.audit.runs import NAME, Node, Run
from spanmask.audit.samples import read_documents
from spanmask.audit.show import placeholder_regex, tool_details, uses
from spanmask.audit.trees import path_of, printable, spelt
from spanmask.cli.options import PATH, format_option, policy_option
from spanmask.errors import ConfigError
from spanmask.policy.loading import Policy

_SHOWN_CHARACTERS = 400
_MAX_INDENT = 200
# Of the 256 terminal colours, those that can be read on black and on white, with neighbours far apart.
_COLOURS = (
    33,
    208,
    34,
    170,
    37,
    160,
    136,
    99,
    70,
    204,
    31,
    130,
    129,
    35,
    167,
    69,
    142,
    162,
    66,
    202,
    105,
    28,
)


@click.command()
@click.argument("sources", metavar="FILE...", type=PATH, nargs=-1, required=True)
@click.option(
    "--follow", metavar="KIND", help="List this kind's placeholders span by span, such as `account`."
)
@click.option("--all", "everything", is_flag=True, help="Every field, in full.")
@policy_option
@format_option
def show(
    sources: tuple[Path, ...], follow: str | None, everything: bool, policy: Policy, format_name: str | None
) -> None:
    """Print a run as a tree, with its tools' arguments and results and a colour for each placeholder.

    All files together make one run. Nothing is masked here: raw spans are printed raw.
    """
    if follow is not None and follow.lower() not in policy.kinds:
        raise ConfigError(f"{follow!r} is no kind; choose from {', '.join(policy.kinds)}")
    run = Run(read_documents(sources, format_name))
    if follow is None:
        placeholders = placeholder_regex(policy.kinds.values())
        lines = _tree(run, everything)
    else:
        placeholders = placeholder_regex([policy.kinds[follow.lower()]])
        lines = _followed(run, placeholders, follow.lower())
    colours: dict[str, int] = defaultdict(itertools.cycle(_COLOURS).__next__)
    console = Console(soft_wrap=True)
    for line in lines:
        for match in placeholders.finditer(line.plain):
            line.stylize(f"not dim color({colours[unquote(match[0])]})", *match.span())
        console.print(line)


def _tree(run: Run, everything: bool) -> Iterator[Text]:
    margins: dict[Node | None, str] = {}
    turn = 0
    for node, _ in run.walk():
        if turn != (turn := node.turn):
            yield Text.assemble((f"Turn {turn}", "bold"), (f"  {printable(node.item.trace_id)}", "dim"))
        margin = branch = ""
        if node.parent:
            is_last = node.parent.children[-1] is node
            outer = margins[node.parent][:_MAX_INDENT]
            branch, margin = outer + ("└─ " if is_last else "├─ "), outer + ("   " if is_last else "│  ")
        margins[node] = margin
        yield Text.assemble((branch, "dim"), node.name)
        fields = ((path_of((key,)), tree) for key, tree in node.fields.items() if key != NAME)
        for label, tree in fields if everything else tool_details(node):
            text = spelt(tree)
            if not everything and len(text) > _SHOWN_CHARACTERS:
                text = text[:_SHOWN_CHARACTERS] + "…"
            lead = margin + ("│ " if node.children else "  ")
            yield Text.assemble((lead, "dim"), (f"{label:<6} ", "red" if label == "error" else "dim"), text)


def _followed(run: Run, placeholders: re.Pattern[str], kind: str) -> Iterator[Text]:
    turn = 0
    for node, held in uses(run, placeholders):
        if turn != (turn := node.turn):
            yield Text(f"Turn {turn}", "bold")
        yield Text(f"  {node.name}")
        for use in held:
            mark = ("  new  ", "bold") if use.is_new else "       "
            yield Text.assemble(f"    {use.placeholder}", mark, (path_of(use.trail), "dim"))
    if not turn:
        yield Text(f"No {kind} placeholder in this run" + ": it is not masked." * (run.key_ids == {""}))

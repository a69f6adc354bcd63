"""`spanmask diff`."""

import fnmatch
import json
from pathlib import Path

import click

from spanmask.audit.diff import Difference, differences
from spanmask.audit.runs import Run
from spanmask.audit.samples import read_documents
from spanmask.audit.trees import path_of, printable, spelt
from spanmask.cli.options import PATH, format_option

_SHOWN_CHARACTERS = 100
_LEAD_IN = 40


@click.command()
@click.argument("good", type=PATH)
@click.argument("bad", type=PATH)
@click.option(
    "--ignore", "ignored", metavar="GLOB", multiple=True, help="Paths to skip, such as '*.content'."
)
@click.option("--all", "with_noise", is_flag=True, help="Compare the ids and times in fields too.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each difference, values in full.")
@format_option
@click.pass_context
def diff(
    context: click.Context,
    good: Path,
    bad: Path,
    ignored: tuple[str, ...],
    with_noise: bool,
    as_json: bool,
    format_name: str | None,
) -> None:
    """Show the first field in which two runs differ, then the rest. Each is a file or a folder.

    Spans are paired by tree and order; ids and times are ignored. If the runs differ, the exit status is 1.
    """
    runs = [Run(read_documents([source], format_name)) for source in (good, bad)]
    if runs[0].key_ids != runs[1].key_ids:
        click.echo("Warning: not masked with the same key, so equal values look different.", err=True)
    # Square brackets are indexes here, not sets of characters.
    globs = [glob.replace("[", "[[]") for glob in ignored]
    found = [
        difference
        for difference in differences(runs[0], runs[1], with_noise)
        if not any(fnmatch.fnmatchcase(path_of(difference.trail), glob) for glob in globs)
    ]
    if as_json:
        for difference in found:
            click.echo(json.dumps(_as_object(difference)))
    else:
        _report(found, len(runs[0].nodes))
    context.exit(1 if found else 0)


def _report(found: list[Difference], spans: int) -> None:
    if not found:
        click.echo(f"No difference in {spans:,} span{'s' * (spans != 1)}.")
        return
    click.secho("First difference: ", bold=True, nl=False)
    for index, difference in enumerate(found):
        if index == 1:
            click.secho(f"\nThen {len(found) - 1:,} more:", bold=True)
        node = difference.node
        if index < 2 or node is not found[index - 1].node:
            span_id = f" (span {printable(node.item.span_id)})" * bool(node.item.span_id)
            click.echo(f"turn {node.turn}, {node.name}{span_id}")
        if not difference.trail:
            click.secho(f"  only in the {'good' if difference.nodes[0] else 'bad'} run", fg="yellow")
            continue
        click.echo(f"  {path_of(difference.trail)}")
        good, bad = _excerpts(difference)
        click.secho(f"    good  {good}", fg="green")
        click.secho(f"    bad   {bad}", fg="red")


def _excerpts(difference: Difference) -> list[str]:
    """Long values are shown from just before the point where they part."""
    texts = ["(absent)" if tree is None else spelt(tree) for tree in (difference.good, difference.bad)]
    is_long = max(map(len, texts)) > _SHOWN_CHARACTERS
    unequal = (index for index, (a, b) in enumerate(zip(*texts, strict=False)) if a != b)
    start = max(0, next(unequal, min(map(len, texts))) - _LEAD_IN) if is_long else 0
    end = start + _SHOWN_CHARACTERS
    return ["…" * (start > 0) + text[start:end] + "…" * (len(text) > end) for text in texts]


def _as_object(difference: Difference) -> dict[str, object]:
    node = difference.node
    sides = {
        side: span and {"span_id": span.item.span_id, "value": None if tree is None else spelt(tree)}
        for side, span, tree in zip(("good", "bad"), difference.nodes, difference[2:], strict=True)
    }
    return {"turn": node.turn, "span": node.name, "path": path_of(difference.trail), **sides}

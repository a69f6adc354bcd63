"""`spanmask explain`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
from rich.console import Console
from rich.text import Text

from spanmask.cli.options import PATH, format_option, no_ner_option, policy_option, recogniser_for
from spanmask.detect.readings import Part
from spanmask.examiner import Examiner, Field, sightings
from spanmask.formats.files import RecordFile, chunks, files_under
from spanmask.policy.loading import Policy

_UNSURE_SOURCES = ("pattern", "known", "recogniser")
_HOLDS_ANYTHING = frozenset(
    {
        "*",
        "args",
        "body",
        "content",
        "id",
        "input",
        "message",
        "output",
        "query",
        "response",
        "result",
        "text",
        "value",
    }
)
_COLOURS = {"field": "green", "pattern": "cyan", "known": "yellow", "recogniser": "magenta", "limit": "red"}


class Row(NamedTuple):
    file: str
    line: int
    span_id: str
    path: str
    kind: str
    source: str
    rule: str
    value: str


@click.command()
@click.argument("sources", metavar="FILE...", type=PATH, nargs=-1, required=True)
@policy_option
@format_option
@no_ner_option
@click.option("--json", "as_json", is_flag=True, help="One JSON object with `findings` and `suggestions`.")
@click.option("--values", is_flag=True, help="Also print what was found. That is raw personal data.")
def explain(
    sources: tuple[Path, ...],
    policy: Policy,
    format_name: str | None,
    no_ner: bool,
    as_json: bool,
    values: bool,
) -> None:
    """List each finding with its path, kind and rule, and suggest field rules. Needs no key."""
    whole_fields: dict[str, Counter[str]] = defaultdict(Counter)
    files = [RecordFile(path, format_name) for source in sources for path in files_under(source)]
    with recogniser_for(policy, no_ner, workers=0) as recogniser:
        rows = _rows(files, Examiner(policy, recogniser), whole_fields)
        if as_json:
            findings = [{k: v for k, v in row._asdict().items() if values or k != "value"} for row in rows]
            click.echo(
                json.dumps({"findings": findings, "suggestions": _suggestions(whole_fields)}, indent=2)
            )
            return
        _print(rows, values)
    if suggestions := _suggestions(whole_fields):
        click.secho("\nNo field rule covers these. To be sure of them, add to your policy:\n", bold=True)
        click.echo(
            "fields:\n" + "\n".join(f"  {json.dumps(path)}: {kind}" for path, kind in suggestions.items())
        )


def _rows(
    files: list[RecordFile], examiner: Examiner, whole_fields: dict[str, Counter[str]]
) -> Iterator[Row]:
    for file in files:
        for chunk in chunks(file):
            lines = {record.document: record.number for record in chunk}
            for document, item, fields in examiner.examine(list(lines)):
                _note_whole_fields(fields, whole_fields)
                for path, value in sightings(fields):
                    why = (
                        (value.kind.name, value.source, value.rule, value.text)
                        if value
                        else ("drop", "field", "", "")
                    )
                    yield Row(str(file.path), lines[document], item.span_id or item.role, path, *why)


def _note_whole_fields(fields: list[Field], whole_fields: dict[str, Counter[str]]) -> None:
    """A rule would replace all of a field, so one is suggested only where the finding already does."""
    for field in fields:
        texts = set(_texts(field.text, field.parts))
        for path, value in () if field.is_key else sightings([field]):
            if (
                value
                and value.source in _UNSURE_SOURCES
                and value.text in texts
                and value.kind.name != "media"
            ):
                whole_fields[_selector(path)][value.kind.name] += 1


def _texts(text: str, parts: Sequence[Part]) -> Iterator[str]:
    yield text
    for reading, *_, keys_of in parts:
        if not keys_of:
            yield from _texts(reading.text, reading.parts)


def _selector(path: str) -> str:
    """Libraries copy one result to many places, so a long path is named by its end."""
    steps = [step for step in path.removeprefix("$.").split(".") if not step.isdecimal()]
    return ".".join(steps if len(steps) <= 3 else ["**", steps[-1]])


def _suggestions(whole_fields: dict[str, Counter[str]]) -> dict[str, str]:
    return {
        path: next(iter(kinds))
        for path, kinds in sorted(whole_fields.items())
        if len(kinds) == 1 and path.rpartition(".")[2] not in _HOLDS_ANYTHING
    }


def _print(rows: Iterator[Row], values: bool) -> None:
    console, heading = Console(soft_wrap=True), None
    for row in rows:
        if heading != (heading := row[:3]):
            console.print(Text(f"{row.file}:{row.line}  {row.span_id}", "bold"))
        colour = _COLOURS.get(row.source, "white")
        why = f"{row.source}: {row.rule}" if row.rule else row.source
        shown = f"  {row.value[:60]!r}" if values else ""
        console.print(Text.assemble((f"  {row.kind:<12}", colour), row.path, (f"  {why}", "dim"), shown))
    if heading is None:
        console.print("Nothing personal found.")

"""`spanmask verify`."""

import secrets
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from spanmask import traffic
from spanmask.audit.canaries import CANARIES, Canary, places_in, survivors
from spanmask.audit.runs import masked_by
from spanmask.audit.samples import entries_of, read_documents
from spanmask.audit.verify import Outcome, compare
from spanmask.cli.options import PATH, format_option, no_ner_option, policy_option, recogniser_for
from spanmask.detect.memory import Memory
from spanmask.errors import ConfigError
from spanmask.formats.document import Document
from spanmask.formats.json_records import decode_json
from spanmask.masker import Engine
from spanmask.policy.loading import Policy
from spanmask.pseudonyms.keys import MIN_KEY_BYTES, FixedKey, Key
from spanmask.pseudonyms.values import parse_values

_HEADINGS = {
    "hidden": "Hidden: the runs differ here, but not after masking",
    "invented": "Invented: the runs agree here, but not after masking",
    "spelling": "Two spellings of one value (no failure)",
}


@click.command()
@click.argument("sources", metavar="[GOOD [BAD]]", type=PATH, nargs=-1)
@click.option("--canary", "canaries", metavar="KIND=VALUE", multiple=True, help="An invented value of yours.")
@policy_option
@format_option
@no_ner_option
@click.pass_context
def verify(
    context: click.Context,
    sources: tuple[Path, ...],
    canaries: tuple[str, ...],
    policy: Policy,
    format_name: str | None,
    no_ner: bool,
) -> None:
    """Check that a policy keeps the differences between two raw runs, and that no canary survives it.

    Each run is a file or a folder. With one, only the canaries are tried; with none, the demo's two runs
    are the sample. It needs no key and prints no value. A failed check makes the exit status 1.
    """
    if len(sources) > 2:
        raise click.UsageError("give at most two runs; put a run of several files in a folder")
    values = parse_values(canaries, policy.kinds) if canaries else []
    own = [Canary(value.kind.name, value.text, (value.text,)) for value in values]
    runs = [read_documents([source], format_name) for source in sources] or [_story(False), _story(True)]
    for source, run in zip(sources, runs, strict=False):
        if all(map(masked_by, entries_of(run))):
            raise ConfigError(f"{source} is masked already, and verify needs raw runs")
    if not sources:
        click.echo("No sample was given, so the demo's two runs stand in for it.")

    key = FixedKey(Key(secrets.token_bytes(MIN_KEY_BYTES)))
    with recogniser_for(policy, no_ner, workers=0) as recogniser:
        failures = 0
        if len(runs) == 2:
            failures += _report_differences(compare(runs, [Engine(policy, key, recogniser) for _ in runs]))
        else:
            click.echo("Differences: not checked, since that takes two runs.")
        forgetful = Engine(policy, key, recogniser, memory=Memory(max_entries=0))
        failures += _try_canaries([document for run in runs for document in run], own, forgetful, not no_ner)
    click.secho("Failed." if failures else "Passed.", fg="red" if failures else "green", bold=True)
    context.exit(1 if failures else 0)


def _story(bug: bool) -> list[Document]:
    return [
        decode_json(record.value) for record in traffic.records([traffic.story(bug=bug)], "otlp-json", None)
    ]


def _report_differences(found: Iterable[Outcome]) -> int:
    outcomes = list(found)
    counts = Counter(outcome.verdict for outcome in outcomes)
    click.echo(
        f"Differences: {counts['kept']:,} kept, {counts['hidden']:,} hidden, "
        f"{counts['invented']:,} invented, {counts['spelling']:,} only in spelling."
    )
    for verdict, heading in _HEADINGS.items():
        if lines := [f"    turn {o.turn}, {o.span}: {o.path}" for o in outcomes if o.verdict == verdict]:
            click.echo("\n".join([f"  {heading}", *lines]))
    return counts["hidden"] + counts["invented"]


def _try_canaries(sample: list[Document], own: list[Canary], engine: Engine, with_sentences: bool) -> int:
    places, console = places_in(sample), Console(stderr=True)
    trials = survivors(places, own, engine, with_sentences)
    shown = track(
        trials, "Planting", len(places), console=console, transient=True, disable=not console.is_terminal
    )
    leaks = [(place, kinds) for place, kinds in shown if kinds]
    planted = {canary.kind for canary in (*CANARIES, *own)}
    result = f"some survived at {len(leaks):,}" if leaks else "none survived"
    click.echo(f"Canaries: {len(planted)} kinds at each of {len(places):,} places; {result}.")
    for place, kinds in leaks:
        click.echo(f"    {place.name}: {', '.join(kinds)}")
    if untried := [
        name for name, kind in engine.policy.kinds.items() if kind.pattern and name not in planted
    ]:
        click.echo(f"  Not tried: {', '.join(untried)}. Give an example of each with --canary KIND=VALUE.")
    if not with_sentences:
        click.echo("  Not tried: names in sentences, because of --no-ner.")
    return len(leaks)

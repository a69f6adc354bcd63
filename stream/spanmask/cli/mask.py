"""`spanmask mask`."""

import gc
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

import click

from spanmask.cli.keys_options import Keying, keys_options, scope_options
from spanmask.cli.options import (
    PATH,
    format_option,
    no_ner_option,
    policy_option,
    recogniser_for,
    workers_option,
)
from spanmask.cli.progress import bytes_progress
from spanmask.errors import ConfigError
from spanmask.formats.files import STANDARD_STREAM, Record, RecordFile, chunks, files_under, replacing
from spanmask.masker import Engine, Job, Tally
from spanmask.policy.loading import Policy

_CHUNKS_IN_FLIGHT = 3
_DOCUMENTS = (".md", ".rst", ".html", ".pdf")


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.option(
    "-o", "--output", "output_name", metavar="OUT", default="-", help="A file, a folder, or - (the default)."
)
@policy_option
@format_option
@workers_option
@no_ner_option
@scope_options
@keys_options
def mask(
    source: Path,
    output_name: str,
    policy: Policy,
    format_name: str | None,
    workers: int,
    no_ner: bool,
    keying: Keying,
) -> None:
    """Mask a file, every file in a folder, or standard input (-), as the stage would.

    Each output file appears whole or not at all, and replaces any earlier one.
    """
    keys = keying.keys()
    gc.set_threshold(1_000_000)  # the engine makes no cycles, and here nothing else runs
    output = Path(output_name)
    if output_name.endswith("/"):
        output.mkdir(parents=True, exist_ok=True)
    targets = _targets(source, output)
    formats = [RecordFile(path, format_name).format for path in targets]
    if output == STANDARD_STREAM and "avro" in formats and len(formats) > 1:
        raise ConfigError("an Avro file cannot share standard output with others: name a folder with -o")
    size = sum(path.stat().st_size for path in targets if path != STANDARD_STREAM)
    records, findings = 0, Counter[str]()
    with (
        recogniser_for(policy, no_ner, workers) as recogniser,
        bytes_progress("Masking", size or None) as advance,
    ):
        engine = Engine(policy, keys, recogniser, keying.scope)
        for path, target in targets.items():
            file = RecordFile(path, format_name)
            with replacing(target) as out:
                for chunk, tally in _masked(file, engine):
                    file.write(out, (record.document.encode() for record in chunk))
                    advance(sum(record.size for record in chunk))
                    records += len(chunk)
                    for (kind, _), count in tally.findings.items():
                        findings[kind] += count
                file.write(out, ())  # an Avro file without records still has a header
    found = ", ".join(f"{count:,} {kind}" for kind, count in findings.most_common()) or "nothing personal"
    click.echo(f"Masked {records:,} record{'s' * (records != 1)}: {found}.", err=True)


def _targets(source: Path, output: Path) -> dict[Path, Path]:
    files = files_under(source)
    if not source.is_dir():
        if output.is_dir() and source == STANDARD_STREAM:
            raise ConfigError(f"{output} is a folder, and standard input has no name to give a file in it")
        targets = {source: output / source.name if output.is_dir() else output}
    elif output.is_file():
        raise ConfigError(f"{source} is a folder, so {output} must be one too")
    else:
        for note in [file for file in files if file.suffix.lower() in _DOCUMENTS]:
            click.echo(f"Left out {note}, which is no file of spans.", err=True)
            files.remove(note)
        is_inside = output.resolve() != source.resolve() and output.resolve().is_relative_to(source.resolve())
        files = [
            file for file in files if not (is_inside and file.resolve().is_relative_to(output.resolve()))
        ]
        targets = {
            file: output if output == STANDARD_STREAM else output / file.relative_to(source) for file in files
        }
    if not targets:
        raise ConfigError(f"{source} holds no files")
    for file, target in targets.items():
        if target != STANDARD_STREAM and file.resolve() == target.resolve():
            raise ConfigError(
                f"the output would overwrite {file}; masking cannot be undone, so name another place"
            )
    return targets


def _masked(file: RecordFile, engine: Engine) -> Iterator[tuple[list[Record], Tally]]:
    """Reads ahead, so that the workers are busy while this process is."""
    in_flight: deque[tuple[list[Record], Job]] = deque()
    for chunk in chunks(file):
        in_flight.append((chunk, engine.begin([record.document for record in chunk])))
        while in_flight and (len(in_flight) > _CHUNKS_IN_FLIGHT or in_flight[0][1].ready.done()):
            done, job = in_flight.popleft()
            yield done, job.finish()
    for done, job in in_flight:
        yield done, job.finish()

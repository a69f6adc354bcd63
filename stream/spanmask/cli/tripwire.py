"""`spanmask tripwire`."""

import signal
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

import click
import orjson
from click.core import ParameterSource

from spanmask.audit.samples import run_files
from spanmask.audit.tripwire import UNREADABLE, Escape, Tripwire, entries
from spanmask.cli.options import PATH, format_option, policy_option
from spanmask.cli.progress import bytes_progress
from spanmask.errors import BadRecordError
from spanmask.formats import DECODERS
from spanmask.formats.document import Document
from spanmask.formats.files import STANDARD_STREAM, RecordFile
from spanmask.policy.loading import Policy


@click.command()
@click.argument("sources", metavar="[FILE]...", nargs=-1, type=PATH)
@click.option("-c", "--config", type=click.Path(path_type=Path), help="Watch this stage's masked topics.")
@policy_option
@format_option
@click.option("--json", "as_json", is_flag=True, help="Print each finding as a JSON object.")
@click.pass_context
def tripwire(
    context: click.Context,
    sources: tuple[Path, ...],
    config: Path | None,
    policy: Policy,
    format_name: str | None,
    as_json: bool,
) -> None:
    """Report personal data in masked files, folders, standard input (-) or topics.

    It needs no key, rewrites nothing and never shows a value. Over files, a finding makes the exit status 1.
    """
    if bool(sources) == bool(config):
        raise click.UsageError("give either files or -c FILE")
    if config:
        if format_name or as_json or context.get_parameter_source("policy") is ParameterSource.COMMANDLINE:
            raise click.UsageError("--policy, --format and --json are for files; with -c, the routes decide")
        watch(config)
    elif examine_files(sources, Tripwire(policy), format_name, as_json):
        context.exit(1)


def examine_files(sources: tuple[Path, ...], wire: Tripwire, format_name: str | None, as_json: bool) -> bool:
    """Whether anything was found."""
    paths = [path for source in sources for path in run_files(source)]
    kinds, examined = Counter[str](), 0
    size = sum(path.stat().st_size for path in paths if path != STANDARD_STREAM)
    with bytes_progress("Examining", size or None) as advance:
        for path in paths:
            for line, record_size, document in read(RecordFile(path, format_name)):
                if isinstance(document, BadRecordError):
                    escapes, cause = [Escape(UNREADABLE)], f": {document}"
                else:
                    escapes, cause = [escape for _, escape in wire.escapes([document])], ""
                    examined += entries(document)
                for escape in escapes:
                    kinds[escape.kind] += 1
                    finding = orjson.dumps(escape.finding(file=click.format_filename(path), line=line))
                    click.echo(finding if as_json else f"{path}:{line}: {describe(escape)}{cause}")
                advance(record_size)
    found = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()) or "nothing found"
    click.echo(f"Examined {examined:,} span{'s' * (examined != 1)}: {found}.", err=True)
    return bool(kinds)


def read(file: RecordFile) -> Iterator[tuple[int, int, Document | BadRecordError]]:
    """Each record's number and size. A bad record must not hide the ones after it."""
    number = 0
    try:
        if file.format == "avro":
            for number, size, document in file:
                yield number, size, document
            return
        with click.open_file(file.path, "rb") as stream:
            for number, data in file.undecoded(cast(BinaryIO, stream)):
                try:
                    yield number, len(data), DECODERS[file.format](data)
                except BadRecordError as error:
                    yield number, len(data), error
    except BadRecordError as error:  # in the framing, past which nothing can be read
        yield number + 1, 0, error


def describe(escape: Escape) -> str:
    places = {"at": escape.attribute, "trace": escape.trace_id, "span": escape.span_id}
    return " ".join([escape.kind, *(f"{word} {place}" for word, place in places.items() if place)])


def watch(file: Path) -> None:
    # Files need no Kafka client.
    from spanmask.audit.tripwire_consumer import Watch
    from spanmask.stage.config import Listener, load_config
    from spanmask.stage.logs import start_logging
    from spanmask.stage.web import serving

    config = load_config(file)
    start_logging(config.log_level)
    watcher = Watch(config)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: watcher.stopping.set())
    listener = Listener(host=config.metrics.host, port=config.tripwire.metrics_port)
    with serving(listener, watcher.answer, insist="metrics_port" in config.tripwire.model_fields_set):
        watcher.run()

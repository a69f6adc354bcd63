"""`spanmask tripwire`."""

import signal
from collections import Counter
from pathlib import Path

import click
import orjson
from click.core import ParameterSource

from spanmask.audit.tripwire import UNREADABLE, Escape, Tripwire, entries
from spanmask.cli.options import PATH, format_option, policy_option
from spanmask.cli.progress import bytes_progress
from spanmask.errors import BadRecordError, ConfigError
from spanmask.formats.files import STANDARD_STREAM, RecordFile, files_under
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
    paths = [path for source in sources for path in files_under(source)]
    if not paths:
        raise ConfigError(f"{sources[0]} holds no files")
    kinds, examined = Counter[str](), 0

    def report(escape: Escape, path: Path, line: int) -> None:
        kinds[escape.kind] += 1
        finding = escape.finding(file=str(path), line=line)
        click.echo(orjson.dumps(finding) if as_json else f"{path}:{line}: {describe(escape)}")

    size = sum(path.stat().st_size for path in paths if path != STANDARD_STREAM)
    with bytes_progress("Examining", size or None) as advance:
        for path in paths:
            line = 0
            try:
                for line, record_size, document in RecordFile(path, format_name):
                    for _, escape in wire.escapes([document]):
                        report(escape, path, line)
                    examined += entries(document)
                    advance(record_size)
            except BadRecordError as error:
                report(Escape(UNREADABLE), path, line + 1)
                click.echo(f"{error}. The rest of that file was not examined.", err=True)
    found = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()) or "nothing found"
    click.echo(f"Examined {examined:,} span{'s' * (examined != 1)}: {found}.", err=True)
    return bool(kinds)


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
    with serving(Listener(host=config.metrics.host, port=config.tripwire.metrics_port), watcher.answer):
        watcher.run()

"""`spanmask export`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import click
from click.core import ParameterSource

from spanmask.audit.export import Part, bundle, check_replaceable, write_bundle
from spanmask.audit.runs import masked_by
from spanmask.audit.samples import MANIFEST, copy_of, entries_of, portable, run_files
from spanmask.cli.keys_options import PartialConfig, config_option
from spanmask.cli.options import PATH, format_option, no_ner_option, policy_option, recogniser_for
from spanmask.cli.store_options import Where
from spanmask.errors import BadRecordError, ConfigError, SpanmaskError
from spanmask.formats.document import Document
from spanmask.formats.files import STANDARD_STREAM, RecordFile
from spanmask.policy.loading import Policy, load_policy

Runs = dict[str, set[str]]  # trace ids by the name of their run

_is_run_name = re.compile(r"\w[\w.-]*").fullmatch


@click.command()
@click.argument("sources", metavar="[FILE]...", type=PATH, nargs=-1)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The bundle's folder.")
@click.option(
    "--trace",
    "traces",
    metavar="[NAME=]ID,…",
    multiple=True,
    help="Only these traces. From a topic, each --trace is one run, and NAME its file.",
)
@click.option("--topic", help="Read this topic, raw or masked, instead of files.")
@click.option("--brokers", metavar="HOST:PORT,…", help="The topic's brokers. Default: those of -c.")
@config_option
@policy_option
@format_option
@no_ner_option
def export(
    sources: tuple[Path, ...],
    output: Path,
    traces: tuple[str, ...],
    topic: str | None,
    brokers: str | None,
    config: PartialConfig,
    policy: Policy,
    format_name: str | None,
    no_ner: bool,
) -> None:
    """Bundle runs so that they compare with each other and their placeholders join with nothing else.

    It needs no key. Fields that the policy does not name are dropped; manifest.json lists them.
    """
    if bool(sources) == bool(topic):
        raise click.UsageError("give either files or --topic")
    if topic and not traces:
        raise click.UsageError("--topic needs --trace")
    source_of = click.get_current_context().get_parameter_source
    if sources and (brokers or source_of("config") is not ParameterSource.DEFAULT):
        raise click.UsageError("--brokers and -c go with --topic")
    if any(source.resolve().is_relative_to(output.resolve()) for source in sources):
        raise ConfigError(f"the bundle would replace its own input in {output}; name another folder")
    check_replaceable(output)

    runs = _runs(traces)
    if topic:
        where = Where(None, (), topic, brokers, None, format_name)
        if source_of("policy") is ParameterSource.DEFAULT:
            policy = load_policy(where.route(config).policy)
        parts = _from_topic(where, config, runs)
    else:
        parts = _from_files(sources, output, format_name, set().union(*runs.values()))
    items = entries_of(document for part in parts for document in part.documents)
    if missing := set().union(*runs.values()) - {_plain(item.trace_id) for item in items}:
        raise SpanmaskError(f"nothing was written: found no span of trace {', '.join(sorted(missing))}")
    if not items:
        raise ConfigError("the input holds no spans")
    if len(set(map(masked_by, items))) > 1:
        click.echo(
            "Warning: the input mixes keys, or raw and masked spans; those will not compare.", err=True
        )

    with recogniser_for(policy, no_ner, workers=0) as recogniser:
        write_bundle(bundle(parts, policy, recogniser), output)
    click.echo(
        f"Bundled {len(items):,} span{'s' * (len(items) != 1)} in {output}; the tripwire found nothing.\n"
        f"Read it before you share it. {MANIFEST} lists what masking does not cover.",
        err=True,
    )


def _plain(trace_id: str) -> str:
    return trace_id.strip().lower().removeprefix("0x")


def _runs(traces: tuple[str, ...]) -> Runs:
    runs: Runs = {}
    for number, trace in enumerate(traces, 1):
        name, _, ids = trace.rpartition("=")
        wanted = {_plain(id_) for id_ in ids.split(",")} - {""}
        if not wanted or (name and not _is_run_name(name)):
            raise click.BadParameter("write ID,ID or NAME=ID,ID with a plain name", param_hint="--trace")
        runs.setdefault(name or f"run-{number}", set()).update(wanted)
    return runs


def _only(document: Document, trace_ids: set[str]) -> list[Document]:
    """What the record holds of these traces, as a record of its own."""
    items = [item for item in entries_of([document]) if _plain(item.trace_id) in trace_ids]
    return [copy_of(document, items)] if items else []


def _from_files(
    sources: Iterable[Path], output: Path, format_name: str | None, trace_ids: set[str]
) -> list[Part]:
    parts = []
    for path, name in _names(sources, output).items():
        file = RecordFile(path, format_name)
        whole = (portable(record.document) for record in file)
        documents = [kept for each in whole for kept in _only(each, trace_ids)] if trace_ids else list(whole)
        if documents or not trace_ids:
            parts.append(Part.of(name, file.format, documents))
    if len({Path(MANIFEST), *(part.name for part in parts)}) <= len(parts):
        raise ConfigError(f"two files of the bundle would have one name, or the name {MANIFEST}; rename one")
    return parts


def _names(sources: Iterable[Path], output: Path) -> dict[Path, Path]:
    """Each file's name in the bundle: as short as it can be while no two are the same."""
    names = {
        file: Path("stdin.jsonl") if file == STANDARD_STREAM else file.relative_to(root)
        for source in sources
        for root in [source if source.is_dir() else source.parent]
        for file in run_files(source)
        if not file.resolve().is_relative_to(output.resolve())
    }
    if len(set(names.values())) < len(names):
        root = Path(os.path.commonpath([file.resolve().parent for file in names]))
        names = {file: file.resolve().relative_to(root) for file in names}
    return names


def _from_topic(where: Where, config: PartialConfig, runs: Runs) -> list[Part]:
    from spanmask.stage.lanes import decoder  # files need no Kafka client

    route = where.route(config)
    decode, suffix = decoder(route), ".pb" if route.format == "otlp-proto" else ".jsonl"
    parts = [Part.of(Path(name + suffix), route.format, []) for name in runs]
    unreadable = 0
    for message in where.open_topic(config).messages("spanmask-export"):
        try:
            document = portable(decode(message.value(), message.headers() or ()))
        except BadRecordError:
            unreadable += 1
            continue
        for part, trace_ids in zip(parts, runs.values(), strict=True):
            part.documents.extend(_only(document, trace_ids))
    if unreadable:
        click.echo(f"Warning: skipped {unreadable:,} record(s) that are not {route.format}.", err=True)
    return parts

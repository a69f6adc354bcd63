"""`spanmask run`: the Kafka stage."""

import asyncio
import logging
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import ValidationError
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from spanmask.errors import ConfigError, SpanmaskError
from spanmask.stage.backlog import Backlog
from spanmask.stage.config import Config, Route, load_config
from spanmask.stage.lanes import Lanes
from spanmask.stage.logs import log, start_logging
from spanmask.stage.monitoring import Monitor
from spanmask.stage.service import Stage
from spanmask.stage.web import serving

FORMATS = get_args(Route.model_fields["format"].annotation)
PROGRESS_LOG_SECONDS = 10


@click.command()
@click.option("-c", "--config", "file", type=click.Path(path_type=Path), help="The configuration file.")
@click.option("--brokers", metavar="HOST:PORT,…", help="Without a file: the Kafka brokers.")
@click.option("--from", "from_", metavar="TOPIC", help="Without a file: the raw topic.")
@click.option("--to", metavar="TOPIC", help="Without a file: the masked topic.")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="[default: otlp-proto]")
@click.option("--policy", metavar="NAME|FILE", help="`default`, `strict` or a file. [default: default]")
@click.option("--group", help="The consumer group. [default: the file's, or spanmask.FROM.TO]")
@click.option("--workers", type=click.IntRange(0), help="Recogniser processes. [default: 1]")
@click.option("--metrics-port", type=click.IntRange(0, 65535), help="[default: 9464]")
@click.option("--metrics-host", help="[default: 127.0.0.1]")
@click.option("--until-end", is_flag=True, help="Mask what the raw topics hold now, then exit.")
def run(
    file: Path | None,
    brokers: str | None,
    from_: str | None,
    to: str | None,
    format: str | None,
    policy: str | None,
    group: str | None,
    workers: int | None,
    metrics_port: int | None,
    metrics_host: str | None,
    until_end: bool,
) -> None:
    """Read raw spans from Kafka, and write them masked to another topic."""
    route = given({"from": from_, "to": to, "format": format, "policy": policy})
    if file and (brokers or route):
        raise click.UsageError("with -c, the brokers and the routes come from the file")
    if not file and not (brokers and from_ and to):
        raise click.UsageError("give -c FILE, or --brokers, --from and --to")
    config = load_config(file) if file else one_route(brokers, route)
    listener = config.metrics.model_copy(update=given({"host": metrics_host, "port": metrics_port}))
    config = config.model_copy(update=given({"group": group, "workers": workers, "metrics": listener}))

    start_logging(config.log_level)
    with Lanes(config) as lanes:
        stage = Stage(lanes, until_end=until_end)
        try:
            with serving(config.metrics, Monitor(stage).answer, insist="port" in listener.model_fields_set):
                stage.run(lambda: show_progress(stage.backlog))
            if until_end and (stage.backlog is None or stage.backlog.left):
                raise SpanmaskError("stopped before the end; run it again for the rest")
        except SpanmaskError as error:
            log(logging.ERROR, str(error), **lanes.metrics.totals())
            raise SystemExit(2 if isinstance(error, ConfigError) else 1) from None
    log(logging.INFO, "stopped", **lanes.metrics.totals())


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def one_route(brokers: str | None, route: dict[str, Any]) -> Config:
    # A group of its own, or the same source sent somewhere else would begin where this run ended.
    group = f"spanmask.{route['from']}.{route['to']}"
    try:
        return Config.model_validate({"kafka": {"brokers": brokers}, "group": group, "routes": [route]})
    except ValidationError as error:
        raise ConfigError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


async def show_progress(backlog: Backlog | None) -> None:
    if backlog is None:
        return
    console = Console(stderr=True)
    while not console.is_terminal:
        await asyncio.sleep(PROGRESS_LOG_SECONDS)
        log(logging.INFO, "masking the backlog", done=backlog.total - backlog.left, total=backlog.total)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Masking the backlog", total=backlog.total)
        while True:
            bar.update(task, completed=backlog.total - backlog.left)
            await asyncio.sleep(0.25)

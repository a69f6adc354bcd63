"""`spanmask check`: try a configuration before it runs."""

from pathlib import Path

import click

from spanmask.stage.checks import check_all
from spanmask.stage.config import load_config
from spanmask.stage.logs import start_logging

# The mark, its colour and the exit status.
LEVELS = {
    "ok": ("ok", "green", 0),
    "warning": ("warning", "yellow", 0),
    "failed": ("FAILED", "red", 1),
    "misconfigured": ("FAILED", "red", 2),
}


@click.command()
@click.option(
    "-c", "--config", "file", type=click.Path(path_type=Path), required=True, help="The configuration."
)
@click.option("--create-topics", is_flag=True, help="Create missing topics; raw ones with short retention.")
@click.option(
    "--partitions",
    type=click.IntRange(1),
    default=6,
    show_default=True,
    help="Of a raw topic that is created.",
)
def check(file: Path, create_topics: bool, partitions: int) -> None:
    """Try a configuration against its key, policies, model, brokers and topics."""
    config = load_config(file)
    start_logging("error")
    status = 0
    for verdict in check_all(config, create=create_topics, partitions=partitions):
        mark, colour, severity = LEVELS[verdict.level]
        click.echo(
            f"{click.style(f'{mark:8}', fg=colour)}{click.style(verdict.subject, bold=True)}: {verdict.text}"
        )
        status = max(status, severity)
    raise SystemExit(status)

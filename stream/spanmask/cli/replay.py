"""`spanmask replay`: process dead letters again."""

from pathlib import Path

import click
from rich.console import Console

from spanmask.stage.config import load_config
from spanmask.stage.lanes import Lanes
from spanmask.stage.logs import start_logging
from spanmask.stage.replay import Replay


@click.command()
@click.option(
    "-c", "--config", "file", type=click.Path(path_type=Path), required=True, help="The configuration."
)
@click.option("--group", help="The group that wrote the dead letters. [default: the file's]")
def replay(file: Path, group: str | None) -> None:
    """Mask the raw records that dead letters point to, once the cause is fixed.

    Each run takes the letters written since the last. A record that fails again gets a new one.
    """
    config = load_config(file)
    config = config.model_copy(update={"group": group or config.group})
    start_logging(config.log_level)
    with Lanes(config) as lanes, Console(stderr=True).status("Replaying dead letters"):
        attempt = Replay(lanes)
        attempt.run()
    delivered, failed, gone = (attempt.outcomes[outcome] for outcome in ("delivered", "failed", "gone"))
    click.echo(f"{delivered} delivered, {failed} failed again, {gone} gone from the raw topic")
    raise SystemExit(1 if failed or gone else 0)

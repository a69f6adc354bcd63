"""`spanmask keygen`."""

import os
import secrets
from pathlib import Path

import click

from spanmask.errors import ConfigError
from spanmask.pseudonyms.keys import MIN_KEY_BYTES, Key


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, allow_dash=True),
    default="-",
    help="A new file that only you can read, or - (the default).",
)
def keygen(output: Path) -> None:
    """Make a random key: 64 hex digits, for SPANMASK_KEY or a key file."""
    secret = secrets.token_bytes(MIN_KEY_BYTES)
    if output == Path("-"):
        click.echo(secret.hex())
        return
    try:
        descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise ConfigError(
            f"{output} exists, and stored spans may need the key in it: name a new file"
        ) from None
    with os.fdopen(descriptor, "w") as file:
        print(secret.hex(), file=file)
    click.echo(f"Wrote key {Key(secret).id} to {output}.", err=True)

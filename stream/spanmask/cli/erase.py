"""`spanmask erase`."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from spanmask.audit.erasure import SHARED_KINDS, Erasure
from spanmask.audit.placeholders import with_own_kinds
from spanmask.audit.stores import Entry
from spanmask.cli.keys_options import Keying, keys_options, real_values, values_argument
from spanmask.cli.options import policy_option
from spanmask.cli.store_options import Where, require_whole_search, store_options
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.formats.files import replacing
from spanmask.policy.loading import Policy

_NOUNS = {"span": "span", "log": "log record", "resource": "resource"}


@click.command()
@values_argument
@store_options
@click.option(
    "--whole",
    type=click.Choice(["span", "trace", "conversation"], case_sensitive=False),
    default="span",
    help="Widen to every span of the traces or conversations found: a first name alone has its own token.",
)
@click.option("--apply", is_flag=True, help="Delete. Without it nothing changes.")
@click.option("--allow-shared", is_flag=True, help="Delete even by a value that other people can have.")
@click.option(
    "--receipt",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default, with --apply: a new file in ~/.local/state/spanmask.",
)
@click.option("--reference", metavar="TEXT", help="Your own number for the request, for the receipt.")
@policy_option
@keys_options
def erase(
    pairs: tuple[str, ...],
    where: Where,
    whole: str,
    apply: bool,
    allow_shared: bool,
    receipt: Path | None,
    reference: str | None,
    policy: Policy,
    keying: Keying,
) -> None:
    """List the spans and log records that hold any of a person's values, and with --apply delete them.

    With no values, or with -, read them from standard input, which keeps them out of shell history.
    Exits with status 1 if a key is missing or part of the store cannot be searched.
    """
    if apply and where.topic:
        from spanmask.audit.topic_store import CANNOT_DELETE

        raise ConfigError(CANNOT_DELETE)
    values = with_own_kinds(real_values(pairs, policy), policy)
    if shared := " and ".join(sorted(SHARED_KINDS & {value.kind.name for value in values})):
        caution = f"other people can have the same {shared} placeholder, and their spans would go too"
        if apply and not allow_shared:
            raise ConfigError(
                f"{caution}: use an account, e-mail or phone with --whole, or add --allow-shared"
            )
        click.echo(f"Note: {caution}.", err=True)
    receipt = receipt or (_default_receipt() if apply else None)
    if receipt and where.files and receipt.resolve().is_relative_to(where.files.resolve()):
        raise ConfigError(f"the receipt would be written in {where.files}: give --receipt another place")

    erasure = Erasure(where.open(keying), keying.keyrings(), values, whole)
    for entry in erasure.entries:
        click.echo("\t".join([entry.place, entry.role, entry.trace_id or "-", entry.span_id or "-"]))
    if whole == "conversation" and erasure.entries and not any(e.conversations for e in erasure.entries):
        click.echo("Note: these spans name no conversation, so only their traces were added.", err=True)
    _write(receipt, erasure, reference)  # first, so that no deletion goes unrecorded
    if apply:
        erasure.apply()
        _write(receipt, erasure, reference)

    found = _counted(erasure.entries)
    if erasure.left:
        raise SpanmaskError(
            f"found {found}, but a second search finds {_counted(erasure.left)}: run it again"
        )
    if apply and erasure.entries:
        click.echo(f"Deleted {found}. A second search found none left.", err=True)
    else:
        hint = " Nothing was changed: --apply deletes them." if erasure.entries and not where.topic else ""
        click.echo(f"Found {found}.{hint}", err=True)
    if receipt:
        click.echo(f"Receipt: {receipt}", err=True)
    require_whole_search(erasure.store, erasure.missing_keys)


def _counted(entries: Sequence[Entry]) -> str:
    counts = Counter(_NOUNS[entry.role] for entry in entries)
    return " and ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items()) or "no spans"


def _default_receipt() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "spanmask" / f"erasure-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.json"


def _write(path: Path | None, erasure: Erasure, reference: str | None) -> None:
    if path is None:
        return
    try:
        with replacing(path) as file:
            file.write(json.dumps(erasure.receipt(reference), indent=2).encode() + b"\n")
    except OSError as error:
        raise SpanmaskError(f"cannot write the receipt {path}: {error.strerror}; see --receipt") from None

"""Options that several commands share."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from spanmask.detect.entities import Recogniser
from spanmask.detect.pool import open_recogniser
from spanmask.formats import DECODERS
from spanmask.policy.loading import Policy, load_policy

PATH = click.Path(path_type=Path, allow_dash=True)

policy_option = click.option(
    "-p",
    "--policy",
    default="default",
    show_default=True,
    metavar="NAME|FILE",
    callback=lambda _context, _option, source: load_policy(source),
    help="`default`, `strict` or a policy file.",
)
format_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(list(DECODERS), case_sensitive=False),
    help="Default: protobuf for .pb files, Avro for .avro, otherwise JSON of either kind.",
)
no_ner_option = click.option(
    "--no-ner", is_flag=True, help="Fields and patterns only: names in prose may stay."
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(0),
    default=lambda: min(4, max(1, (os.cpu_count() or 1) - 1)),
    help="Recogniser processes; 0 runs it in this one. Default: the spare cores, at most 4.",
)


@contextmanager
def recogniser_for(policy: Policy, no_ner: bool, workers: int) -> Iterator[Recogniser | None]:
    if no_ner or not policy.recogniser.enabled:
        yield None
    else:
        with closing(open_recogniser(policy.recogniser, workers)) as recogniser:
            yield recogniser

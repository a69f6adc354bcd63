"""Train the recogniser: `python -m training FOLDER...`."""

import json
import logging
from pathlib import Path

import click
import spacy
from threadpoolctl import threadpool_limits

from spanmask.detect.recogniser.pipeline import COMPONENT, SHIPPED, EntityFinder
from training.corpus import fingerprint, read_rows, split_of
from training.fit import fit
from training.mixture import Mixture

META = {"name": "spanmask", "license": "CC BY-SA 4.0", "spacy_version": ">=3.8.0,<3.9.0"}
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("folders", nargs=-1, type=FOLDER)
@click.option("--split", multiple=True, type=FOLDER, help="A folder of which a fifth is held out.")
@click.option("--tuning/--no-tuning", help="Keep a further tenth of the split folders out, to tune on.")
@click.option("--leave-out", multiple=True, help="Skip the files whose names start so.")
@click.option("--unseen", type=NEW_FOLDER, help="Write the rows that were kept out here, to score on.")
@click.option("-o", "--output", type=NEW_FOLDER, default=SHIPPED, help="Default: the built-in pipeline.")
@click.option("--steps", default=8_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def train(
    folders: tuple[Path, ...],
    split: tuple[Path, ...],
    tuning: bool,
    leave_out: tuple[str, ...],
    unseen: Path | None,
    output: Path,
    steps: int,
    seed: int,
) -> None:
    """Train on generated text and on the labelled JSON Lines files in FOLDERS."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    files = {path: read_rows(path) for folder in folders + split for path in sorted(folder.glob("*.jsonl"))}
    kept_out = set()
    for path in (path for path in files if path.parent in split):
        for part in ["held-out", "tuning"] if tuning else ["held-out"]:
            rows = [row for row in files[path] if "spans" in row and split_of(row) == part]
            kept_out |= {fingerprint(row["text"]) for row in rows}
            if unseen:
                (unseen / part).mkdir(parents=True, exist_ok=True)
                (unseen / part / path.name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    # By text and not by row, because another file may hold the same text.
    sources = [
        [row for row in rows if fingerprint(row["text"]) not in kept_out]
        for path, rows in files.items()
        if not path.name.startswith(leave_out)
    ]

    nlp = spacy.blank("xx", meta=META)
    finder = nlp.add_pipe(COMPONENT)
    assert isinstance(finder, EntityFinder)
    with threadpool_limits(1):
        fit(finder, Mixture(sources, seed).take, steps, seed)
    nlp.to_disk(output)


if __name__ == "__main__":
    train()

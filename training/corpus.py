"""Read labelled JSON Lines, and keep some rows out of training.

A row is `{"text": ..., "spans": [{"start": ..., "end": ..., "kind": ...}]}`, or, labelled by models,
`{"text": ..., "lg": [[start, end, label]], "bert": [[start, end, label]]}`.
"""

import itertools
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import click

from training.labels import Example, Label

Row: TypeAlias = dict[str, Any]

SPLITS = ["held-out"] * 2 + ["tuning"] + ["training"] * 7

_KINDS = {"person": Label.PERSON, "address": Label.ADDRESS, "location": Label.PLACE, "other": Label.THING}
_TEACHER_KINDS = {"PERSON": Label.PERSON, "PER": Label.PERSON, "GPE": Label.PLACE, "LOC": Label.PLACE}
_NAME = re.compile(
    r"(?:(?:dr|mr|mrs|ms|prof)\b\.? ?)?(.*?)(?: ?['’] ?s|,? (?:m\.?d|d\.?o|dds|phd)\.?|\W)*", re.I | re.S
)
_BUSINESS = re.compile(
    r"[:&]|\b(?:the|dental|dentistry|health|medical|center|care|practice|inc|group)\b", re.I
)
_HOME_CUE = re.compile(
    r"\b(?:liv(?:e|es|ed|ing)|mov(?:ed|ing)|resid\w+|home|born|grew|address|zip|city)\b", re.I
)
_HANDLE = re.compile(r"(?<!\w)@ ?\w+|\b[a-z]+_[a-z]+_\d{4}\b(?<!card_\d{4})")


def read_rows(path: Path) -> list[Row]:
    """The rows that have labels."""
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            row = json.loads(line) if line.strip() else {}
            if row.get("spans") is not None or "bert" in row:
                for span in row.get("spans", []):
                    span["kind"] = span["kind"].lower()
                    if not 0 <= span["start"] < span["end"] <= len(row["text"]):
                        raise ValueError("a span lies outside its text")
                rows.append(row)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise click.ClickException(f"{path}, line {number}: not a labelled row ({error}).") from None
    return rows


def fingerprint(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()


def split_of(row: Row) -> str:
    """Decided by the text around the entities, so that rows from one template stay together."""
    template = row["text"]
    for span in sorted(row["spans"], key=lambda span: -span["start"]):
        template = template[: span["start"]] + template[span["end"] :]
    return SPLITS[zlib.crc32(fingerprint(template).encode()) % len(SPLITS)]


def to_example(row: Row, name_words: set[str]) -> Example:
    text = row["text"]
    # Each character's label, and the span that it came from, so that neighbours stay apart.
    marks = [(Label.PLAIN, -1)] * len(text)
    for handle in _HANDLE.finditer(text):
        marks[handle.start() : handle.end()] = [(Label.UNKNOWN, -1)] * len(handle[0])
    for start, end, label in _gold_spans(row) if "spans" in row else _teacher_spans(row, name_words):
        if label == Label.PERSON or marks[start][0] != Label.UNKNOWN:
            marks[start:end] = [(label, start)] * (end - start)
    groups = itertools.groupby(zip(marks, text, strict=True), lambda pair: pair[0])
    return [("".join(character for _, character in group), label) for (label, _), group in groups]


def _gold_spans(row: Row) -> Iterator[tuple[int, int, Label]]:
    text = row["text"]
    addresses = [span for span in row["spans"] if span["kind"] == "address"]
    for span in row["spans"]:
        start, end, label = span["start"], span["end"], _KINDS.get(span["kind"], Label.PLAIN)
        if label == Label.PERSON and _BUSINESS.search(text, start, end):
            label = Label.UNKNOWN
        elif label == Label.PERSON and (name := _NAME.fullmatch(text, start, end)):
            start, end = name.span(1)
        elif label == Label.PLACE or (label == Label.THING and text[start:end] in ("USA", "US")):
            follows_address = any(0 <= start - address["end"] < 70 for address in addresses)
            if follows_address or _HOME_CUE.search(text, max(0, start - 30), start):
                label = Label.MAYBE_HOME
        if start < end:
            yield start, end, label


def _teacher_spans(row: Row, name_words: set[str]) -> Iterator[tuple[int, int, Label]]:
    """Trust the two models where they agree. Both miss names in lower case, so those stay unknown."""
    text = row["text"]
    for word in re.finditer(r"\w+", text):
        if word[0].lower() in name_words:
            yield *word.span(), Label.UNKNOWN
    for start, end, kind in row["lg"]:
        yield start, end, Label.UNKNOWN if kind == "PERSON" else _TEACHER_KINDS.get(kind, Label.THING)
    for start, end, kind in _whole_names(text, row["bert"]):
        label = _TEACHER_KINDS.get(kind, Label.THING)
        seconded = any(kind == "PERSON" and a < end and start < b for a, b, kind in row["lg"])
        if label == Label.PERSON:
            label = Label.PERSON if seconded else Label.LIKELY_PERSON
        elif seconded:
            label = Label.UNKNOWN
        elif label == Label.PLACE and _HOME_CUE.search(text, max(0, start - 30), start):
            label = Label.MAYBE_HOME
        yield start, end, label


def _whole_names(text: str, spans: list[list[Any]]) -> list[list[Any]]:
    """BERT labels word by word."""
    joined: list[list[Any]] = []
    for start, end, kind in sorted(spans):
        if joined and joined[-1][2] == kind and text[joined[-1][1] : start] in ("", " "):
            joined[-1][1] = end
        else:
            joined.append([start, end, kind])
    return joined

"""Streaming can cut a value anywhere, so consecutive chunks are also read joined."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from spanmask.detect.findings import Finding, Path, Rank, Value
from spanmask.detect.reader import DROP, Reader
from spanmask.detect.readings import Reading
from spanmask.formats.document import Item, Member
from spanmask.nesting.codecs import Wrap
from spanmask.nesting.opening import open_literal
from spanmask.nesting.positions import Position, TooDeepError

_is_streaming = re.compile(r"(?i)chunk|delta|stream|token|partial").search
_is_whole_message = re.compile(r"exception|gen_ai\.(?:\w+\.message|choice)").fullmatch


class Piece(NamedTuple):
    text: str
    handle: Any  # of the field that holds it
    field: str
    path: Path
    within: tuple[tuple[str, Position], ...]  # each text around it and its position there, innermost first

    def in_field(self, finding: Finding) -> Finding:
        start, end = finding[:2]
        wraps: tuple[Wrap, ...] = finding.wraps
        for outer, position in self.within:
            locate = position.codec.locator(outer[position.start : position.end])
            start, end = position.start + locate(start), position.start + locate(end)
            wraps += (position.codec.wrap,) if position.codec.wrap else ()
        return Finding(start, end, finding.value, wraps, self.path)


class Stream(NamedTuple):
    reading: Reading  # of the joined text
    pieces: list[Piece]
    starts: list[int]

    def spread(self, findings: list[Finding]) -> Iterator[tuple[Piece, Finding]]:
        """A placeholder goes where its value began, and the rest of the value is removed."""
        for finding in findings:
            value, first = finding.value, bisect_right(self.starts, finding.start) - 1
            for index in range(first, bisect_right(self.starts, finding.end - 1)):
                piece, offset = self.pieces[index], self.starts[index]
                start, end = max(finding.start - offset, 0), min(finding.end - offset, len(piece.text))
                if start < end:
                    yield piece, piece.in_field(Finding(start, end, value, finding.wraps))
                    value = ""


def in_events(item: Item, reader: Reader) -> list[Stream]:
    for key, events, _ in item.members:
        if key == "events" and type(events) is list and len(events) > 1:
            named = [(_name_of(event), event) for _, event, _ in events if type(event) is list]
            place = reader.places.child(reader.places.root, "events")
            return [
                stream
                for name, run in itertools.groupby(named, key=lambda pair: pair[0])
                if not _is_whole_message(name)
                for stream in _streams(name, [event for _, event in run], place, reader)
            ]
    return []


def in_logs(logs: list[Item], reader: Reader) -> Iterator[tuple[Item, Stream]]:
    def identity(log: Item) -> tuple[str, str]:
        return _name_of(log.members) or str(log.attributes.get("event.name")), log.span_id

    for (name, _), group in itertools.groupby(logs, key=identity):
        if _is_streaming(name):
            run = list(group)
            for stream in _streams(name, [log.members for log in run], reader.places.root, reader):
                yield run[0], stream


def _name_of(event: list[Member]) -> str:
    return next((str(value) for key, value, _ in event if key in ("name", "event_name")), "")


def _streams(name: str, events: list[list[Member]], place: int, reader: Reader) -> Iterator[Stream]:
    by_path: dict[Path, list[Piece]] = {}
    for event in events if len(events) > 1 else ():
        for piece in _pieces(event, (), None, ()):
            by_path.setdefault(piece.path, []).append(piece)
    for path, pieces in by_path.items():
        here = place
        for key in path:
            here = reader.places.child(here, key)
        is_text = reader.places.all[here].action in ("scan", "open")
        readings = [reader.read(piece.text, here) for piece in pieces] if is_text else []
        if len({piece.text for piece in pieces}) < 2 or not is_text or any(map(_is_field, readings)):
            continue
        streaming = _is_streaming(f"{name} {path}")
        # Events that are not chunks may each end in a value of their own, which the next must not extend.
        texts = [r.text + "\n" * (not streaming and _ends_in_value(r)) for r in readings]
        starts = [0, *itertools.accumulate(map(len, texts[:-1]))]
        yield Stream(reader.read("".join(texts), reader.places.free_text), pieces, starts)


def _is_field(reading: Reading) -> bool:
    return reading is DROP or any(
        isinstance(f.value, Value) and f.value.rank is Rank.FIELD for f in reading.own
    )


def _ends_in_value(reading: Reading) -> bool:
    last = reading.own[-1] if reading.own else None
    return bool(last and last.end == len(reading.text) and getattr(last.value, "is_certain", False))


def _pieces(
    members: list[Member],
    path: Path,
    field: tuple[Any, str] | None,
    within: tuple[tuple[str, Position], ...],
    outer: str = "",
) -> Iterator[Piece]:
    for key, value, handle in members:
        if type(value) is list:
            yield from _pieces(value, (*path, key), field, within, outer)
        elif type(value) is str and value and not (field and handle.codec.whole):
            inner = ((outer, handle), *within) if field else ()
            if not field and (opened := _whole_object(value)):
                yield from _pieces(opened, (*path, key), (handle, value), inner, value)
            else:
                yield Piece(value, *(field or (handle, value)), (*path, key), inner)


def _whole_object(text: str) -> list[Member] | None:
    try:
        return open_literal(text) if text[0] + text[-1] == "{}" else None
    except TooDeepError:
        return None

"""Streaming can cut a value anywhere, so the chunks of a reply are also read joined."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spanmask.detect.findings import Finding, Path, Rank, Value
from spanmask.detect.reader import Reader
from spanmask.detect.readings import Reading
from spanmask.detect.slots import DROP
from spanmask.detect.walker import is_chunk_key
from spanmask.formats.document import Item, Member
from spanmask.nesting.codecs import BETWEEN_LITERALS, Wrap
from spanmask.nesting.folding import fold
from spanmask.nesting.literals import CLASS_KEY
from spanmask.nesting.opening import open_literal, open_prose
from spanmask.nesting.positions import Position, TooDeepError

_LONGEST_CHUNK = 24  # usually; a model streams a few tokens at a time
_DEEPEST_CHUNK = 4  # levels of text in text

_is_streaming = re.compile(r"(?i)chunk|delta|stream|token|partial|completion").search
_has_probabilities = re.compile("[lL]og_?[pP]rob").search
_may_be_whole = re.compile(r"exception|gen_ai\.(?:\w+\.message|choice)|").fullmatch
_INDEX = re.compile(r"[._-]\d+\b")

Within = tuple[tuple[str, Position], ...]


class Piece(NamedTuple):
    text: str
    handle: Any  # of the field that holds it
    field: str
    path: Path
    within: Within  # each text around it and its position there, innermost first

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
            by_name: dict[str, list[Member]] = {}
            for event in events:
                if type(event[1]) is list:
                    by_name.setdefault(_name_of(event[1]), []).append(event)
            runs = ((name, _pieces(run, ("events",))) for name, run in by_name.items() if len(run) > 1)
            return [stream for name, pieces in runs for stream in _streams(name, pieces, reader)]
    return []


def in_logs(items: list[Item], reader: Reader) -> Iterator[tuple[Item, Stream]]:
    runs: dict[tuple[str, str, str], list[Item]] = {}
    for log in items:
        name = _name_of(log.members) or str(log.attributes.get("event.name", ""))
        if log.role == "log" and not name.endswith(".message"):
            runs.setdefault((name, log.trace_id, log.span_id), []).append(log)
    for (name, _, _), logs in runs.items():
        if len(logs) > 1:
            pieces = (piece for log in logs for piece in _pieces(log.members, ()))
            yield from ((logs[0], stream) for stream in _streams(name, pieces, reader))


def in_fields(item: Item, reader: Reader) -> list[Stream]:
    """Chunks listed in an array, under numbered keys, or as the lines of an event stream."""
    pieces = _pieces([member for member in item.members if member[0] != "events"], ())
    chunks = (piece for piece in pieces if any(key and is_chunk_key(key) for key in piece.path))
    return list(_streams("", chunks, reader))


def _name_of(event: list[Member]) -> str:
    return next((_INDEX.sub("", str(value)) for key, value, _ in event if key in ("name", "event_name")), "")


def _streams(name: str, all_pieces: Iterable[Piece], reader: Reader) -> Iterator[Stream]:
    by_path: dict[Path, list[Piece]] = {}
    for piece in all_pieces:
        by_path.setdefault(tuple(key and _INDEX.sub("", key) for key in piece.path), []).append(piece)
    for path, pieces in by_path.items():
        texts = [piece.text for piece in pieces]
        is_named_so = _is_streaming(f"{name} {path}") if name else _has_probabilities(str(path))
        are_chunks = bool(is_named_so) or _look_like_chunks(texts)
        if len(set(texts)) < 2 or path[-1] == "name" or (not are_chunks and _may_be_whole(name)):
            continue
        place = reader.places.root
        for key in pieces[0].path:
            place = reader.places.child(place, key)
        if reader.places.all[place].action not in ("scan", "open"):
            continue
        readings = [reader.read(text, place) for text in texts]
        if any(map(_is_field, readings)):
            continue
        for index, (left, right) in enumerate(itertools.pairwise(readings)):
            # Separate events may each hold a value of their own, which the other must not extend.
            if not are_chunks and (_has_value_at(left, len(left.text)) or _has_value_at(right, 0)):
                texts[index] += "\n"
        starts = [0, *itertools.accumulate(map(len, texts[:-1]))]
        yield Stream(reader.read("".join(texts), reader.places.free_text), pieces, starts)


def _look_like_chunks(texts: list[str]) -> bool:
    """Short, and cut without regard to spaces."""
    is_short = sorted(map(len, texts))[len(texts) // 2] <= _LONGEST_CHUNK
    return any(text[0] == " " or text[-1] == " " for text in texts) and (is_short or len(texts) == 2)


def _is_field(reading: Reading) -> bool:
    return reading is DROP or any(
        isinstance(f.value, Value) and f.value.rank is Rank.FIELD for f in reading.own
    )


def _has_value_at(reading: Reading, edge: int) -> bool:
    return any(edge in finding[:2] and getattr(finding.value, "is_certain", False) for finding in reading.own)


def _pieces(members: list[Member], path: Path, parent: Piece | None = None) -> Iterator[Piece]:
    """Every string, looking inside those that are complete literals."""
    for key, value, handle in members:
        here = path if key == "" else (*path, key)
        if type(value) is list:
            yield from _pieces(value, here, parent)
        elif type(value) is not str or not value or key == CLASS_KEY:
            continue
        elif parent is None:
            yield from _or_inner(Piece(value, handle, value, here, ()))
        elif not handle.codec.whole and handle.codec is not BETWEEN_LITERALS:
            within = ((parent.text, handle), *parent.within)
            yield from _or_inner(Piece(value, parent.handle, parent.field, here, within))


def _or_inner(piece: Piece) -> Iterator[Piece]:
    members = _complete_literals(piece.text) if len(piece.within) < _DEEPEST_CHUNK else None
    return _pieces(members, piece.path, piece) if members else iter([piece])


def _complete_literals(text: str) -> list[Member] | None:
    try:
        # Server-sent events; and log probabilities, which are long enough to be cut off.
        if text.startswith("data:") or _has_probabilities(text):
            opened = open_prose(text, fold(text))
            return opened.members if opened.covers_text else None
        return open_literal(text) if text[-1] in '}])"' and len(text) > 2 else None
    except TooDeepError:
        return None

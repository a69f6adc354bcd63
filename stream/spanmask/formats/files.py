"""Files of records: finding, reading and replacing them."""

import itertools
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from spanmask.errors import BadRecordError, ConfigError
from spanmask.formats import DECODERS
from spanmask.formats.document import Document
from spanmask.formats.limits import MAX_RECORD_BYTES

if TYPE_CHECKING:
    from spanmask.formats.avro_container import Container

STANDARD_STREAM = Path("-")
CHUNK_RECORDS = 256
CHUNK_BYTES = 2**20

_FORMATS = {".avro": "avro"} | dict.fromkeys((".pb", ".binpb", ".proto", ".protobuf", ".bin"), "otlp-proto")
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"{}\[\]]++')
_BLANK = b" \t\r\n\xef\xbb\xbf"


class Record(NamedTuple):
    number: int  # its first line, or its position in a binary file
    size: int
    document: Document


class RecordFile:
    """JSON, one record a line or spread over lines; protobuf, as the Collector writes it; or Avro."""

    def __init__(self, path: Path, format_name: str | None = None) -> None:
        self.path = path
        self.format = format_name or _FORMATS.get(path.suffix.lower(), "json")
        self._length_prefixed = False
        self._container: Container | None = None

    def __iter__(self) -> Iterator[Record]:
        decode = DECODERS[self.format]
        with nullcontext(sys.stdin.buffer) if self.path == STANDARD_STREAM else self.path.open("rb") as file:
            if self.format == "avro":
                yield from self._avro_records(file)
                return
            for number, data in self.undecoded(file):
                try:
                    yield Record(number, len(data), decode(data))
                except BadRecordError as error:
                    raise BadRecordError(error.reason, f"{self.path}:{number}: {error}") from None

    def undecoded(self, file: BinaryIO) -> Iterator[tuple[int, bytes]]:
        """Each record's number and bytes. Not for Avro, where only decoding tells where a record ends."""
        if self.format == "avro":
            raise ValueError("iterate over an Avro file instead")
        return self._messages(file) if self.format == "otlp-proto" else _json_records(file)

    def write(self, output: BinaryIO, records: Iterable[bytes]) -> None:
        """Write encoded records, framed as this file's are. An Avro file with none needs a call too."""
        if self.format == "avro":
            records = iter(records)
            first = list(itertools.islice(records, 1))  # asking for it may be what opens this file
            assert self._container is not None
            self._container.write(output, itertools.chain(first, records))
            return
        for record in records:
            if self.format != "otlp-proto":
                output.write(record + b"\n")
            else:
                output.write(len(record).to_bytes(4) + record if self._length_prefixed else record)

    def _avro_records(self, file: BinaryIO) -> Iterator[Record]:
        from spanmask.formats.avro_container import Container

        number = 1
        try:
            self._container = Container(file)
            for size, document in self._container:
                yield Record(number, size, document)
                number += 1
        except BadRecordError as error:
            raise BadRecordError(error.reason, f"{self.path}:{number}: {error}") from None

    def _messages(self, file: BinaryIO) -> Iterator[tuple[int, bytes]]:
        for number in itertools.count(1):
            if not (head := file.read(4)):
                return
            size = int.from_bytes(head)
            # A lone request starts with its first field's tag, which as a length would be past the limit.
            self._length_prefixed = size <= MAX_RECORD_BYTES
            message = file.read(size) if self._length_prefixed else head + file.read(MAX_RECORD_BYTES)
            if self._length_prefixed and len(message) < size:
                raise BadRecordError("undecodable", f"{self.path}:{number}: the file ends inside a record")
            yield number, message


def _json_records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    lines = enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES + 1), b""), 1)
    for number, line in lines:
        content = line.strip(_BLANK)
        if content.endswith((b"{", b"[")):  # indented JSON, which goes on until its brackets close
            record, depth = bytearray(line), _opened_in(line)
            for _, more in lines:
                record += more
                depth += _opened_in(more)
                if depth <= 0 or len(record) > MAX_RECORD_BYTES:
                    break
            yield number, bytes(record)
        elif content:
            yield number, line


def _opened_in(line: bytes) -> int:
    brackets = _ALL_BUT_BRACKETS.sub(b"", line)
    return 2 * (brackets.count(b"{") + brackets.count(b"[")) - len(brackets)


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """As many records at a time as the stage would have in hand."""
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += record.size
        if len(chunk) == CHUNK_RECORDS or size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def files_under(path: Path) -> list[Path]:
    """The file itself, or every file below the folder that is not hidden."""
    if path != STANDARD_STREAM and not path.exists():
        raise ConfigError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    visible = (p for p in path.rglob("*") if not any(n.startswith(".") for n in p.relative_to(path).parts))
    return sorted(file for file in visible if file.is_file())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. Streams and devices are written directly."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    else:
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".spanmask-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as output:
                yield output
                output.flush()
                os.fsync(output.fileno())
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)

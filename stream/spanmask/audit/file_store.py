"""Erasure in files. A file is replaced whole, and records that lose no span keep their bytes."""

import codecs
import io
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from spanmask.audit.record_store import RecordStore, Stored
from spanmask.audit.stores import Entry
from spanmask.errors import BadRecordError, ConfigError, SpanmaskError
from spanmask.formats import DECODERS
from spanmask.formats.document import Decoder, Document
from spanmask.formats.files import STANDARD_STREAM, RecordFile, files_under, replacing
from spanmask.formats.limits import check_size

_BLOCK_BYTES = 2**18


class _Extent(NamedTuple):
    file: RecordFile
    number: int
    start: int = 0  # of the record with its length prefix, if it has one
    end: int = 0
    size: int = 0  # of the record alone


class FileStore(RecordStore):
    def __init__(
        self, path: Path, format_name: str | None = None, tenant_attribute: str = "tenant.id"
    ) -> None:
        super().__init__("files", tenant_attribute)
        if path == STANDARD_STREAM or (path.exists() and not path.is_dir() and not path.is_file()):
            raise ConfigError(f"{path} can be read only once: name a file or a folder")
        # A file that is also reached through a link is read once.
        paths = {file.resolve(): file for file in files_under(path)}
        if not paths:
            raise ConfigError(f"{path} holds no files")
        self._files = [RecordFile(file, format_name) for file in paths.values()]
        self._versions: dict[RecordFile, tuple[int, ...]] = {}

    def records(self) -> Iterator[Stored]:
        for file in self._files:
            try:
                self._versions[file] = _version(file.path)
                yield from _avro_records(file) if file.format == "avro" else _records(file)
            except BadRecordError as error:
                self.gaps[str(file.path)] = str(error).removeprefix(f"{file.path}:")
            except OSError as error:
                self.gaps[str(file.path)] = str(error.strerror)

    def place(self, record: Stored) -> str:
        extent: Any = record.handle
        return f"{extent.file.path}:{extent.number}"

    def delete(self, entries: Sequence[Entry]) -> None:
        doomed: dict[RecordFile, dict[_Extent, set[int]]] = defaultdict(lambda: defaultdict(set))
        for entry in entries:
            handle: Any = entry.handle
            doomed[handle[0].file][handle[0]].add(handle[1])
        for file, extents in doomed.items():
            with replacing(file.path) as output:
                self._require_unchanged(file)
                (_rewrite_avro if file.format == "avro" else _rewrite)(file, output, extents)
                self._require_unchanged(file)

    def _require_unchanged(self, file: RecordFile) -> None:
        if _version(file.path) != self._versions[file]:
            raise SpanmaskError(f"{file.path} changed meanwhile and was left alone: stop what writes to it")


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _records(file: RecordFile) -> Iterator[Stored]:
    decode, is_binary, end = DECODERS[file.format], file.format == "otlp-proto", 0
    with io.BufferedReader(io.FileIO(file.path), _BLOCK_BYTES) as stream:
        if not is_binary and b"\0" in stream.peek()[:4096]:
            raise BadRecordError("undecodable", "not UTF-8 text: unpack or convert it, or give --format")
        for number, data in file.undecoded(stream):
            check_size(data)  # a longer record comes in pieces, which could cut a token in two
            earlier, end = end, stream.tell()
            start = earlier if is_binary else end - len(data)
            yield Stored(data, decode, _Extent(file, number, start, end, len(data)))


def _avro_records(file: RecordFile) -> Iterator[Stored]:
    for number, _, document in file:
        yield Stored(b"", _always(document), _Extent(file, number), is_avro=True)


def _always(document: Document) -> Decoder:
    return lambda _: document


def _without(document: Document, indexes: set[int]) -> bytes | None:
    kept = [item for at, item in enumerate(document.items) if at not in indexes and item.role != "resource"]
    return document.encode(kept) if kept else None


def _rewrite(file: RecordFile, output: BinaryIO, doomed: dict[_Extent, set[int]]) -> None:
    with file.path.open("rb") as source:
        for extent, indexes in doomed.items():
            while block := source.read(min(_BLOCK_BYTES, extent.start - source.tell())):
                output.write(block)
            source.seek(extent.end - extent.size)
            data = source.read(extent.size)
            rest = _without(DECODERS[file.format](data), indexes)
            if rest and file.format == "otlp-proto":
                file.write(output, [rest])
            elif rest:
                mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
                output.write(mark + rest + data[len(data.rstrip()) :])
        shutil.copyfileobj(source, output, _BLOCK_BYTES)


def _rewrite_avro(file: RecordFile, output: BinaryIO, doomed: dict[_Extent, set[int]]) -> None:
    records = (
        _without(document, indexes) if (indexes := doomed.get(_Extent(file, number))) else document.encode()
        for number, _, document in file
    )
    file.write(output, (record for record in records if record is not None))

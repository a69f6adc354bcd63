"""Avro container files, a block at a time.

fastavro's own file reader inflates a block of any size, and its writer respells the schema.
"""

import mmap
import zlib
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

import cramjam
import fastavro

from spanmask.errors import BadRecordError
from spanmask.formats.avro_document import AvroDocument
from spanmask.formats.avro_schema import READ_ERRORS, Schema, record_of
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP
from spanmask.formats.limits import MAX_RECORD_BYTES

_MAGIC = b"Obj\x01"
_BLOCK_BYTES = 2**18


def _layout(**fields: Any) -> Any:
    sync = {"type": "fixed", "name": "Sync", "size": 16}
    return fastavro.parse_schema(record_of("Part", {**fields, "sync": sync}))


_HEADER = _layout(meta={"type": "map", "values": "bytes"})
_BLOCK = _layout(count="long", data="bytes")


class _Codec(NamedTuple):
    compress: Callable[[bytes], Any]
    decompress_into: Callable[[bytes, Any], int]


def _snappy(data: bytes) -> bytes:
    return bytes(cramjam.snappy.compress_raw(data)) + zlib.crc32(data).to_bytes(4)


def _unsnappy(data: bytes, buffer: Any) -> int:
    size: int = cramjam.snappy.decompress_raw_into(data[:-4], buffer)
    if zlib.crc32(buffer[:size]).to_bytes(4) != data[-4:]:
        raise cramjam.DecompressionError
    return size


_CODECS = {
    b"deflate": _Codec(cramjam.deflate.compress, cramjam.deflate.decompress_into),
    b"bzip2": _Codec(cramjam.bzip2.compress, cramjam.bzip2.decompress_into),
    b"xz": _Codec(cramjam.xz.compress, cramjam.xz.decompress_into),
    b"zstandard": _Codec(cramjam.zstd.compress, cramjam.zstd.decompress_into),
    b"snappy": _Codec(_snappy, _unsnappy),
}


class Container:
    """Reads one file, and writes others with its schema and codec."""

    def __init__(self, file: BinaryIO) -> None:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise BadRecordError("undecodable", "not an Avro container file")
        self._file = file
        header = self._next(_HEADER)
        self._meta, self._sync = header["meta"], header["sync"]
        self._schema = Schema(self._meta.get("avro.schema", b""))
        name = self._meta.get("avro.codec", b"null")
        self._codec = _CODECS.get(name)
        if not self._codec and name != b"null":
            raise BadRecordError("undecodable", f"the codec is none of {b', '.join(_CODECS).decode()}")
        self._first: AvroDocument | None = None
        self._output: BinaryIO | None = None

    def __iter__(self) -> Iterator[tuple[int, AvroDocument]]:
        """Each record's size and document."""
        while first_byte := self._file.read(1):
            block = self._next(_BLOCK, first_byte)
            data = self._inflated(block["data"])
            if block["sync"] != self._sync or not 0 <= block["count"] <= len(data):
                raise _damaged()
            stream = BytesIO(data)
            for _ in range(block["count"]):
                start = stream.tell()
                box = self._schema.read(stream)
                document = AvroDocument(self._schema, box, data[start : stream.tell()], self._meta)
                self._first = self._first or document
                yield stream.tell() - start, document
            if stream.tell() < len(data):
                raise _damaged()

    def write(self, output: BinaryIO, records: Iterable[bytes]) -> None:
        for block in _blocks(records):
            self._start(output)
            data = bytes(self._codec.compress(b"".join(block))) if self._codec else b"".join(block)
            fastavro.schemaless_writer(
                output, _BLOCK, {"count": len(block), "data": data, "sync": self._sync}
            )
        self._start(output)

    def _start(self, output: BinaryIO) -> None:
        """The header has the first record's stamps, and none of the input's metadata, which is unexamined."""
        if output is not self._output:
            self._output = output
            meta = {name: self._meta[name] for name in ("avro.schema", "avro.codec") if name in self._meta}
            stamps = self._first.stamps if self._first else {}
            meta |= {name: stamps[name].encode() for name in (KEY_ID_STAMP, POLICY_STAMP) if name in stamps}
            output.write(_MAGIC)
            fastavro.schemaless_writer(output, _HEADER, {"meta": meta, "sync": self._sync})

    def _next(self, layout: Any, first_byte: bytes = b"") -> Any:
        try:
            return fastavro.schemaless_reader(_Bounded(self._file, first_byte), layout, None)
        except READ_ERRORS:
            raise _damaged() from None

    def _inflated(self, data: bytes) -> bytes:
        if not self._codec:
            return data
        with mmap.mmap(-1, MAX_RECORD_BYTES) as buffer:  # only the pages that are filled take memory
            try:
                return buffer[: self._codec.decompress_into(data, buffer)]
            except cramjam.DecompressionError:
                raise _damaged() from None


class _Bounded(BytesIO):
    """Reads on from a byte already taken, and believes no declared length past the limit."""

    def __init__(self, file: BinaryIO, first_byte: bytes) -> None:
        super().__init__(first_byte)
        self._file, self._left = file, MAX_RECORD_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= self._left:
            raise _damaged()
        self._left -= size
        return super().read(size) or self._file.read(size)


def _blocks(records: Iterable[bytes]) -> Iterator[list[bytes]]:
    block: list[bytes] = []
    size = 0
    for record in records:
        block.append(record)
        size += len(record)
        if size >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def _damaged() -> BadRecordError:
    limit = MAX_RECORD_BYTES >> 20
    return BadRecordError("undecodable", f"a block is cut short, damaged, or larger than {limit} MiB")

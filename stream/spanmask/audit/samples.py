"""Reads the files that export, diff, show and verify work on. They are held in memory."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from spanmask.errors import ConfigError
from spanmask.formats.document import KEY_ID_STAMP, Document, Item
from spanmask.formats.files import RecordFile, files_under
from spanmask.formats.json_records import decode_json
from spanmask.formats.json_tree import TreeDocument
from spanmask.formats.otlp_proto import OtlpProtoDocument
from spanmask.formats.plain_json import PlainJsonDocument

MANIFEST = "manifest.json"


def run_files(source: Path) -> list[Path]:
    """The file, or those in the folder but for a bundle's manifest."""
    files = [file for file in files_under(source) if file == source or file.name != MANIFEST]
    if not files:
        raise ConfigError(f"{source} holds no files")
    return files


def read_documents(sources: Iterable[Path], format_name: str | None) -> list[Document]:
    documents = []
    for source in sources:
        files = (RecordFile(path, format_name) for path in run_files(source))
        found = [portable(record.document) for file in files for record in file]
        if not entries_of(found):
            raise ConfigError(f"{source} holds no spans")
        documents += found
    return documents


def entries_of(documents: Iterable[Document]) -> list[Item]:
    """Their spans and log records."""
    return [item for document in documents for item in document.items if item.role != "resource"]


def copy_of(document: Document, only: Sequence[Item] | None = None) -> Document:
    """A portable document decoded afresh, so that its items show any changes."""
    decode = OtlpProtoDocument if isinstance(document, OtlpProtoDocument) else decode_json
    return decode(document.encode(only))


def portable(document: Document) -> Document:
    """One that can be read again without a schema: Avro spans become plain JSON ones."""
    if isinstance(document, TreeDocument | OtlpProtoDocument):
        return document
    return PlainJsonDocument([_as_json(item) for item in entries_of([document])])


def _as_json(item: Item) -> dict[str, Any]:
    beside = {
        "trace_id": item.trace_id,
        "span_id": item.span_id,
        "parent_id": item.parent_id,
        "start_time": item.start_nanos,
        "resource": item.resource and _plain(item.resource.members),
        KEY_ID_STAMP: item.attributes.get(KEY_ID_STAMP),
    }
    return {key: value for key, value in beside.items() if value} | dict(_plain(item.members))


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"data:;base64,{base64.b64encode(value).decode()}"
    if not isinstance(value, list):
        return value
    if all(key is None for key, _, _ in value):
        return [_plain(inner) for _, inner, _ in value]
    return {key: _plain(inner) for key, inner, _ in value}

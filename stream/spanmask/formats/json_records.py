"""Parses a JSON record, and tells OTLP from a plain span."""

import json
from typing import Any

from spanmask.errors import BadRecordError
from spanmask.formats.json_tree import TreeDocument
from spanmask.formats.limits import check_size, too_deep
from spanmask.formats.otlp_json import SIGNALS, OtlpJsonDocument
from spanmask.formats.plain_json import PlainJsonDocument


def decode_json(record: bytes) -> TreeDocument:
    return document_of(_parse(record))


def decode_otlp_json(record: bytes) -> TreeDocument:
    tree = _parse(record)
    if tree != {} and not _is_otlp(tree):
        raise BadRecordError("undecodable", "JSON, but with no resourceSpans or resourceLogs")
    return OtlpJsonDocument(tree)


def document_of(tree: Any) -> TreeDocument:
    """A document over parsed JSON, which masking changes in place."""
    return OtlpJsonDocument(tree) if _is_otlp(tree) else PlainJsonDocument(tree)


def _is_otlp(tree: Any) -> bool:
    return isinstance(tree, dict) and not SIGNALS.keys().isdisjoint(tree)


def _parse(record: bytes) -> Any:
    check_size(record)
    try:
        # The standard parser, because faster ones refuse or round NaN, long integers and cut emoji.
        return json.loads(record.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadRecordError("undecodable", "not UTF-8 text") from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise BadRecordError("undecodable", f"not JSON: {cause} at character {error.pos + 1}") from None
    except ValueError:
        raise BadRecordError("undecodable", "not JSON: a number has too many digits") from None
    except RecursionError:
        raise too_deep() from None

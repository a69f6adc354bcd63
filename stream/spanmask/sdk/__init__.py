"""Masking inside the application. Nothing here loads Kafka code."""

import importlib
from typing import TYPE_CHECKING, Any

from spanmask.sdk.masker import Masker

if TYPE_CHECKING:
    from spanmask.sdk.logs import MaskingLogRecordProcessor
    from spanmask.sdk.spans import MaskingSpanProcessor

__all__ = ["Masker", "MaskingLogRecordProcessor", "MaskingSpanProcessor"]

_PROCESSORS = {"MaskingSpanProcessor": "spans", "MaskingLogRecordProcessor": "logs"}


def __getattr__(name: str) -> Any:
    """The processors load on first use, since `Masker` alone needs no OpenTelemetry SDK."""
    if name not in _PROCESSORS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f"{__name__}.{_PROCESSORS[name]}"), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"{name} needs `pip install 'spanmask[sdk]'`: {error}") from error

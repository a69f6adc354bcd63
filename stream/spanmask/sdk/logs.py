"""The log record processor."""

from collections.abc import Sequence
from typing import Any

from opentelemetry.context import Context
from opentelemetry.logs import LogRecord
from opentelemetry.sdk.logs import ReadableLogRecord, ReadWriteLogRecord
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor, LogRecordExporter, LogRecordExportResult

from spanmask.sdk.entries import Entry, Tree, attributes_of, plain
from spanmask.sdk.masker import Masker
from spanmask.sdk.passes import Passes, Source, counting, tenant_of


class MaskingLogRecordProcessor(BatchLogRecordProcessor):
    """As `MaskingSpanProcessor`, in the place of a `BatchLogRecordProcessor`."""

    def __init__(
        self,
        exporter: LogRecordExporter,
        masker: Masker | None = None,
        *,
        defer: bool = False,
        **options: Any,
    ) -> None:
        if not hasattr(exporter, "export"):
            raise TypeError("give MaskingLogRecordProcessor the exporter itself: it does the batching")
        self._passes: Passes[Any] = Passes(masker or Masker(), _read, _rebuilt)
        self._defer = defer
        super().__init__(_MaskingExporter(exporter, self._passes), **options)

    @property
    def dropped(self) -> int:
        """How many log records could not be masked, and so were not exported."""
        return self._passes.dropped

    def on_emit(self, log_record: ReadWriteLogRecord) -> None:
        try:
            if not self._defer and (entry := self._passes.first(log_record)):
                source: Any = log_record.resource, log_record.instrumentation_scope
                masked: Any = _rebuilt(log_record, entry.tree, source)
                masked.log_record.entry = entry
                # As a ReadWriteLogRecord, it would have its placeholders cut to the length limit.
                log_record = masked
            super().on_emit(log_record)
        except Exception as error:
            self._passes.note_dropped(1, error)


class _MaskingExporter(LogRecordExporter):
    def __init__(self, exporter: LogRecordExporter, passes: Passes[ReadableLogRecord]) -> None:
        self._exporter, self._passes = exporter, passes

    def export(self, batch: Sequence[ReadableLogRecord]) -> LogRecordExportResult:
        masked = self._passes.second([(each, getattr(each.log_record, "entry", None)) for each in batch])
        return self._exporter.export(masked) if masked else LogRecordExportResult.FAILURE

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._exporter.force_flush(timeout_millis)

    def shutdown(self, timeout_millis: float = 30_000, **_: Any) -> None:
        self._exporter.shutdown()


class _MaskedLogRecord(LogRecord):
    entry: Entry | None = None  # between the passes


def _read(record: ReadableLogRecord, tenant_attribute: str) -> Entry:
    raw = record.log_record
    attributes = attributes_of(raw.attributes)
    texts = {"body": raw.body, "event_name": raw.event_name, "severity_text": raw.severity_text}
    tree = {"attributes": attributes} | {name: plain(value) for name, value in texts.items()}
    time, tenant = raw.timestamp or raw.observed_timestamp, tenant_of(attributes, record, tenant_attribute)
    return Entry("log", tree, raw.trace_id or 0, raw.span_id or 0, time or 0, tenant)


def _rebuilt(record: ReadableLogRecord | ReadWriteLogRecord, tree: Tree, source: Source) -> ReadableLogRecord:
    """Without the context and the exception, whose baggage and frames hold raw values."""
    raw = record.log_record
    masked = _MaskedLogRecord(
        timestamp=raw.timestamp,
        observed_timestamp=raw.observed_timestamp,
        severity_text=tree.get("severity_text"),
        severity_number=raw.severity_number,
        body=tree.get("body"),
        attributes=counting(tree["attributes"], record.dropped_attributes),
        event_name=tree.get("event_name"),
    )
    masked.context = Context()
    masked.trace_id, masked.span_id, masked.trace_flags = raw.trace_id, raw.span_id, raw.trace_flags
    return ReadableLogRecord(masked, *source, record.limits)

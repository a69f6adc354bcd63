"""The span processor."""

from collections.abc import Sequence
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.trace import INVALID_SPAN_CONTEXT, Link, SpanContext, Status, TraceState

from spanmask.sdk.entries import Entry, Tree, attributes_of, plain
from spanmask.sdk.masker import Masker
from spanmask.sdk.passes import Passes, Source, counting, tenant_of


class MaskingSpanProcessor(BatchSpanProcessor):
    """A `BatchSpanProcessor`, with the same options, whose exporter sees only masked spans.

    Fields and patterns are masked as a span ends, and free text on the export thread. With `defer`, all
    of it is masked there: ending a span then costs almost nothing, but it waits in the queue raw.
    """

    def __init__(
        self, exporter: SpanExporter, masker: Masker | None = None, *, defer: bool = False, **options: Any
    ) -> None:
        if not hasattr(exporter, "export"):
            raise TypeError("give MaskingSpanProcessor the exporter itself: it does the batching")
        self._passes: Passes[ReadableSpan] = Passes(masker or Masker(), _read, _MaskedSpan)
        self._defer = defer
        super().__init__(_MaskingExporter(exporter, self._passes), **options)

    @property
    def dropped(self) -> int:
        """How many spans could not be masked, and so were not exported."""
        return self._passes.dropped

    def on_end(self, span: ReadableSpan) -> None:
        try:
            is_sampled = span.context and span.context.trace_flags.sampled
            if is_sampled and not self._defer and (entry := self._passes.first(span)):
                span = masked = _MaskedSpan(span, entry.tree, (span.resource, span.instrumentation_scope))
                masked.entry = entry
            super().on_end(span)
        except Exception as error:
            self._passes.note_dropped(1, error)


class _MaskingExporter(SpanExporter):
    def __init__(self, exporter: SpanExporter, passes: Passes[ReadableSpan]) -> None:
        self._exporter, self._passes = exporter, passes

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        masked = self._passes.second([(span, getattr(span, "entry", None)) for span in spans])
        return self._exporter.export(masked) if masked else SpanExportResult.FAILURE

    def shutdown(self) -> None:
        self._exporter.shutdown()


def _read(span: ReadableSpan, tenant_attribute: str) -> Entry:
    context = span.context or INVALID_SPAN_CONTEXT
    attributes = attributes_of(span.attributes)
    tree: Tree = {"attributes": attributes, "name": plain(span.name)}
    if context.trace_state:
        tree["trace_state"] = context.trace_state.to_header()
    if span.status.description:
        tree["status"] = {"message": plain(span.status.description)}
    tree["events"] = [{"name": plain(e.name), "attributes": attributes_of(e.attributes)} for e in span.events]
    tree["links"] = [
        {"trace_state": link.context.trace_state.to_header(), "attributes": attributes_of(link.attributes)}
        for link in span.links
    ]
    tenant = tenant_of(attributes, span, tenant_attribute)
    return Entry("span", tree, context.trace_id, context.span_id, span.start_time or 0, tenant)


class _MaskedSpan(ReadableSpan):
    """Takes from the span its ids, times and counts, and all text from the tree."""

    entry: Entry | None = None  # between the passes

    def __init__(self, span: ReadableSpan, tree: Tree, source: Source) -> None:
        events = [
            Event(new.get("name", ""), counting(new["attributes"], old.dropped_attributes), old.timestamp)
            for old, new in zip(span.events, tree["events"], strict=True)
        ]
        links = [
            Link(_with_state(old.context, new), counting(new["attributes"], old.dropped_attributes))
            for old, new in zip(span.links, tree["links"], strict=True)
        ]
        super().__init__(
            name=tree.get("name", ""),
            context=span.context and _with_state(span.context, tree),
            parent=span.parent and _with_state(span.parent, {}),
            resource=source[0],
            attributes=counting(tree["attributes"], span.dropped_attributes),
            events=events,
            links=links,
            kind=span.kind,
            status=Status(span.status.status_code, tree.get("status", {}).get("message")),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=source[1],
        )
        self._dropped_counts = span.dropped_events, span.dropped_links

    @property
    def dropped_events(self) -> int:
        return self._dropped_counts[0]

    @property
    def dropped_links(self) -> int:
        return self._dropped_counts[1]


def _with_state(context: SpanContext, part: Tree) -> SpanContext:
    if not context.trace_state:
        return context
    state = TraceState.from_header([part.get("trace_state", "")])
    return SpanContext(context.trace_id, context.span_id, context.is_remote, context.trace_flags, state)

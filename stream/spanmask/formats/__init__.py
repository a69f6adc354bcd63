"""Record bytes to fields, and back."""

from spanmask.formats.avro import decode_span
from spanmask.formats.document import Decoder
from spanmask.formats.json_records import decode_json, decode_otlp_json
from spanmask.formats.otlp_proto import OtlpProtoDocument

DECODERS: dict[str, Decoder] = {
    "otlp-proto": OtlpProtoDocument,
    "otlp-json": decode_otlp_json,
    "json": decode_json,
    "avro": decode_span,
}

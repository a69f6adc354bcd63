"""Past these a record is refused, or a field is replaced whole."""

from spanmask.errors import BadRecordError

MAX_RECORD_BYTES = 64 * 2**20
MAX_TEXT_CHARACTERS = 2_000_000
MAX_DEPTH = 100


def check_size(record: bytes) -> None:
    if len(record) > MAX_RECORD_BYTES:
        raise BadRecordError("too_large", f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB")


def too_deep() -> BadRecordError:
    return BadRecordError("too_deep", f"the record nests more than {MAX_DEPTH} levels deep")

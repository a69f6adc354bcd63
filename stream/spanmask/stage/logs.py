"""One JSON object a line, or plain lines on a terminal. An exception's message is never written."""

import contextlib
import logging
import sys
import threading
from datetime import UTC, datetime
from typing import Any

import orjson

from spanmask.errors import describe

REPEAT_SECONDS = 10

_log = logging.getLogger("spanmask")


def log(level: int, message: str, **fields: Any) -> None:
    """Fields hold names, positions and counts: never anything read from a record."""
    _log.log(level, message, extra={"fields": fields})


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and record.exc_info[1]:
            fields["error"] = describe(record.exc_info[1])
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), _message(record)
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message, **fields}
            return orjson.dumps(line, default=str).decode()
        return " ".join([time[11:19], f"{level:7}", message, *(f"{k}={v}" for k, v in fields.items())])


def _message(record: logging.LogRecord) -> str:
    """Libraries log whole objects, and an object's repr can hold a record."""
    if record.name == "asyncio":
        return str(record.msg).partition("\n")[0]
    if not isinstance(record.args, tuple) or not record.args:
        return str(record.msg)
    plain = tuple(arg if isinstance(arg, str | int | float) else type(arg).__name__ for arg in record.args)
    return str(record.msg) % plain


class ToStandardError(logging.Handler):
    """Looks the stream up for each line, since a progress bar puts its own in place."""

    def __init__(self) -> None:
        super().__init__()
        self._period, self._said = 0.0, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("aiokafka"):  # it raises what it will not try again
            record.levelno, record.levelname = logging.WARNING, "WARNING"
            if not logging.root.isEnabledFor(logging.WARNING):
                return
        if not record.name.startswith("spanmask"):  # in an outage, clients repeat themselves without pause
            if self._period != record.created // REPEAT_SECONDS:
                self._period, self._said = record.created // REPEAT_SECONDS, set()
            if str(record.msg) in self._said:
                return
            self._said.add(str(record.msg))
        # `logging` would report a line that cannot be formatted by printing its arguments.
        with contextlib.suppress(Exception):
            sys.stderr.write(self.format(record) + "\n")


def start_logging(level: str = "info") -> None:
    handler = ToStandardError()
    handler.setFormatter(Formatter(as_json=not sys.stderr.isatty()))
    # `level` is for our own lines only: below WARNING the Kafka and HTTP clients log payloads.
    logging.basicConfig(
        level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler], force=True
    )
    logging.captureWarnings(True)
    _log.setLevel(level.upper())
    # Python's own report of an uncaught exception has its message.
    sys.excepthook = lambda _, error, __: _crashed(error)
    threading.excepthook = lambda thread: _crashed(thread.exc_value)


def _crashed(error: BaseException | None) -> None:
    _log.error("unexpected failure", exc_info=error)

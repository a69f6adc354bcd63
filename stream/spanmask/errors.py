"""The ways spanmask fails. No message ever quotes a record, so all of them are safe to log."""

import traceback
from pathlib import Path


class SpanmaskError(Exception):
    """The work could not be done. The command exits with status 1."""


class ConfigError(SpanmaskError):
    """Wrong use, or a mistake in a configuration, policy or key. The command exits with status 2."""


class BadRecordError(SpanmaskError):
    """A record that no retry will make readable."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason  # one of a few fixed words, fit for a metric label


class KeyUnavailableError(SpanmaskError):
    """The right key cannot be had just now. Nothing was changed, so the caller may wait and try again."""


def describe(error: BaseException) -> str:
    """The type and the place of any other exception, whose message may quote a record."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return type(error).__name__ + (f" at {places}" if places else "")

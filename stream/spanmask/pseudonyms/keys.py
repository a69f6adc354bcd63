"""Keys, and what the engine asks of whatever holds them."""

import base64
import hmac
from typing import Protocol

from spanmask.errors import ConfigError

MIN_KEY_BYTES = 32


class Key:
    def __init__(self, secret: bytes, scope: str = "") -> None:
        if len(secret) < MIN_KEY_BYTES:
            raise ConfigError(f"the key has {len(secret)} bytes and needs {MIN_KEY_BYTES} (64 hex digits)")
        self._keyed = hmac.new(secret, digestmod="sha256")
        self.id = self.token("key-id", 8)
        self.scope = scope  # the stamp of a tenant's or a run's key

    def mac(self, message: str) -> bytes:
        mac = self._keyed.copy()  # quicker than keying anew, and it keeps the GIL
        mac.update(message.encode("utf-8", "surrogatepass"))
        return mac.digest()

    def token(self, message: str, width: int) -> str:
        whole_groups = -(-width // 8) * 5
        return base64.b32encode(self.mac(message)[:whole_groups])[:width].decode()


class KeySource(Protocol):
    def key_at(self, span_seconds: float | None, record_seconds: float | None) -> Key:
        """The key for a span that started, or else was produced, then. May raise KeyUnavailableError."""

    def knows(self, key_id: str) -> bool:
        """Whether placeholders in a span with this stamp are ours. Never waits."""

    def describe(self) -> tuple[str, float | None]:
        """The current key's id, and since when it is in use, if known. May raise KeyUnavailableError."""


class FixedKey:
    """One key for all time."""

    def __init__(self, key: Key) -> None:
        self.key = key

    def key_at(self, span_seconds: float | None, record_seconds: float | None) -> Key:
        return self.key

    def knows(self, key_id: str) -> bool:
        return key_id == self.key.id

    def describe(self) -> tuple[str, float | None]:
        return self.key.id, None

"""The kinds of personal data, and the placeholder that each becomes."""

import re
from dataclasses import dataclass

from spanmask.pseudonyms import canonical
from spanmask.pseudonyms.canonical import Canonical
from spanmask.pseudonyms.keys import Key

DEFAULT_WIDTH = 12


@dataclass(frozen=True, slots=True, eq=False)
class Kind:
    name: str
    canonical: Canonical
    format: str
    width: int = DEFAULT_WIDTH
    pattern: str | None = None  # of a user's own kind

    def message(self, value: str) -> str:
        """What is keyed. A value with no canonical form, such as a phone with no digit, stands for itself."""
        return f"{self.name}:{self.canonical(value) or value}"

    def placeholder(self, key: Key, value: str) -> str:
        return self.seal(key, self.message(value))

    def seal(self, key: Key, message: str) -> str:
        return self.format.replace("{token}", key.token(message, self.width))

    @property
    def placeholder_pattern(self) -> str:
        """A regular expression whose one group is the token."""
        before, after = self.format.split("{token}")
        opening = r"\b" if (before or "A")[0].isalnum() else ""
        closing = "" if after else r"\b"
        return f"{opening}{re.escape(before)}([A-Z2-7]{{{self.width}}}){re.escape(after)}{closing}"


def bracketed(name: str) -> str:
    return f"<{name}:{{token}}>"


_BRACKETED: dict[str, Canonical] = {
    "person": canonical.words,
    "user_id": canonical.lower,
    "dob": canonical.date,
    "card": canonical.digits,
    "iban": canonical.alphanumeric,
    "national_id": canonical.alphanumeric,
    "ip": canonical.ip,
    "secret": canonical.secret,
    "os_user": canonical.lower,
    "media": canonical.media,
    "text": str,  # a field replaced whole
    "key": str,  # a Kafka key
}
BUILT_IN_KINDS = {
    kind.name: kind
    for kind in (
        Kind("account", canonical.identifier("ACCT"), "ACCT-{token}"),
        Kind("order", canonical.identifier("ORD"), "ORD-{token}"),
        Kind("email", canonical.lower, "u_{token}@masked.invalid"),
        Kind("phone", canonical.phone, "<tel:{token}>"),
        Kind("address", canonical.words, "<addr:{token}>"),
        *(Kind(name, form, bracketed(name)) for name, form in _BRACKETED.items()),
    )
}

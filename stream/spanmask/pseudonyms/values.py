"""Real values as people give them to a command: KIND=VALUE."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from spanmask.errors import ConfigError
from spanmask.pseudonyms.kinds import Kind


@dataclass(frozen=True, slots=True)
class RealValue:
    kind: Kind
    text: str = field(repr=False)


def parse_values(pairs: Iterable[str], kinds: Mapping[str, Kind]) -> list[RealValue]:
    """An error names a pair by its position: any part of it may be the value."""
    values = []
    for position, pair in enumerate(pairs, 1):
        name, _, text = pair.partition("=")
        if not text.strip():
            raise ConfigError(f"value {position} is not written KIND=VALUE, as in email=jane@example.com")
        if not (kind := kinds.get(name.strip().lower())):
            raise ConfigError(f"value {position} is of no known kind; choose from {', '.join(kinds)}")
        values.append(RealValue(kind, text.strip()))
    if not values:
        raise ConfigError("give KIND=VALUE, as arguments or one a line on standard input")
    return values

"""Where the key comes from."""

import os
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from spanmask.errors import ConfigError
from spanmask.pseudonyms.keys import FixedKey, Key, KeySource


class KeySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    file: Path | None = None


def open_keys(settings: KeySettings) -> KeySource:
    file = settings.file or os.environ.get("SPANMASK_KEY_FILE")
    try:
        digits = Path(file).read_text("utf-8-sig") if file else os.environ.get("SPANMASK_KEY")
        if not digits:
            raise ConfigError("no key: set SPANMASK_KEY or SPANMASK_KEY_FILE (`spanmask keygen` makes one)")
        return FixedKey(Key(bytes.fromhex(digits)))
    except OSError as error:
        raise ConfigError(f"key file {file}: {error.strerror}") from None
    except ValueError:
        raise ConfigError("the key must be 64 or more hex digits") from None

"""Opens the keys that the settings name."""

import contextlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from spanmask.errors import ConfigError
from spanmask.pseudonyms.key_settings import LOOKS_LIKE_A_KEY, KeySettings, MasterKey
from spanmask.pseudonyms.keyring import Keyring, Master
from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.kms import Mac, aws_mac, vault_mac

__all__ = ["KeySettings", "open_keys"]


def open_keys(settings: KeySettings) -> Keyring:
    """Reads local keys now. A key service is first called when one of its keys is needed."""
    masters = settings.masters
    revoked_ids = [id_ for master in masters if isinstance(master.revoked, list) for id_ in master.revoked]
    keyring = Keyring([_master(master) for master in masters], revoked_ids)
    if _identities(masters, revoked=True) & _identities(masters, revoked=False):
        raise ConfigError("one key is in the keyring twice, once revoked and once not")
    is_local = [not (master.vault or master.aws) for master in masters]
    for index, master in enumerate(masters):
        if is_local[index] and not master.period and master.revoked is not True:
            keyring.working_key(index, 0)  # so that its stamp is known from the start
    if all(is_local):
        keyring.describe()  # refuses to start with no key that may be used
    return keyring


def _identities(masters: list[MasterKey], *, revoked: bool) -> set[object]:
    identities: set[object] = set()
    for master in masters:
        if (master.revoked is True) == revoked:
            with contextlib.suppress(ConfigError):  # a revoked key may be gone
                identities.add(master.vault or master.aws or _local_key(master).id)
    return identities


def _master(settings: MasterKey) -> Master:
    opened = cache(lambda: _derivation(settings))
    is_revoked = settings.revoked is True
    if not is_revoked:  # only erasure needs a revoked key, so the stage need not be given it
        opened()
    since = settings.since.timestamp() if settings.since else None
    if not (since or settings.period or is_revoked) and (file := _key_file(settings)):
        since = file.stat().st_mtime  # the key is at least this old
    return Master(lambda number: opened()(number), since, settings.period, is_revoked)


def _derivation(settings: MasterKey) -> Callable[[int], Key]:
    mac: Mac
    if settings.vault:
        mac = vault_mac(settings.vault)
    elif settings.aws:
        mac = aws_mac(settings.aws)
    elif settings.period:
        mac = _local_key(settings).mac
    else:
        key = _local_key(settings)
        return lambda _: key
    # No kind's name holds a slash, so no placeholder is ever a piece of a working key.
    return lambda number: Key(mac(f"spanmask/key/{settings.period or 0}/{number}"))


def _key_file(settings: MasterKey) -> Path | None:
    if settings.file or settings.env or settings.vault or settings.aws:
        return settings.file
    return Path(name) if (name := os.environ.get("SPANMASK_KEY_FILE")) else None


def _local_key(settings: MasterKey) -> Key:
    file, variable = _key_file(settings), settings.env or "SPANMASK_KEY"
    try:
        digits = file.read_text("utf-8-sig") if file else os.environ.get(variable, "")
        if not (digits.strip() or file):
            other = "" if settings.env else " or SPANMASK_KEY_FILE"
            raise ConfigError(f"no key: set {variable}{other} (`spanmask keygen` makes one)")
        secret = bytes.fromhex(digits)
    except OSError as error:
        name = LOOKS_LIKE_A_KEY.sub("…", str(file))  # the key itself, given in place of its file
        raise ConfigError(f"key file {name}: {error.strerror}") from None
    except ValueError:
        raise ConfigError(f"the key in {file or variable} must be 64 or more hex digits") from None
    try:
        return Key(secret)
    except ConfigError as error:
        raise ConfigError(f"{file or variable}: {error}") from None

"""The `key` section of the configuration. It says where keys are, and never holds one."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

LOOKS_LIKE_A_KEY = re.compile(r"[0-9A-Fa-f]{64}")
_SOURCES = ("file", "env", "vault", "aws")


def _period_seconds(value: Any) -> int:
    if not (parts := re.fullmatch(r"([1-9]\d{0,4}) ?([hd])", str(value).lower())):
        raise ValueError("write a period as whole days or hours, such as 90d")
    return int(parts[1]) * (86400 if parts[2] == "d" else 3600)


def _key_ids(value: Any) -> Any:
    if isinstance(value, bool):
        return value
    if str(value).lower() in ("true", "false"):  # filled in from the environment
        return str(value).lower() == "true"
    ids = [str(one).strip().upper() for one in (value if isinstance(value, list) else [value])]
    if not all(re.fullmatch("[A-Z2-7]{8}", one) for one in ids):
        raise ValueError("write `true`, or key ids as spans carry them in spanmask.key_id")
    return ids


File = Annotated[Path, AfterValidator(Path.absolute)]
Name = Annotated[str, StringConstraints(min_length=1)]
Period = Annotated[int, BeforeValidator(_period_seconds, json_schema_input_type=str)]
Moment = Annotated[datetime, AfterValidator(lambda moment: moment.replace(tzinfo=moment.tzinfo or UTC))]
Revoked = Annotated[
    bool | list[str], BeforeValidator(_key_ids, json_schema_input_type=bool | str | list[str])
]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True, hide_input_in_errors=True)


class VaultSettings(_Section):
    """A key in HashiCorp Vault's Transit engine."""

    name: Name = Field(description="The Transit key.")
    version: int = Field(default=1, ge=1, description="Pinned, so that rotating in Vault changes nothing.")
    mount: Name = "transit"
    address: Name | None = Field(default=None, description="Default: VAULT_ADDR.")
    namespace: Name | None = None
    token_file: File | None = Field(default=None, description="Read for each call. Default: VAULT_TOKEN.")
    ca_file: File | None = Field(default=None, description="PEM of the authority. Default: VAULT_CACERT.")


class AwsSettings(_Section):
    """An HMAC_256 key in AWS KMS. Credentials come from where any AWS client finds them."""

    key_id: Name = Field(description="Its id, ARN or alias.")
    region: Name | None = None
    endpoint: Name | None = None


class MasterKey(_Section):
    """With no source named, the key is in SPANMASK_KEY_FILE's file, or else in SPANMASK_KEY."""

    file: File | None = Field(default=None, description="Holds 64 or more hex digits.")
    env: Name | None = Field(default=None, description="The name of a variable that holds them.")
    vault: VaultSettings | None = None
    aws: AwsSettings | None = None
    since: Moment | None = Field(
        default=None, alias="from", description="Masks spans that start then or later. UTC unless stated."
    )
    period: Period | None = Field(default=None, description="Derive a new working key this often.")
    revoked: Revoked = Field(default=False, description="`true`, or the ids of single working keys.")

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, section: Any) -> Any:
        section = {} if section is None else section
        if not isinstance(section, dict | MasterKey) or LOOKS_LIKE_A_KEY.search(str(section)):
            raise ValueError(
                "a key must not be written in the configuration: set SPANMASK_KEY or SPANMASK_KEY_FILE, "
                "or name a `file`, `env`, `vault` or `aws` under `key`"
            )
        return section

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(named := [source for source in _SOURCES if getattr(self, source)]) > 1:
            raise ValueError(f"give one of {' and '.join(named)}; several keys go under `keyring`")
        return self


class KeySettings(MasterKey):
    keyring: list[MasterKey] = Field(default=[], description="Oldest first; each later one needs `from`.")

    @property
    def masters(self) -> list[MasterKey]:
        return self.keyring or [self]

    @model_validator(mode="after")
    def _covers_all_time(self) -> Self:
        if self.keyring and (beside := self.model_fields_set - {"keyring"}):
            setting = min(beside).replace("since", "from")
            raise ValueError(f"with a keyring, `{setting}` belongs on one of its entries")
        if not all(master.since for master in self.masters[1:]):
            raise ValueError("every key of a keyring but the first needs `from`")
        starts = [master.since for master in self.masters if master.since]
        if starts != sorted(set(starts)):
            raise ValueError("list a keyring oldest first, each key with a later `from`")
        if self.masters[-1].revoked is True:
            raise ValueError("the newest key is revoked: list a new one after it, under `keyring`")
        return self

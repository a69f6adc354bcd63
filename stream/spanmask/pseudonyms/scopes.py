"""How far one value's placeholder reaches.

A narrowed key derives from its parent and its own stamp alone. Erasure can therefore find it again
from a stored span, even one whose tenant attribute was masked or dropped.
"""

from functools import lru_cache
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from spanmask.pseudonyms.keys import Key

SCOPE_STAMP = "spanmask.scope"
SCOPE_PATTERN = "(?:tenant|run)-[A-Z]{16}-[A-Z2-7]{8}"

_MAX_REMEMBERED_NAME = 200
_NO_DIGITS = str.maketrans("", "", "234567")


class Scope(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reach: Literal["global", "tenant", "run"] = "global"
    tenant_attribute: str = Field(default="tenant.id", description="On the span, or else its resource.")

    def narrow(self, key: Key, tenant: str, trace_id: str) -> Key:
        """The key that makes the placeholders. Spans are stamped with its `scope` and its parent's id."""
        if self.reach == "global":
            return key
        name = tenant if self.reach == "tenant" else trace_id.lower()
        return (_narrowed if len(name) > _MAX_REMEMBERED_NAME else _remembered)(key, self.reach, name)


def scoped_key(parent: Key, stamp: str) -> Key:
    return Key(parent.mac(f"scope/{stamp}"), stamp)


def parent_id(stamp: str) -> str:
    """The key id in a scope's stamp. A key id stands for itself."""
    return stamp.rpartition("-")[2]


def _narrowed(key: Key, reach: str, name: str) -> Key:
    # With digits, one stamp in 300 would pass for an IBAN and set off the tripwire.
    letters = key.token(f"scope/{reach}/{name}", 52).translate(_NO_DIGITS)
    return scoped_key(key, f"{reach}-{letters[:16]}-{key.id}")


_remembered = lru_cache(maxsize=4096)(_narrowed)

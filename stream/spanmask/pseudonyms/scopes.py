"""How far one value's placeholder reaches."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from spanmask.pseudonyms.keys import Key


class Scope(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reach: Literal["global", "tenant", "run"] = "global"
    tenant_attribute: str = "tenant.id"

    def narrow(self, key: Key, tenant: str, trace_id: str) -> Key:
        """The key that makes the placeholders. Spans are stamped with the id of the key it came from."""
        if self.reach == "global":
            return key
        return Key(key.mac(f"scope/{self.reach}/{tenant if self.reach == 'tenant' else trace_id}"))

"""What a policy file may say."""

from typing import Annotated, Literal

import re2
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator

from spanmask.policy.recogniser import RecogniserSettings

ACTIONS = ("scan", "keep", "drop", "open", "tokenise")


def _lower(value: object) -> object:
    return value.lower().replace("tokenize", "tokenise") if isinstance(value, str) else value


_AnyCase = BeforeValidator(_lower)
Treatment = Annotated[str, _AnyCase]  # an action or a kind
KindName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$"), _AnyCase]


def _quiet() -> object:
    options = re2.Options()
    options.log_errors = False
    return options


QUIET_RE2 = _quiet()


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class KindSettings(_Section):
    pattern: str | None = None
    canonical: Annotated[Literal["exact", "lower", "words", "digits", "alphanumeric"] | None, _AnyCase] = None
    prefix: str | None = None
    format: str | None = None
    width: int | None = Field(None, ge=8, le=52)

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            matches_nothing = re2.compile(pattern, QUIET_RE2).search("")
        except re2.error as error:
            raise ValueError(f"not an RE2 pattern: {error.args[0].decode()}") from None
        if matches_nothing:
            raise ValueError("the pattern matches empty text")
        return pattern

    @field_validator("format")
    @classmethod
    def _fits_anywhere(cls, template: str) -> str:
        rest = template.replace("{token}", "", 1)
        if rest == template or not rest or not rest.isascii() or set(rest) & set("\"'\\{}%\n\t "):
            raise ValueError("needs {token} once, and other ASCII without quotes, backslashes, % or spaces")
        return template


class ToolRules(_Section):
    args: dict[str, Treatment] | Treatment = {}
    returns: dict[str, Treatment] | Treatment = {}


class PolicyFile(_Section):
    extends: Annotated[Literal["default", "strict"], _AnyCase] = "default"
    unlisted: Annotated[Literal["scan", "tokenise", "drop"] | None, _AnyCase] = None
    fields: dict[str, Treatment] = {}
    tools: dict[str, ToolRules] = {}
    kinds: dict[KindName, KindSettings] = {}
    names: dict[Treatment, list[str]] = {}
    hints: dict[Treatment, list[str]] = {}
    never: dict[Treatment, list[str]] = {}
    leave: list[Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] = []
    recogniser: RecogniserSettings = RecogniserSettings()

"""Avro in Kafka records: a route's settings, and its decoder. The libraries load on first use."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from spanmask.errors import BadRecordError, ConfigError, SpanmaskError
from spanmask.formats.limits import check_size

if TYPE_CHECKING:
    from spanmask.formats.avro_document import AvroDocument

SPAN_SCHEMA = Path(__file__).with_name("span.v1.avsc")
SCHEMA_ID_HEADER = "__value_schema_id"

AvroDecoder: TypeAlias = Callable[[bytes, Iterable[tuple[str, bytes | None]] | None], "AvroDocument"]
_File = Annotated[Path, AfterValidator(Path.absolute)]
_SECTION = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)


class RegistryUnavailableError(SpanmaskError):
    """A schema cannot be had just now. That says nothing about the record: wait and try again."""


class RegistrySettings(BaseModel):
    """A Confluent Schema Registry. It is only read, and its certificate is always verified."""

    model_config = _SECTION

    url: str = Field(pattern=r"^https?://[^@\s]+$", description="Several are separated by commas.")
    username: str | None = None
    password: SecretStr | None = Field(default=None, description="Write ${NAME} to keep it out of the file.")
    ca_file: _File | None = Field(default=None, description="PEM of the authority; default: the public ones.")
    cert_file: _File | None = Field(default=None, description="PEM of our certificate, for mutual TLS.")
    key_file: _File | None = Field(default=None, description="PEM of that certificate's private key.")

    @model_validator(mode="after")
    def _credentials_come_in_pairs(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give both username and password")
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("mutual TLS needs both cert_file and key_file")
        return self


class AvroSettings(BaseModel):
    """The framing is never guessed: a bare record can start with any byte."""

    model_config = _SECTION

    framing: Annotated[Literal["bare", "confluent"], BeforeValidator(lambda name: str(name).lower())] = Field(
        default="bare", description="`confluent`: the schema's id is in a header, or else in a prefix."
    )
    schema_file: _File | None = Field(default=None, description="Of bare records; default: the span schema.")
    registry: RegistrySettings | None = None

    @model_validator(mode="after")
    def _schema_has_one_source(self) -> Self:
        if (self.framing == "confluent") != (self.registry is not None):
            raise ValueError("`framing: confluent` and `registry` need each other")
        if self.registry and self.schema_file:
            raise ValueError("schemas come from `registry` or from `schema_file`, not both")
        return self


def avro_decoder(settings: AvroSettings | None = None) -> AvroDecoder:
    """It raises BadRecordError, or RegistryUnavailableError. Forward each document's `headers`."""
    from spanmask.formats.avro_document import AvroDocument

    settings = settings or AvroSettings()
    if settings.registry:
        from spanmask.formats.avro_registry import Registry

        return Registry(settings.registry).decode

    from spanmask.formats.avro_schema import Schema

    path = settings.schema_file or SPAN_SCHEMA
    try:
        schema = Schema(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except BadRecordError as error:
        raise ConfigError(f"{path}: {error}") from None

    def decode(value: bytes, headers: Iterable[tuple[str, bytes | None]] | None) -> AvroDocument:
        check_size(value)
        by_name = dict(headers or ())
        if by_name.get(SCHEMA_ID_HEADER):
            raise BadRecordError("unknown_schema", "a header names a schema, but the framing is `bare`")
        return AvroDocument(schema, schema.read_whole(value), value, by_name)

    return decode


_span_decoder = functools.cache(avro_decoder)


def decode_span(record: bytes) -> "AvroDocument":
    """A bare record of the span schema."""
    return _span_decoder()(record, None)

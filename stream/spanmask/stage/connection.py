"""The `kafka` section of the configuration: written once, and read by every client."""

import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from spanmask.errors import ConfigError


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _address(broker: str) -> str:
    host, _, port = broker.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"write a broker as host:port, not {broker!r}")
    return broker


def _lower(value: Any) -> Any:
    return value.lower().replace("_", "-") if isinstance(value, str) else value


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


ANY_CASE = BeforeValidator(_lower)
ONE_OR_MORE = BeforeValidator(_split_commas, json_schema_input_type=str | list[str])
File = Annotated[Path, AfterValidator(Path.absolute)]


class Tls(Section):
    """Certificates and host names are always verified."""

    ca_file: File | None = Field(default=None, description="PEM of the authority; default: the system's.")
    cert_file: File | None = Field(default=None, description="PEM of our certificate, for mutual TLS.")
    key_file: File | None = Field(default=None, description="PEM of that certificate's private key.")
    key_password: SecretStr | None = Field(default=None, description="If the private key is encrypted.")

    @model_validator(mode="after")
    def _certificate_comes_with_key(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("mutual TLS needs both cert_file and key_file")
        return self

    def context(self) -> ssl.SSLContext:
        password = self.key_password.get_secret_value() if self.key_password else ""
        reading = "ca_file"
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                reading = "cert_file, key_file or key_password"
                context.load_cert_chain(self.cert_file, self.key_file, password)
        except OSError as error:
            raise ConfigError(f"kafka.tls: cannot use {reading}: {error}") from None
        return context


class Sasl(Section):
    mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(_upper)]
    username: str
    password: SecretStr = Field(description="Write ${NAME} to take it from the environment.")


class Connection(Section):
    brokers: Annotated[list[Annotated[str, AfterValidator(_address)]], Field(min_length=1), ONE_OR_MORE]
    tls: Tls | None = Field(default=None, description="`true`, or the files to use.")
    sasl: Sasl | None = None
    compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], ANY_CASE] = Field(
        default="lz4", description="Of what is written. All four codecs are read."
    )

    @field_validator("tls", mode="before", json_schema_input_type=Tls | bool)
    @classmethod
    def _switch(cls, value: Any) -> Any:
        # A bare `tls:` asks for TLS too: it must never mean plain text.
        if value is None or value in (True, "true"):
            return {}
        return None if value in (False, "false") else value

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    def client_settings(self) -> dict[str, Any]:
        """For any confluent-kafka consumer, producer or admin client."""
        settings: dict[str, Any] = {
            "bootstrap.servers": ",".join(self.brokers),
            "client.id": "spanmask",
            "security.protocol": self.protocol,
        }
        if self.tls:
            self.tls.context()  # names the faulty file, which librdkafka does not
            settings |= {
                "ssl.endpoint.identification.algorithm": "https",
                "ssl.ca.location": self.tls.ca_file or ssl.get_default_verify_paths().cafile,
                "ssl.certificate.location": self.tls.cert_file,
                "ssl.key.location": self.tls.key_file,
                "ssl.key.password": self.tls.key_password and self.tls.key_password.get_secret_value(),
            }
        if self.sasl:
            settings |= {
                "sasl.mechanism": self.sasl.mechanism,
                "sasl.username": self.sasl.username,
                "sasl.password": self.sasl.password.get_secret_value(),
            }
        return {name: str(value) for name, value in settings.items() if value is not None}

"""Confluent's framing, and the registry that knows the schemas it names."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from spanmask.errors import BadRecordError, ConfigError
from spanmask.formats.avro import SCHEMA_ID_HEADER, RegistrySettings, RegistryUnavailableError
from spanmask.formats.avro_document import AvroDocument
from spanmask.formats.avro_schema import Schema
from spanmask.formats.limits import check_size

_ID_BYTES = {b"\x00": 5, b"\x01": 17}  # the first byte says whether a number or a GUID follows
_NO_SUCH_SCHEMA = 40403
_TIMEOUT_SECONDS = 5
_MAX_SCHEMAS = 1000


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        password = settings.password.get_secret_value() if settings.password else ""
        options = {
            "url": settings.url,
            "basic.auth.user.info": settings.username and f"{settings.username}:{password}",
            "ssl.ca.location": settings.ca_file,
            "ssl.certificate.location": settings.cert_file,
            "ssl.key.location": settings.key_file,
        }
        given = {name: str(value) for name, value in options.items() if value}
        try:
            # The caller retries, and stays responsive between tries.
            self._client = SchemaRegistryClient({**given, "timeout": _TIMEOUT_SECONDS, "max.retries": 0})
        except OSError as error:
            raise ConfigError(f"avro.registry: cannot use ca_file, cert_file or key_file: {error}") from None
        except ValueError:
            raise ConfigError("avro.registry: each url must start with http:// or https://") from None
        self._url = settings.url
        self._schema = functools.lru_cache(_MAX_SCHEMAS)(self._fetch)

    def decode(self, value: bytes, headers: Iterable[tuple[str, bytes | None]] | None) -> AvroDocument:
        check_size(value)
        by_name = dict(headers or ())
        in_header = by_name.get(SCHEMA_ID_HEADER)
        prefix = b"" if in_header else value[: _ID_BYTES.get(value[:1], 0)]
        schema_id, body = in_header or prefix, value[len(prefix) :]
        if len(schema_id) != _ID_BYTES.get(schema_id[:1]):
            raise BadRecordError("undecodable", "no schema id in a header or prefix: check the framing")
        schema = self._schema(schema_id)
        document = AvroDocument(schema, schema.read_whole(body), body, by_name)
        document.prefix = prefix
        document.framing_headers = [(SCHEMA_ID_HEADER, in_header)] if in_header else []
        return document

    def check(self) -> None:
        """Raises RegistryUnavailableError unless the registry answers, and takes our credentials."""
        with contextlib.suppress(BadRecordError):
            self._fetch(b"\x00\x00\x00\x00\x01")

    def _fetch(self, schema_id: bytes) -> Schema:
        """Errors leave the id out: in a record that is not framed, it is a piece of the payload."""
        with self._asking():
            if schema_id[0]:
                found = self._client.get_schema_by_guid(str(UUID(bytes=schema_id[1:])))
            else:
                found = self._client.get_schema(int.from_bytes(schema_id[1:], signed=True))
            references = self._references(found, {})
        if not found.schema_str:
            self._client.clear_caches()  # type: ignore[no-untyped-call]
            raise self._unavailable("answered without a schema")
        if found.schema_type not in (None, "AVRO"):
            raise BadRecordError("unknown_schema", "the registry's schema with this id is not Avro")
        return Schema(found.schema_str, references.values())

    def _references(self, schema: Any, texts: dict[str, str]) -> dict[str, str]:
        for reference in schema.references or ():
            if reference.name not in texts:
                # Records outlive the soft deletion of what their schema refers to.
                used = self._client.get_version(reference.subject, reference.version, deleted=True).schema
                self._references(used, texts)[reference.name] = str(used.schema_str)
        return texts

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                raise BadRecordError("unknown_schema", "the registry has no schema with this id") from None
            advice = "; check username and password" * (error.http_status_code in (401, 403))
            raise self._unavailable(f"answered HTTP {error.http_status_code}{advice}") from None
        except Exception as error:  # the HTTP library's, or an answer that is not a registry's
            cause = "the certificate" if "CERTIFICATE" in str(error) else "the url"
            raise self._unavailable(f"gave no answer ({type(error).__name__}); check {cause}") from None

    def _unavailable(self, cause: str) -> RegistryUnavailableError:
        return RegistryUnavailableError(f"the schema registry at {self._url} {cause}")

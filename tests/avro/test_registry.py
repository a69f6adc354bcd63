"""Confluent's framing: written and read back by Confluent's own serialisers."""

import json
import ssl
import subprocess

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from pydantic import ValidationError

from spanmask.errors import BadRecordError, ConfigError
from spanmask.formats.avro import AvroSettings, RegistrySettings, RegistryUnavailableError, avro_decoder
from spanmask.formats.avro_registry import Registry
from tests.avro.records import EMAIL, SPAN, engine, read, record, span, written
from tests.avro.registry import PASSWORD, LoopbackRegistry
from tests.stage.harness import Deployment, spanmask

CHAT = record("Chat", account_id="long", prompt="string")
RAW = {"account_id": 4471902, "prompt": f"write to {EMAIL}"}


def decoder(registry, **changes):
    return avro_decoder(AvroSettings(framing="Confluent", registry=registry.settings | changes))


def serialised(registry, schema=CHAT, value=RAW, in_header=False, references=()):
    options = {"subject.name.strategy.type": "TOPIC"}
    options |= {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
    serialise = AvroSerializer(
        registry.client(), Schema(json.dumps(schema), "AVRO", references), conf=options
    )
    context = SerializationContext("raw", MessageField.VALUE, [])
    return serialise(value, context), context.headers


def deserialised(registry, value, headers):
    deserialise = AvroDeserializer(registry.client(), conf={"subject.name.strategy.type": "TOPIC"})
    return deserialise(value, SerializationContext("masked", MessageField.VALUE, headers))


@pytest.mark.parametrize("in_header", [False, True])
def test_the_schema_id_stays_where_it_was(registry, in_header):
    value, headers = serialised(registry, in_header=in_header)
    document = decoder(registry)(value, headers)
    engine().mask([document])
    assert deserialised(registry, document.encode(), document.headers)["prompt"].endswith("@masked.invalid")
    assert (document.headers[:-2], len(headers)) == (headers, in_header)
    assert document.encode().startswith(b"\0\0\0\0\1") != in_header


def test_each_record_is_read_under_its_own_version_which_is_fetched_once(registry):
    newer = record("Chat", to="string", **{field["name"]: field["type"] for field in CHAT["fields"]})
    records = [serialised(registry), serialised(registry, newer, RAW | {"to": EMAIL})]
    decode = decoder(registry)
    registry.requests.clear()
    assert [len(decode(*one).items[0].members) for one in records * 2] == [2, 3, 2, 3]
    assert registry.requests == [("GET", "schemas", "ids", "1"), ("GET", "schemas", "ids", "2")]


def test_references_are_followed(registry):
    def register(name, schema, *uses):
        references = [SchemaReference(f"shop.{used}", f"shop/{used}", 1) for used in uses]
        text = json.dumps(record(name, **schema) | {"namespace": "shop"})
        return registry.client().register_schema(f"shop/{name}", Schema(text, "AVRO", references))

    register("Contact", {"email": "string"})
    register("Customer", {"contact": "Contact"}, "Contact")
    number = register("Order", {"buyer": "shop.Customer", "courier": "Contact"}, "Customer", "Contact")
    document = decoder(registry)(number.to_bytes(5) + written("string", EMAIL) * 2, None)
    engine().mask([document])
    assert document.encode().count(b"@masked.invalid") == 2


@pytest.mark.parametrize(
    ("value", "headers", "reason"),
    [
        (b"\0\0\0\0\x63" + EMAIL.encode(), [], "unknown_schema"),
        (b"\0\0\0\0\x02" + EMAIL.encode(), [], "unknown_schema"),
        (b"\1" + EMAIL.encode(), [], "unknown_schema"),
        (b"\0\0\0\0\x01" + EMAIL.encode(), [], "undecodable"),
        (written(CHAT, RAW), [], "undecodable"),
        (written(CHAT, RAW), [("__value_schema_id", EMAIL.encode())], "undecodable"),
        (b"\0\0", [], "undecodable"),
        (b"", [], "undecodable"),
    ],
    ids=lambda _: "",
)
def test_a_record_without_a_usable_schema_is_a_bad_record(registry, value, headers, reason):
    serialised(registry)
    registry.client().register_schema("other", Schema('{"type": "string"}', "JSON"))
    with pytest.raises(BadRecordError) as refusal:
        decoder(registry)(value, headers)
    assert refusal.value.reason == reason
    assert "byron" not in str(refusal.value)


def test_a_bare_route_refuses_a_record_that_names_its_schema(registry):
    with pytest.raises(BadRecordError, match="the framing is `bare`"):
        avro_decoder()(*serialised(registry, SPAN, span(), in_header=True))


@pytest.mark.parametrize(
    "outage",
    [
        (500, {"error_code": 50001, "message": "Error in the backend data store"}),
        (429, {"error_code": 429, "message": "Rate limit exceeded"}),
        (404, b"<html>A proxy with no route</html>"),
        (200, b"<html>Sign in</html>"),
        (200, {}),
    ],
)
def test_an_outage_is_never_the_records_fault(registry, outage):
    value, decode = serialised(registry)[0], decoder(registry)
    registry.outage = outage
    with pytest.raises(RegistryUnavailableError):
        decode(value, None)
    registry.outage = None
    assert decode(value, None).encode() == value


def test_a_wrong_password_or_a_stopped_registry_is_named():
    with LoopbackRegistry() as registry:
        Registry(RegistrySettings(**registry.settings)).check()
        with pytest.raises(RegistryUnavailableError, match=r"HTTP 401; check username and password$"):
            Registry(RegistrySettings(**registry.settings | {"password": "wrong"})).check()
    with pytest.raises(RegistryUnavailableError, match="check the url"):
        decoder(registry)(b"\0\0\0\0\1", None)


def test_the_certificate_is_verified_and_ours_is_shown(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with LoopbackRegistry(tls) as registry:
        ours = {**registry.settings, "cert_file": cert, "key_file": key}
        Registry(RegistrySettings(**ours, ca_file=cert)).check()
        with pytest.raises(RegistryUnavailableError, match="check the certificate"):
            Registry(RegistrySettings(**ours)).check()
        with pytest.raises(ConfigError, match="cannot use ca_file"):
            Registry(RegistrySettings(**ours, ca_file=key))
    assert len(registry.requests) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"framing": "confluent"},
        {"registry": {"url": "http://127.0.0.1"}},
        {"framing": "confluent", "registry": {"url": "http://127.0.0.1"}, "schema_file": "a.avsc"},
        {"framing": "confluent", "registry": {"url": f"http://me:{PASSWORD}@127.0.0.1"}},
        {"framing": "confluent", "registry": {"url": "http://127.0.0.1", "password": PASSWORD}},
    ],
)
def test_settings_that_leave_a_doubt_are_refused(settings):
    with pytest.raises(ValidationError) as refusal:
        AvroSettings(**settings)
    assert PASSWORD not in str(refusal.value)


def test_the_stage_waits_out_an_outage_and_writes_what_confluents_reader_takes(kafka, registry, tmp_path):
    values = [
        serialised(registry),
        (b"\0\0\0\0\x63" + EMAIL.encode(), []),
        serialised(registry, in_header=True),
    ]
    with Deployment(kafka, tmp_path) as deployment:
        avro = {"framing": "confluent", "registry": registry.settings}
        deployment.configure(deployment.route(format="avro", avro=avro))
        kafka.produce(deployment.raw, [{"value": value, "headers": headers} for value, headers in values])
        registry.outage = (503, b"")
        registry.requests.clear()
        stage = deployment.start()
        stage.wait_until(lambda: len(registry.requests) > 2, "retries")
        assert kafka.consume(deployment.masked) == []
        registry.outage = None
        messages = kafka.consume(deployment.masked, count=2, timeout=120)
        assert stage.stop() == 0
        assert [(one["offset"], one["reason"]) for one in deployment.letters()] == [(1, "unknown_schema")]
    first, second = (deserialised(registry, one.value(), one.headers()) for one in messages)
    assert first == second
    assert first["account_id"] < 0
    assert all("spanmask.key_id" in dict(one.headers()) for one in messages)
    assert not any(secret in f"{first}{stage.output}" for secret in ("byron", "4471902", PASSWORD))


def test_the_stage_needs_no_settings_for_the_span_schema(kafka):
    raw, masked = kafka.topic("raw"), kafka.topic("masked")
    kafka.produce(raw, [written(SPAN, span())])
    options = ["--format", "avro", "--until-end", "--metrics-port", 0]
    result = spanmask("run", "--brokers", kafka.brokers, "--from", raw, "--to", masked, *options)
    assert result.returncode == 0, result.stderr
    (message,) = kafka.consume(masked)
    assert read(SPAN, message.value())["attributes"]["user.email"].endswith("@masked.invalid")

"""The same promises on a real Vault and on moto's AWS KMS."""

import base64
import json
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import NamedTuple

import boto3
import hvac
import pytest

from spanmask.errors import KeyUnavailableError
from spanmask.formats import DECODERS
from spanmask.masker import Engine
from spanmask.pseudonyms import keyring, kms, sources
from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.sources import KeySettings, open_keys
from tests.keys.harness import KEY, POLICY, spanmask
from tests.servers.processes import Process, fetch, free_port, listening
from tests.servers.programs import program

pytestmark = pytest.mark.real_server

NEW_YEAR, DAY = 1_735_689_600, 86_400
LEAST_POLICY = 'path "transit/hmac/spanmask" { capabilities = ["update"] }'


class Service(NamedTuple):
    settings: dict
    mac: Callable[[bytes], bytes]
    process: Process
    admin: object


@pytest.fixture(scope="module", autouse=True)
def only_dummy_credentials():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "VAULT_"))]:
            patch.delenv(name)
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("VAULT_TOKEN", "dummy")
        yield


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("vault"), f"127.0.0.1:{free_port()}"
    options = ["-dev", "-dev-no-store-token", "-dev-root-token-id=root", f"-dev-listen-address={address}"]
    with Process([program("vault"), "server", *options], folder / "log") as process:
        process.wait_until(
            lambda: "Root Token" in process.output and fetch(f"http://{address}/v1/sys/health")
        )
        admin = hvac.Client(f"http://{address}", "root")
        admin.sys.enable_secrets_engine("transit")
        admin.secrets.transit.create_key("spanmask")
        admin.sys.create_or_update_policy("spanmask", LEAST_POLICY)
        token = admin.auth.token.create(policies=["spanmask"])["auth"]["client_token"]
        (folder / "token").write_text(token + "\n")

        def mac(message):
            answer = admin.secrets.transit.generate_hmac("spanmask", base64.b64encode(message).decode(), 1)
            return base64.b64decode(answer["data"]["hmac"].removeprefix("vault:v1:"))

        settings = {"name": "spanmask", "address": f"http://{address}", "token_file": str(folder / "token")}
        yield Service({"vault": settings}, mac, process, admin)


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with Process(command, tmp_path_factory.mktemp("moto") / "log") as process:
        process.wait_until(lambda: listening(port))
        endpoint = f"http://127.0.0.1:{port}"
        admin = boto3.Session().client("kms", "eu-west-1", endpoint_url=endpoint)
        arn = admin.create_key(KeySpec="HMAC_256", KeyUsage="GENERATE_VERIFY_MAC")["KeyMetadata"]["Arn"]

        def mac(message):
            return admin.generate_mac(KeyId=arn, Message=message, MacAlgorithm="HMAC_SHA_256")["Mac"]

        yield Service({"aws": {"key_id": arn, "endpoint": endpoint}}, mac, process, admin)


@pytest.fixture(params=["vault", "aws"])
def service(request):
    return request.getfixturevalue(request.param)


def keys(settings, **more):
    return open_keys(KeySettings.model_validate(settings | more))


def span(seconds):
    return DECODERS["json"](b'{"start_time":%d,"account_id":4471902}' % seconds)


def test_vector(monkeypatch):
    monkeypatch.setattr(sources, "aws_mac", lambda _: KEY.mac)
    assert keys({"aws": {"key_id": "any"}}).describe() == ("NF6NPPBT", None)


def test_a_working_key_is_the_services_mac_of_its_period(service):
    assert keys(service.settings).describe()[0] == Key(service.mac(b"spanmask/key/0/0")).id
    daily = keys(service.settings, period="1d")
    ids = [daily.key_at(NEW_YEAR + day * DAY, None).id for day in (0, 1)]
    assert ids == [Key(service.mac(b"spanmask/key/86400/%d" % number)).id for number in (20089, 20090)]
    assert ids[0] != ids[1]


def test_an_outage_holds_up_only_spans_that_need_a_new_key(service, monkeypatch):
    monkeypatch.setattr(keyring, "RETRY_SECONDS", 0)
    monkeypatch.setattr(kms, "TIMEOUT_SECONDS", 2)
    engine = Engine(POLICY, keys(service.settings, period="1d"))
    engine.mask([before := span(NEW_YEAR)])
    service.process.popen.send_signal(signal.SIGSTOP)
    try:
        engine.mask([during := span(NEW_YEAR)])
        job = engine.begin([waiting := span(NEW_YEAR + DAY)])
        with pytest.raises(KeyUnavailableError, match="gave no key"):
            job.finish()
    finally:
        service.process.popen.send_signal(signal.SIGCONT)
    assert during.encode() == before.encode()
    assert waiting.encode() == span(NEW_YEAR + DAY).encode()
    job.finish()
    assert Key(service.mac(b"spanmask/key/86400/20090")).id.encode() in waiting.encode()


def test_the_stage_waits_out_a_sealed_vault(vault, kafka, config, tmp_path):
    raw, masked = kafka.topic("raw"), kafka.topic("masked")
    route = {"from": raw, "to": masked, "format": "json", "dead_letters": kafka.topic("dead")}
    sections = {
        "kafka": {"brokers": kafka.brokers},
        "group": raw,
        "metrics": {"port": free_port()},
        "workers": 0,
    }
    path = config(json.dumps(sections | {"routes": [route], "key": vault.settings | {"period": "1d"}}))
    with Process([sys.executable, "-m", "spanmask", "run", "-c", path], tmp_path / "log") as stage:
        kafka.produce(raw, [span(NEW_YEAR).encode()])
        kafka.consume(masked, count=1)
        vault.admin.sys.seal()
        try:
            kafka.produce(raw, [span(NEW_YEAR + 1).encode()])
            kafka.consume(masked, count=2)
            kafka.produce(raw, [span(NEW_YEAR + DAY).encode()])
            stage.wait_until(lambda: "Vault is sealed" in stage.output)
            assert len(kafka.consume(masked)) == 2
        finally:
            vault.admin.sys.submit_unseal_key(re.search(r"Unseal Key: (\S+)", vault.process.output)[1])
        stamps = [
            json.loads(message.value())["spanmask.key_id"] for message in kafka.consume(masked, count=3)
        ]
    assert stamps == [Key(vault.mac(b"spanmask/key/86400/%d" % n)).id for n in (20089, 20089, 20090)]


def test_erase_finds_the_period_that_a_stamp_names(service, config, tmp_path):
    engine = Engine(POLICY, keys(service.settings, period="365d"))
    engine.mask(spans := [span(NEW_YEAR), span(NEW_YEAR - 800 * DAY)])
    (tmp_path / "spans.jsonl").write_bytes(b"\n".join(span.encode() for span in spans))
    path = config(f"key: {service.settings | {'period': '365d'}}")
    assert "Found 2 spans" in spanmask("erase", "account=4471902", "--files", tmp_path, "-c", path).stderr


def test_rotating_in_vault_changes_nothing_until_the_version_is_named(vault):
    before = keys(vault.settings).describe()
    vault.admin.secrets.transit.rotate_key("spanmask")
    assert keys(vault.settings).describe() == before
    assert keys({"vault": vault.settings["vault"] | {"version": 2}}).describe() != before


def test_a_refused_token_is_named_as_the_cause_and_a_renewed_one_is_read(vault, tmp_path, monkeypatch):
    monkeypatch.setattr(keyring, "RETRY_SECONDS", 0)
    (token := tmp_path / "token").write_text("hvs.expired")
    source = keys({"vault": vault.settings["vault"] | {"token_file": token}})
    with pytest.raises(KeyUnavailableError, match="permission denied") as raised:
        source.describe()
    assert "hvs.expired" not in str(raised.value)
    token.write_text("root")
    assert source.describe() == keys(vault.settings).describe()


def test_an_unknown_aws_key_fails_the_command(aws, config):
    settings = aws.settings["aws"] | {"key_id": "alias/none", "region": "eu-west-1"}
    result = spanmask("token", "account=1", "-c", config(f"key: {{aws: {settings}}}"), status=1)
    assert "NotFound" in result.stderr
    assert not result.stdout


def test_a_missing_extra_is_named(config, monkeypatch):
    monkeypatch.setitem(sys.modules, "hvac", None)
    result = spanmask("token", "account=1", "-c", config("key: {vault: {name: a}}"), status=2)
    assert "spanmask[vault]" in result.stderr

"""TLS, SASL and ACLs, on a broker of its own."""

import subprocess

import pytest
from confluent_kafka.admin import AclBinding

from tests.servers.kafka import Kafka
from tests.stage.harness import Deployment, numbers, span, spanmask

pytestmark = pytest.mark.real_server

PASSWORD = "correct-horse"
SCRAM = {"mechanism": "SCRAM-SHA-512", "username": "stage", "password": PASSWORD}


def certify(folder, name, *options):
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *files]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for authority in ("ca", "stranger"):
        certify(folder, authority, "-addext", "keyUsage=critical,keyCertSign")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify(folder, "broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify(folder, "stage", *signed)
    (folder / "store.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    )
    return folder


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificates):
    login = "org.apache.kafka.common.security.{}LoginModule required {};".format
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "store.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login("scram.Scram", ""),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login("plain.Plain", f'user_stage="{PASSWORD}"'),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=stage,password={PASSWORD}]"]
    with Kafka(tmp_path_factory.mktemp("kafka"), properties, scram, ["SSL", "SASL_SSL"]) as broker:
        yield broker


def allow(kafka, *rights):
    bindings = [
        AclBinding(kind, name, "LITERAL", "User:stage", "*", to, "ALLOW") for to, kind, name in rights
    ]
    for created in kafka.admin.create_acls(bindings).values():
        created.result(60)


def guarded_route(deployment, kafka, **settings):
    route = deployment.route(**settings)
    kafka.create_topic(deployment.dead_letters)
    allow(
        kafka,
        ("READ", "TOPIC", deployment.raw),
        ("WRITE", "TOPIC", deployment.masked),
        ("WRITE", "TOPIC", deployment.dead_letters),
    )
    kafka.produce(deployment.raw, [span(0), b"poison"])
    return route


@pytest.mark.parametrize("method", ["SCRAM-SHA-512", "PLAIN", "mutual TLS"])
def test_the_documented_acls_are_enough(deployment, kafka, certificates, method):
    tls = {"ca_file": str(certificates / "ca.pem")}
    connection = {"brokers": kafka.address("SASL_SSL"), "tls": tls, "sasl": SCRAM | {"mechanism": method}}
    if method == "mutual TLS":
        tls |= {"cert_file": str(certificates / "stage.pem"), "key_file": str(certificates / "stage.key")}
        connection = {"brokers": kafka.address("SSL"), "tls": tls}
    deployment.configure(guarded_route(deployment, kafka), kafka=connection)
    allow(kafka, ("READ", "GROUP", deployment.group))
    assert PASSWORD not in deployment.run_to_end()
    assert numbers(kafka.consume(deployment.masked)) == [0]
    assert len(deployment.letters()) == 1


def test_poison_is_only_logged_if_the_default_dead_letter_topic_is_forbidden(deployment, kafka, certificates):
    tls = {"ca_file": str(certificates / "ca.pem")}
    connection = {"brokers": kafka.address("SASL_SSL"), "tls": tls, "sasl": SCRAM}
    route = guarded_route(deployment, kafka)
    allow(kafka, ("READ", "GROUP", deployment.group))
    kafka.produce(deployment.raw, [span(2)])
    deployment.configure(route | {"dead_letters": None}, kafka=connection)
    told = deployment.run_to_end()
    assert "only logged" in told
    assert '"offset":1' in told
    assert numbers(kafka.consume(deployment.masked)) == [0, 2]


def test_check_names_each_missing_right_and_writes_nothing(deployment, kafka, certificates):
    tls = {"ca_file": str(certificates / "ca.pem")}
    connection = {"brokers": kafka.address("SASL_SSL"), "tls": tls, "sasl": SCRAM}
    deployment.configure(deployment.route(), kafka=connection)
    kafka.create_topic(deployment.dead_letters)
    rights = {deployment.raw: "Read", deployment.masked: "Write", deployment.dead_letters: "Write"}
    allow(kafka, ("READ", "GROUP", deployment.group), *(("DESCRIBE", "TOPIC", topic) for topic in rights))
    before = spanmask("check", "-c", deployment.file)
    assert before.returncode == 1
    assert [line for line in before.stdout.splitlines() if line.startswith("FAILED")] == [
        f"FAILED  topic {topic}: grant this principal {right} on it" for topic, right in rights.items()
    ]

    allow(kafka, *((right.upper(), "TOPIC", topic) for topic, right in rights.items()))
    after = spanmask("check", "-c", deployment.file)
    assert after.returncode == 0
    assert f"warning topic {deployment.masked}: cannot tell if it is compacted" in after.stdout
    assert kafka.consume(deployment.masked) == []


def test_compaction_that_we_may_not_see_is_named_at_a_refusal(deployment, kafka, certificates):
    tls = {"ca_file": str(certificates / "ca.pem")}
    connection = {"brokers": kafka.address("SASL_SSL"), "tls": tls, "sasl": SCRAM}
    route = guarded_route(deployment, kafka, masked_config={"cleanup.policy": "compact"})
    deployment.configure(route, kafka=connection)
    allow(kafka, ("READ", "GROUP", deployment.group))
    assert "if the topic is compacted" in deployment.run_to_end(status=1)  # the record has no key
    assert deployment.committed() <= 0


def test_a_forbidden_group_ends_the_stage_rather_than_idle(deployment, kafka, certificates):
    tls = {"ca_file": str(certificates / "ca.pem")}
    connection = {"brokers": kafka.address("SASL_SSL"), "tls": tls, "sasl": SCRAM}
    deployment.configure(guarded_route(deployment, kafka), kafka=connection)
    stage = deployment.start()
    assert stage.popen.wait(60) == 1
    assert "GroupAuthorizationFailed" in stage.output
    assert "Read on the group" in spanmask("check", "-c", deployment.file).stdout


@pytest.mark.parametrize(
    ("host", "authority", "password", "advice"),
    [
        ("127.0.0.1", "stranger", PASSWORD, "check kafka.tls"),
        ("localhost", "ca", PASSWORD, "check kafka.tls"),
        ("127.0.0.1", "ca", "wrong", "password in kafka.sasl"),
    ],
)
def test_a_wrong_authority_name_or_password_is_refused(
    kafka, certificates, tmp_path, host, authority, password, advice
):
    connection = {
        "brokers": f"{host}:{kafka.ports['SASL_SSL']}",
        "tls": {"ca_file": str(certificates / f"{authority}.pem")},
        "sasl": SCRAM | {"password": password},
    }
    deployment = Deployment(kafka, tmp_path)
    deployment.configure({"from": "a", "to": "b"}, kafka=connection)
    assert advice in deployment.run_to_end(status=1)

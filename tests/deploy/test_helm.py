import json
import re
from importlib.metadata import version

import pytest
import yaml

from spanmask.stage.config import load_config
from tests.deploy.tools import DASHBOARD, ROOT, alert_rules, run

pytestmark = pytest.mark.real_server

CHART = ROOT / "deploy/helm/spanmask"
EVERYTHING = {part: {"enabled": True} for part in ("serviceMonitor", "prometheusRule", "dashboard", "keda")}
KMS = {"vault": {"address": "https://vault.example:8200", "name": "spanmask"}}


@pytest.fixture
def render(tmp_path):
    def objects(values, chart=CHART):
        (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
        text = run("helm", "template", "spanmask", chart, "-n", "obs", "-f", tmp_path / "values.yaml")
        return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}

    return objects


def pod(objects, name="spanmask"):
    return objects["Deployment", name]["spec"]["template"]["spec"]


def test_the_chart_lints_with_everything_on_and_with_defaults():
    everything = ",".join(f"{part}.enabled=true" for part in EVERYTHING)
    for options in [], ["--set", everything]:
        assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, *options)


def test_the_chart_runs_this_version(render):
    assert pod(render({}))["containers"][0]["image"] == f"spanmask:{version('spanmask')}"


@pytest.mark.parametrize("name", ["spanmask", "spanmask-tripwire"])
def test_pods_are_locked_down_and_probed_on_the_configured_port(render, tmp_path, name):
    objects = render({"files": {"policy.yaml": "extends: strict\n"}, "config": {"metrics": {"port": 1}}})
    for file, text in objects["ConfigMap", name]["data"].items():
        (tmp_path / file).write_text(text)
    config = load_config(tmp_path / "spanmask.yaml")
    (container,) = pod(objects, name)["containers"]

    assert (tmp_path / "policy.yaml").read_text() == "extends: strict\n"
    assert config.metrics.host == "0.0.0.0"
    port = config.metrics.port if name == "spanmask" else config.tripwire.metrics_port
    assert container["ports"] == [{"name": "metrics", "containerPort": port}]
    assert container.keys() >= {"startupProbe", "readinessProbe", "livenessProbe"}
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert pod(objects, name)["securityContext"]["runAsNonRoot"]


@pytest.mark.parametrize(
    "key", [None, {"period": "90d"}, {"keyring": [{"file": "/etc/spanmask-key/old"}, KMS]}]
)
def test_only_the_stage_mounts_the_secret(render, key):
    objects = render({"key": {"existingSecret": "our-key"}, "config": {"key": key}})
    assert [v["secret"]["secretName"] for v in pod(objects)["volumes"] if "secret" in v] == ["our-key"]
    assert "our-key" not in json.dumps(objects["Deployment", "spanmask-tripwire"])


def test_a_kms_replaces_the_secret_and_the_tripwire_learns_nothing_of_it(render, tmp_path):
    token = {"name": "VAULT_TOKEN", "valueFrom": {"secretKeyRef": {"name": "vault", "key": "token"}}}
    role = {"annotations": {"role": "vault-reader"}}
    objects = render({"config": {"key": KMS}, "key": {"env": [token]}, "serviceAccount": role})
    (tmp_path / "spanmask.yaml").write_text(objects["ConfigMap", "spanmask"]["data"]["spanmask.yaml"])

    assert load_config(tmp_path / "spanmask.yaml").key.vault
    assert pod(objects)["containers"][0]["env"] == [token]
    assert not any("secret" in volume for volume in pod(objects)["volumes"])
    tripwire = [each for (_, name), each in objects.items() if name == "spanmask-tripwire"]
    assert "vault" not in json.dumps(tripwire).lower()


def test_the_tripwire_can_have_a_kafka_user_of_its_own(render):
    stage, tripwire = ({"name": "KAFKA_USER", "value": user} for user in ("stage", "tripwire"))
    objects = render({"env": [stage], "tripwire": {"env": [tripwire]}})
    assert stage in pod(objects)["containers"][0]["env"]
    assert pod(objects, "spanmask-tripwire")["containers"][0]["env"] == [tripwire]


@pytest.mark.parametrize(("drain", "grace"), [("20s", 45), ("2m", 145), ("1.5 M", 115)])
def test_the_grace_period_follows_the_drain(render, drain, grace):
    assert pod(render({"config": {"limits": {"drain": drain}}}))["terminationGracePeriodSeconds"] == grace


def test_a_changed_file_restarts_the_pods(render):
    def checksum(policy):
        deployment = render({"files": {"policy.yaml": policy}})["Deployment", "spanmask"]
        return deployment["spec"]["template"]["metadata"]["annotations"]["checksum/config"]

    assert checksum("extends: strict") != checksum("extends: default")


def test_a_packaged_chart_carries_the_one_dashboard_and_the_one_set_of_rules(render, tmp_path):
    run("helm", "package", CHART, "--destination", tmp_path)
    objects = render(EVERYTHING, next(tmp_path.glob("*.tgz")))
    spec = objects["PrometheusRule", "spanmask"]["spec"]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(spec))
    narrowed = r'\g<0>{namespace="obs", job=~"spanmask(-tripwire)?"}'
    expected = [{**r, "expr": re.sub(r"spanmask_\w+", narrowed, r["expr"])} for r in alert_rules().values()]

    assert objects["ConfigMap", "spanmask-dashboard"]["data"]["spanmask.json"] == DASHBOARD.read_text()
    assert spec["groups"][0]["rules"] == expected
    assert "SUCCESS" in run("promtool", "check", "rules", tmp_path / "rules.yml")


def test_without_the_tripwire_nothing_waits_for_it(render):
    objects = render({**EVERYTHING, "tripwire": {"enabled": False}})
    assert not [name for _, name in objects if "tripwire" in name]
    assert "spanmask_tripwire" not in json.dumps(objects["PrometheusRule", "spanmask"])


@pytest.mark.parametrize("brokers", ["a:9092,b:9092", ["a:9092", "b:9092"]])
def test_keda_owns_the_replicas_and_reads_lag_as_the_stage_does(render, brokers):
    objects = render({"keda": {"enabled": True}, "config": {"kafka": {"brokers": brokers}, "group": "ours"}})
    assert "replicas" not in objects["Deployment", "spanmask"]["spec"]
    assert objects["ScaledObject", "spanmask"]["spec"]["triggers"][0]["metadata"] == {
        "bootstrapServers": "a:9092,b:9092",
        "consumerGroup": "ours",
        "lagThreshold": "1000",
        "offsetResetPolicy": "earliest",
        "excludePersistentLag": "true",
    }


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"key": {"existingSecret": ""}}, "name a Secret"),
        ({"config": {"key": "ab" * 32}}, "Put the key itself in a Secret"),
        ({"config": {"kafka": {"sasl": {"password": "hunter2"}}}}, "goes into a ConfigMap"),
        ({"config": {"kafka": {"tls": {"key_password": 1234}}}}, "goes into a ConfigMap"),
        ({"config": {"routes": [{"avro": {"registry": {"password": "$ecret"}}}]}}, "goes into a ConfigMap"),
        ({"config": {"limits": {"drain": 20}}}, "with its unit"),
        ({"keda": {"enabled": True, "minReplicas": 0}}, "1 or more"),
        ({"keda": {"enabled": True}, "config": {"kafka": {"tls": True}}}, "TriggerAuthentication"),
    ],
)
def test_values_that_cannot_work_are_refused(render, values, advice):
    with pytest.raises(AssertionError, match=advice):
        render(values)

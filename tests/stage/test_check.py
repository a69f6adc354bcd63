from confluent_kafka.admin import ConfigResource

from tests.servers.processes import free_port, wait_until
from tests.stage.harness import spanmask


def test_missing_topics_are_reported_then_created_with_short_retention(deployment, kafka):
    raw, masked, findings = (f"{deployment.group}.{name}" for name in ("raw", "masked", "findings"))
    route = {"from": raw, "to": masked, "policy": "default"}
    deployment.configure(route, raw_retention="2h", tripwire={"findings": findings})
    before = spanmask("check", "-c", deployment.file)
    assert before.returncode == 1
    assert f"FAILED  topic {raw}: missing" in before.stdout

    assert spanmask("check", "-c", deployment.file, "--create-topics", "--partitions", 3).returncode == 0
    wait_until(
        lambda: {raw, masked, findings, deployment.dead_letters} <= kafka.admin.list_topics().topics.keys()
    )
    assert len(kafka.admin.list_topics(masked).topics[masked].partitions) == 3
    (settings,) = kafka.admin.describe_configs([ConfigResource("topic", raw)]).values()
    assert settings.result(60)["retention.ms"].value == "7200000"
    after = spanmask("check", "-c", deployment.file)
    assert {line.split()[0] for line in after.stdout.splitlines()} == {"ok"}


def test_long_retention_and_a_compacted_destination_fail(deployment):
    deployment.configure(deployment.route(masked_config={"cleanup.policy": "compact"}))
    result = spanmask("check", "-c", deployment.file)
    assert result.returncode == 1
    assert "keeps raw data for 7d, and raw_retention is 24h: set retention.ms=86400000" in result.stdout
    assert "cleanup.policy=delete" in result.stdout


def test_every_failure_is_reported_in_one_run(deployment):
    (deployment.folder / "model.yaml").write_text("recogniser: {pipeline: no_such_model}\n")
    route = {"from": "a", "to": "b", "policy": "model.yaml"}
    deployment.configure(route, kafka={"brokers": f"127.0.0.1:{free_port()}"})
    result = spanmask("check", "-c", deployment.file, key=None)
    key, model, broker = result.stdout.splitlines()
    assert result.returncode == 2
    assert "SPANMASK_KEY" in key
    assert "no_such_model" in model
    assert "check kafka.brokers" in broker

import re
from pathlib import Path

import pytest

from spanmask.stage.config import load_config
from tests.deploy.tools import ROOT, compose_services

pytestmark = pytest.mark.real_server


@pytest.fixture(scope="module")
def services():
    return compose_services()


def test_ports_are_published_on_loopback_only_and_kafka_not_at_all(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    assert "ports" not in services["kafka"]


def test_every_image_is_pinned_to_a_release(services):
    for service in services.values():
        if build := service.get("build"):
            dockerfile = Path(build["context"], build["dockerfile"]).read_text()
            images = re.findall(r"^FROM (\S+)", dockerfile, re.MULTILINE)
        else:
            images = [service["image"]]
        assert images
        assert [image for image in images if not re.search(r":v?\d+\.\d+\.\d+", image)] == []


def test_every_server_has_a_health_check(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == {
        "setup",
        "traffic",
    }


def test_mounted_files_exist(services):
    mounts = [volume for service in services.values() for volume in service.get("volumes", [])]
    assert [m["source"] for m in mounts if m["type"] == "bind" and not Path(m["source"]).exists()] == []


def test_only_the_stage_and_its_setup_can_read_the_key(services):
    readers = {name for name, s in services.items() for v in s.get("volumes", []) if v["source"] == "key"}
    assert readers == {"setup", "spanmask"}


def test_the_stage_is_given_time_to_drain(services):
    drain = load_config(ROOT / "deploy/spanmask.yaml").limits.drain
    assert int(services["spanmask"]["stop_grace_period"].removesuffix("s")) > drain

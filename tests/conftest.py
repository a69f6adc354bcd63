import os

import pytest

from tests.servers.kafka import Kafka
from tests.servers.programs import MissingProgramError, program


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """One real broker for the whole run. A test that stops or reconfigures a broker starts its own."""
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every test that would be skipped")


def pytest_configure():
    # The developer's own key must not reach the commands under test.
    for name in [name for name in os.environ if name.startswith("SPANMASK_KEY")]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "kafka" in item.fixturenames:
            item.add_marker(pytest.mark.real_server)
    # The Collector takes minutes to build, and CI builds it while the other tests run.
    items.sort(key=lambda item: "otelcol" in item.fixturenames)


@pytest.fixture(scope="session")
def otelcol():
    """The path of the OpenTelemetry Collector."""
    return program("otelcol")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingProgramError):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, f"Skipped: {call.excinfo.value}")
    return forbid_skip(report, item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return forbid_skip((yield), collector.config)


def forbid_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("no_skips"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips: {report.longrepr[2]}"
    return report

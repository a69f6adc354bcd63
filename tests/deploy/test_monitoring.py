import re

import pytest
import yaml

from deploy.grafana import dashboard
from spanmask.stage.metrics import StageMetrics, TripwireMetrics
from tests.deploy.tools import ALERTS, DASHBOARD, ROOT, alert_rules, dashboard_queries, panels, run

ALERT_TESTS = ALERTS.with_name("alerts.test.yml")


def test_the_committed_dashboard_is_what_its_source_builds():
    assert DASHBOARD.read_text() == dashboard.render(), "run `make dashboard`"


def test_every_panel_has_a_unit_a_description_and_the_chosen_data_source():
    for panel in panels():
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["description"], panel["title"]
        assert {part["datasource"]["uid"] for part in [panel, *panel["targets"]]} == {"${datasource}"}


def test_queries_name_only_metrics_in_the_catalogue():
    catalogue = {name for name, *_ in StageMetrics().entries + TripwireMetrics().entries}
    queries = " ".join([*dashboard_queries(), *(rule["expr"] for rule in alert_rules().values())])
    assert {name.removesuffix("_bucket") for name in re.findall(r"spanmask_\w+", queries)} <= catalogue


@pytest.mark.real_server
def test_the_alerts_pass_their_promtool_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", ALERT_TESTS)


def test_every_alert_is_tested_firing():
    cases = [
        case for test in yaml.safe_load(ALERT_TESTS.read_text())["tests"] for case in test["alert_rule_test"]
    ]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == set(alert_rules())


def test_every_alert_links_to_its_section_of_the_runbook():
    sections = re.findall(r"^## (Spanmask\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    links = {name: rule["annotations"]["runbook"] for name, rule in alert_rules().items()}
    assert links == {name: f"docs/runbook.md#{name.lower()}" for name in sections}

import json
import subprocess
from pathlib import Path

import yaml

from tests.servers.programs import program

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARD = ROOT / "deploy/grafana/spanmask.json"


def run(name, *arguments):
    """The standard output of a real program, which must succeed."""
    result = subprocess.run([program(name), *arguments], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_services():
    return json.loads(run("docker-compose", "config", "--format", "json"))["services"]


def alert_rules():
    return {
        rule["alert"]: rule
        for group in yaml.safe_load(ALERTS.read_text())["groups"]
        for rule in group["rules"]
    }


def panels():
    return [panel for panel in json.loads(DASHBOARD.read_text())["panels"] if panel["type"] != "row"]


def dashboard_queries():
    return [target["expr"] for panel in panels() for target in panel["targets"]]

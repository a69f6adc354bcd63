"""Installed outside the checkout, in a clean environment, spanmask works."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers.programs import MissingProgramError

pytestmark = pytest.mark.real_server  # the package index

ROOT = Path(__file__).parents[1]


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"PIP_NO_COMPILE": "0", **variables}  # pip reads this switch's 0 as "do not compile"
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` folder that the Dockerfile's build stage makes: it builds a wheel and installs that."""
    folder = tmp_path_factory.mktemp("image")
    source, environment = folder / "src", folder / "spanmask"
    source.mkdir()
    allowed = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    build_stage = (ROOT / "deploy/Dockerfile").read_text().split("\nFROM ")[1]
    for instruction, arguments in re.findall(r"^(COPY|RUN) (.+)", build_stage, re.MULTILINE):
        if instruction == "RUN":
            script = arguments.replace("/opt/spanmask", str(environment))
            run("sh", "-c", re.sub(r"^python ", f"'{sys.executable}' ", script), cwd=source)
            continue
        *names, target = arguments.split()
        for name in names:
            assert name in allowed
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
    shutil.rmtree(source)
    yield environment / "bin"
    shutil.rmtree(folder)  # half a gigabyte, which pytest would keep


def assert_demo_and_mask_work(spanmask, folder):
    shown = run(spanmask, "demo", cwd=folder, COLUMNS="200")
    assert "4471920" in shown
    assert len(set(re.findall(r"ACCT-[A-Z2-7]{12}", shown))) == 2

    (folder / "raw.jsonl").write_text(
        '{"prompt": "My neighbour Helena Brandvold asked about ACCT-4471902."}\n'
    )
    run(spanmask, "mask", "raw.jsonl", "-o", "masked.jsonl", cwd=folder, SPANMASK_KEY=bytes(range(32)).hex())
    masked = (folder / "masked.jsonl").read_text()
    assert re.search(r"My neighbour <person:\w+> asked about ACCT-S66LFYJX56NH\.", masked)


def test_a_wheel_works_as_the_dockerfile_installs_it(installed, tmp_path):
    assert_demo_and_mask_work(installed / "spanmask", tmp_path)


def test_an_install_from_a_git_url_works(installed, tmp_path):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        raise MissingProgramError("an install from a git URL needs git and a clone")
    # The dependencies stay, which saves a minute.
    run(installed / "pip", "uninstall", "--yes", "spanmask", cwd=tmp_path)
    run(installed / "pip", "install", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    assert_demo_and_mask_work(installed / "spanmask", tmp_path)

"""Real programs for the tests and benchmarks. Each is installed on first use, outside the repository."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("SPANMASK_CACHE") or Path.home() / ".cache" / "spanmask")
CONDA = "micromamba create -qy -p ./env -c conda-forge"
# With package lists of its own, and unpacked rather than installed: that needs no root and starts no service.
APT = "apt-get -qq -o Dir::State::lists=$PWD/lists -o Dir::Cache=$PWD/lists"


class Recipe(NamedTuple):
    needs: list[str]
    script: str
    result: str
    sources: Path | None = None


RECIPES = {
    "kafka": Recipe(
        ["java", "mvn"],
        "mvn -q -B org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
        "target/dependency",
        HERE / "broker",
    ),
    "prometheus": Recipe(
        ["apt-get"],
        f"mkdir -p lists/partial; {APT} update; {APT} download prometheus; dpkg-deb -x *.deb .; rm -r lists",
        "usr/bin/prometheus",
    ),
    "vault": Recipe(["micromamba"], f"{CONDA} vault=2.0.1", "env/bin/vault"),
    "helm": Recipe(["micromamba"], f"{CONDA} kubernetes-helm=4.2.0", "env/bin/helm"),
    "docker-compose": Recipe(["micromamba"], f"{CONDA} docker-compose=5.5.1", "env/bin/docker-compose"),
    "otelcol": Recipe(
        ["go"],
        "go build -mod=mod -gcflags=all=-dwarf=false -ldflags='-s -w' -o otelcol .",
        "otelcol",
        HERE / "collector",
    ),
    # The benchmarks' baseline, in a Python of its own. spaCy comes from PyPI there, as spanmask's does.
    "presidio": Recipe(
        ["micromamba"],
        f"{CONDA} python=3.11 pip; env/bin/python -m pip install -q presidio-analyzer 'spacy>=3.8,<3.9'; "
        "micromamba install -qy -p ./env -c conda-forge --no-deps spacy-model-en_core_web_lg=3.8.0",
        "env/bin/python",
    ),
}


class MissingProgramError(Exception):
    """A program that cannot be had on this machine. A test that raises this is skipped."""


def program(name):
    """The path of `promtool`, or of what a recipe installs. A changed recipe is installed anew."""
    if name == "promtool":
        if not (promtool := program("prometheus").with_name(name)).exists():
            raise MissingProgramError("this system's prometheus package holds no promtool")
        return promtool
    recipe = RECIPES[name]
    if missing := [tool for tool in recipe.needs if not shutil.which(tool)]:
        raise MissingProgramError(f"{name} needs {' and '.join(missing)} on PATH")
    files = sorted(recipe.sources.iterdir()) if recipe.sources else []
    digest = hashlib.sha256(b"".join([recipe.script.encode(), *(file.read_bytes() for file in files)]))
    folder = CACHE / f"{name}-{digest.hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits for an install that another process has begun
        if not (folder / "done").exists():
            install(name, folder, files)
    return folder / recipe.result


def install(name, folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    log = folder / "install.log"
    with log.open("w") as output:
        status = subprocess.call(
            ["sh", "-ec", RECIPES[name].script], cwd=folder, stdout=output, stderr=output
        )
    if status:
        raise MissingProgramError(f"{name} did not install; {log} ends: {log.read_text()[-500:]}")
    (folder / "done").touch()

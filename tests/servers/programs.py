"""Real programs for the tests. Each is installed once, into a cache outside the repository."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("SPANMASK_CACHE") or Path.home() / ".cache" / "spanmask")
CONDA_PACKAGES = {
    "docker-compose": "docker-compose=5.5.1",
    "helm": "kubernetes-helm=4.2.0",
    "vault": "vault=2.0.1",
}
MAVEN = ["mvn", "-q", "-B", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"]
APT = ["apt-get", "download", "prometheus"]
GO = ["go", "build", "-mod=mod", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", "otelcol", "."]


class MissingProgramError(Exception):
    """A program that is neither installed nor installable here. A test that raises this is skipped."""


def require(tool, wanted):
    if not shutil.which(tool):
        raise MissingProgramError(f"{wanted} needs `{tool}` on PATH")


def built(name, command, sources=None, *, install=True):
    """The folder in which `command` has run on a copy of `sources`. A change to either builds it anew."""
    files = sorted(sources.iterdir()) if sources else []
    recipe = b"".join([repr(command).encode(), *(file.read_bytes() for file in files)])
    folder = CACHE / f"{name}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits for an install that another process has begun
        if not (folder / "done").exists():
            if not install:
                raise MissingProgramError(f"{name} is not installed; `make servers` installs it")
            require(command[0], name)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for file in files:
                shutil.copy(file, folder)
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"could not install {name}:\n{result.stdout}{result.stderr}"[-4000:])
            (folder / "done").touch()
    return folder


def conda_environment(package, *options, install=True):
    command = ["micromamba", "create", "-qy", "-p", "./env", "-c", "conda-forge", *options, package]
    return built(package.partition("=")[0], command, install=install) / "env"


def kafka_classpath():
    require("java", "Apache Kafka")
    return f"{built('kafka', MAVEN, HERE / 'broker')}/target/dependency/*"


def program(name, *, install=False):
    """The path of `otelcol`, `prometheus`, `promtool` or a program in CONDA_PACKAGES."""
    if name in ("prometheus", "promtool"):
        # Unpacked, not installed: that needs no root and starts no service.
        folder = built("prometheus", APT, install=install)
        if not (folder / "usr").exists():
            subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder], check=True)
        return folder / "usr" / "bin" / name
    if name == "otelcol":
        return built(name, GO, HERE / "collector", install=install) / name
    return conda_environment(CONDA_PACKAGES[name], install=install) / "bin" / name

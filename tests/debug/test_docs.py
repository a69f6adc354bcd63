import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.debug.helpers import ACCOUNT, KEY, spanmask

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def as_regex(shown, tokens):
    """Ids may be any, and `…` is any lines. Tokens are captured, to be compared with the page's."""

    def token(match):
        tokens.append(match[0])
        return "([A-Z2-7]{12})"

    pattern = re.sub("[0-9a-f]{16,}", "[0-9a-f]+", re.escape(shown)).replace("…\\\n", ".*?")
    return re.sub("[A-Z2-7]{12}", token, pattern)


def test_the_walk_through_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = re.findall(
        r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks("debugging.md", "console")), re.MULTILINE
    )
    renamed = set()
    for command, shown in steps:
        program, *arguments = shlex.split(command)
        if program == "python":
            subprocess.run([sys.executable, ROOT / arguments[0], *arguments[1:]], check=True, timeout=120)
            continue
        result, tokens = spanmask(*arguments), []
        match = re.fullmatch(as_regex(shown, tokens), result.output, re.DOTALL)
        assert match, result.output
        assert result.exit_code == (arguments[0] == "diff" or "Failed." in shown)
        renamed.update(zip(tokens, match.groups(), strict=True))
    assert len(renamed) == len({actual for _, actual in renamed}) == 2

    raw = Path("good.jsonl").read_text() + Path("bad.jsonl").read_text()
    bundle = "".join(file.read_text() for file in Path("bundle").iterdir())
    for value in "4471902", "4471920", "8830215", "Marta", "Okonkwo", "okonkwo", "Harbour":
        assert (value in raw, value in bundle) == (True, False)


def test_the_sdk_examples_run_as_written():
    script = "\n".join(blocks("sdk.md", "python"))
    environment = os.environ | {"SPANMASK_KEY": KEY.hex()}
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count(ACCOUNT.encode()) == 4
    assert b"4471902" not in ran.stdout

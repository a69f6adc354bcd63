import re

import pytest

from tests.debug.helpers import ACCOUNT, KEY, span, spanmask, write_spans, write_story


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("show")
    spanmask("mask", write_story(folder / "raw.jsonl", True), "-o", folder / "out.jsonl", "--no-ner", key=KEY)
    return folder / "out.jsonl"


def test_each_placeholder_has_one_colour_of_its_own(masked, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    painted = set(re.findall(r"38;5;(\d+)m([^\x1b]+)", spanmask("show", masked).stdout))
    assert len({colour for colour, _ in painted}) == len({text for _, text in painted}) == len(painted) >= 5


def test_follow_marks_the_account_that_comes_from_nowhere(masked):
    turns = spanmask("show", masked, "--follow", "Account").stdout.split("Turn ")[1:]
    first, second, third = (re.findall(r"(\S+)  new ", turn) for turn in turns)
    assert (first, second, len(third)) == ([ACCOUNT], [], 1)
    assert third != [ACCOUNT]


def test_follow_finds_placeholders_in_urls_and_keys(tmp_path):
    spans = span(1, url="/a?to=%3Ctel%3AKGNM5Y4WNNCJ%3E"), span(2, args={"<tel:KGNM5Y4WNNCJ>": 1})
    output = spanmask("show", write_spans(tmp_path / "run", *spans), "--follow", "phone").stdout
    assert re.findall(r"^    <tel:KGNM5Y4WNNCJ>  (new)?", output, re.MULTILINE) == ["new", ""]


@pytest.mark.parametrize(
    "attributes",
    [
        {"ai.toolCall.args": '{"n": 1}', "ai.toolCall.result": "[2]"},
        {"openinference.span.kind": "TOOL", "input.value": '{"n":1}', "output.value": "[2]"},
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.input": "{'n': 1}",
            "traceloop.entity.output": "[2]",
        },
        {
            "gen_ai.tool.call.arguments": '{"input_str": "", "inputs": {"n": 1}}',
            "gen_ai.tool.call.result": '{"output": {"kwargs": {"content": "[2]"}}, "kwargs": {}}',
        },
    ],
)
def test_tools_are_shown_alike_in_every_dialect(tmp_path, attributes):
    file = write_spans(tmp_path / "run", span(1, name="[red]x", attributes=attributes, error="boom"))
    lines = spanmask("show", file).stdout.splitlines()[1:]
    assert lines == ["[red]x", '  args   {"n": 1}', "  result [2]", '  error  "boom"']


def test_says_why_there_is_nothing_to_follow(masked):
    assert "not masked" in spanmask("show", masked.with_name("raw.jsonl"), "--follow", "account").stdout
    assert spanmask("show", masked, "--follow", "acount").exit_code == 2

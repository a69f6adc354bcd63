import json
import random

import pytest

from tests.debug.helpers import KEY, differences, span, spanmask, write_spans, write_story


@pytest.fixture
def paths(tmp_path):
    def compare(good, bad, *options):
        files = write_spans(tmp_path / "good.jsonl", *good), write_spans(tmp_path / "bad.jsonl", *bad)
        return [(found["span"], found["path"]) for found in differences(*files, *options)]

    return compare


@pytest.mark.parametrize("format", ["otlp-json", "otlp-proto", "json"])
def test_first_difference_is_the_account_argument_of_turn_three(tmp_path, format):
    suffix = ".pb" if format == "otlp-proto" else ".jsonl"
    good, bad = (write_story(tmp_path / f"{bug}{suffix}", bug, format) for bug in (False, True))
    first = differences(good, bad)[0]
    assert first["turn"] == 3
    assert first["path"].endswith("[0].parts[0].arguments.account_id")
    assert (first["good"]["value"], first["bad"]["value"]) == ('"4471902"', '"4471920"')


def test_order_of_arrival_and_repeated_delivery_make_no_difference(paths):
    spans = [span(1, name="root"), *(span(n, 1, args={"n": n}) for n in range(2, 9)), span(9, trace="b")]
    assert paths(spans, random.Random(0).sample(spans * 2, 18)) == []


def test_inputs_come_before_children_and_outputs_after(paths):
    def run(word):
        return [span(2, 1, "child", output=word), span(1, None, "root", usage=word, output=word, prompt=word)]

    assert paths(run("a"), run("b")) == [
        ("root", "$.prompt"),
        ("child", "$.output"),
        ("root", "$.output"),
        ("root", "$.usage"),
    ]


def test_an_extra_span_does_not_shift_the_rest(paths):
    good = [span(1), span(2, 1, "search"), span(4, 1, "reply", output="x")]
    assert paths(good, [*good, span(3, 1, "retry")]) == [("retry", "")]


def test_looks_inside_json_inside_a_repr_whatever_its_spacing(paths):
    def run(number, **style):
        return [
            span(1, args=repr({"body": json.dumps({"ok": True, "name": "José", "n": [number]}, **style)}))
        ]

    assert paths(run(1), run(1, indent=1, ensure_ascii=False, sort_keys=True)) == []
    assert paths(run(1), run(2)) == [("step", "$.args.body.n[0]")]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("gen_ai.tool.call.id", "one", "two"),
        ("gen_ai.response.id", "one", "two"),
        ("metadata", {"threadId": 1, "duration_ms": 3}, {"threadId": 2, "duration_ms": 4}),
        ("output", {"id": "call_1", "created": 1800000001}, {"id": "call_2", "created": 1800000002}),
        ("output", "done at 2027-01-02T10:00:00Z", "done at 2027-01-03T11:00:01Z"),
        ("output", "lc_6196c0c7-0ef8-4b03-8dc1-7f75cba404ba", "lc_09431d17-1cc0-4836-bfe5-9199313ed9a7"),
        ("url.full", "http://127.0.0.1:4000/a", "http://127.0.0.1:5000/a"),
    ],
)
def test_ids_and_times_are_ignored_unless_asked_for(paths, field, good, bad):
    runs = [[span(1, attributes={field: value})] for value in (good, bad)]
    assert paths(*runs) == []
    assert paths(*runs, "--all")


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        (
            "args",
            {"id": "6196c0c7-0ef8-4b03-8dc1-7f75cba404ba"},
            {"id": "09431d17-1cc0-4836-bfe5-9199313ed9a7"},
        ),
        ("args", {"start_time": "2027-01-02T10:00:00"}, {"start_time": "2027-02-01T10:00:00"}),
        ("args", {"task_id": "req-1001"}, {"task_id": "req-1010"}),
        ("args", '{"n": 7}', '{"n": "7"}'),
        ("args", '{"dry_run": true}', '{"dry_run": false}'),
        ("output", {"response": {"id": 4471902}}, {"response": {"id": 4471920}}),
        ("output", {"updated": 3}, {"updated": 0}),
        ("output", json.dumps({"v": [1] * 20}), json.dumps({"v": [2] * 20})),
    ],
)
def test_what_only_looks_like_noise_is_reported(paths, field, good, bad):
    assert len(paths([span(1, **{field: good})], [span(1, **{field: bad})])) == 1


def test_a_failed_status_is_a_difference(paths):
    def run(code):
        return [{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "x", "status": {"code": code}}]}]}]}]

    assert paths(run(1), run(2)) == [("x", "$.status.code")]


def test_ignore_takes_globs_with_indexes(paths):
    runs = [[span(1, output=[word, word])] for word in "ab"]
    assert paths(*runs, "--ignore", "*output[0]") == [("step", "$.output[1]")]


def test_long_chains_and_circles_of_parents_are_compared(paths):
    def run(word):
        return [span(n, n - 1 or 3000, output=word * (n == 1500)) for n in range(1, 3001)]

    assert paths(run("a"), run("b")) == [("step", "$.output")]


def test_long_values_are_shown_where_they_part_and_cannot_steer_the_terminal(tmp_path):
    files = [
        write_spans(tmp_path / word, span(1, output="so " * 500 + word + "\x1b[2J\x9b")) for word in "ab"
    ]
    output = spanmask("diff", *files).stdout
    assert "so b\\u001b[2J\\u009b" in output
    assert len(output) < 400


def test_warns_when_keys_differ(tmp_path):
    raw = write_story(tmp_path / "raw.jsonl", False)
    spanmask("mask", raw, "-o", tmp_path / "masked.jsonl", "--no-ner", key=KEY)
    assert "same key" in spanmask("diff", raw, tmp_path / "masked.jsonl").stderr
    assert spanmask("diff", raw, raw).output == "No difference in 12 spans.\n"


def test_an_empty_run_is_wrong_use_and_not_a_match(tmp_path):
    empty = write_spans(tmp_path / "empty.jsonl")
    result = spanmask("diff", empty, empty)
    assert (result.exit_code, "holds no spans" in result.stderr) == (2, True)

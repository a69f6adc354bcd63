"""Layouts and histories only save time: with them or without, the result is the same."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanmask.detect import reader
from spanmask.detect.histories import Histories
from spanmask.detect.layouts import Layouts
from spanmask.policy.loading import load_policy
from tests.engine.masking import Masking, placeholder
from tests.engine.test_properties import seeded, trees

WORDS = ["jo@example.org", "Ada Okafor", "okafor", "get_user", "dob", "1990-03-04", "cookie", "s3cr3t-9x", ""]
WORDS += ["4471902", "paid", '"', "\\", '\\"', '":', "\n", "é😀", '}, {"role"', '{"email": "zq81"}', "-"]
KEYS = [
    "name",
    "email",
    "account_id",
    "value",
    "key",
    "sku",
    "address",
    "delta",
    "okafor",
    "a-1",
    'q"',
    "note",
]
KEYS += ["columns", "rows", "query", "params", "token", "bytes"]

scalars = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map("".join) | st.sampled_from(
    [0, -7, 4471902, -4471902, 1.5, 4471902.0, 1e22, 10**45]
)
shapes = trees(st.sampled_from([..., ..., ..., None, True]), st.sampled_from(KEYS))
styles = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}])


def filled(shape, data):
    if isinstance(shape, dict):
        return {key: filled(value, data) for key, value in shape.items()}
    if isinstance(shape, list):
        return [filled(value, data) for value in shape]
    return data.draw(scalars) if shape is ... else shape


@pytest.fixture(scope="module", params=["default", "strict", "tools"])
def agree(request, tmp_path_factory):
    source = request.param
    if source == "tools":
        source = tmp_path_factory.mktemp("policy") / "tools.yaml"
        source.write_text("tools: {get_user: {args: {note: person, sku: drop}}}")
    quick, plain = Masking(load_policy(source)), Masking(load_policy(source))

    def check(text):
        span = {"attributes": {"input.value": text}}
        with (
            patch.object(Layouts, "reading", lambda *_: None),
            patch.object(Histories, "reading", lambda *_: None),
        ):
            expected = plain.span(span)
        assert quick.span(span) == expected

    return check


@seeded
@given(shapes, styles, st.data())
def test_texts_of_one_shape_are_masked_as_if_each_came_alone(agree, shape, style, data):
    for _ in range(4):
        agree(json.dumps(filled({"note": shape}, data), **style))


@seeded
@given(st.lists(shapes, min_size=2, max_size=4), styles, st.data())
def test_a_growing_history_is_masked_as_if_each_came_alone(agree, messages, style, data):
    history = []
    for shape in messages:
        history.append({"role": "user", "content": filled(shape, data)})
        text = json.dumps(history, **style)
        agree(text[: data.draw(st.integers(1, len(text)))] + "]")
        agree(text)


def test_an_array_that_was_cut_is_no_start_for_a_longer_one(mask):
    mask('[{"role": "a", "address": [{"role": "b"}]')
    masked = mask('[{"role": "a", "address": [{"role": "b"}, {"role": "c", "one": "Elm Row"}]}]')
    assert placeholder("address", "Elm Row") in masked


def test_a_known_shape_and_a_longer_history_are_not_opened_again(mask):
    def history(turns):
        return json.dumps([{"role": "user", "email": f"u{n}", "text": "so " * 400} for n in range(turns)])

    mask(history(1))
    mask(history(2))
    with patch.object(reader, "open_literal", side_effect=AssertionError):
        for turns in range(3, 30):
            assert placeholder("email", f"u{turns - 1}") in mask(history(turns))


@pytest.mark.parametrize("text", ['{"a": --%d}', '{"a": -"%d"}', '{"a": "x".%d}', '{"a": 1e%d}', "{%d: 1}"])
def test_what_only_looks_like_json_without_its_values_gets_no_layout(agree, text):
    for number in range(4471902, 4471906):
        agree(text % number)


def test_a_layout_does_not_decide_what_depends_on_a_numbers_type(agree):
    for value in (1, 2, 3, 1.5):
        agree(json.dumps({"logprob": -1, "bytes": value}))

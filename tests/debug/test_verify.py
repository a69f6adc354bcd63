import json
from types import SimpleNamespace

import pytest

from spanmask.audit.canaries import CANARIES, places_in, survivors
from spanmask.audit.samples import read_documents
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS
from tests.debug.helpers import KEY, span, spanmask, write_spans, write_story


@pytest.fixture
def verify(tmp_path):
    def run(*runs, policy=None, options=("--no-ner",)):
        files = [write_spans(tmp_path / f"{n}.jsonl", span(1, **fields)) for n, fields in enumerate(runs)]
        (tmp_path / "policy.yaml").write_text(json.dumps(policy or {"extends": "default"}))
        result = spanmask("verify", *files, "-p", tmp_path / "policy.yaml", *options)
        return result.exit_code, result.stdout

    return run


def test_the_default_policy_passes_on_the_demo():
    result = spanmask("verify")
    assert (result.exit_code, "0 hidden, 0 invented" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    "policy",
    [
        {"fields": {"$.args.seat": "drop"}},
        {"kinds": {"seat": {"canonical": "digits"}}, "fields": {"$.args.seat": "seat"}},
    ],
)
def test_a_policy_that_hides_a_difference_fails(verify, policy):
    runs = {"args": {"seat": "AB-4471902"}}, {"args": {"seat": "CD-4471902"}}
    assert verify(*runs)[0] == 0
    status, report = verify(*runs, policy=policy)
    assert (status, "1 hidden" in report, "step: $.args.seat" in report) == (1, True, True)
    assert "4471902" not in report


def test_a_policy_that_invents_a_difference_fails(verify):
    runs = [{"args": {"depot": depot}, "output": "left Vantorp today"} for depot in ("Vantorp", "Kessby")]
    assert verify(*runs)[0] == 0
    status, report = verify(*runs, policy={"fields": {"$.args.depot": "person"}})
    assert (status, "1 invented" in report, "step: $.output" in report) == (1, True, True)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"account_id": "ACCT-4471902"}, {"account_id": 4471902}),
        ({"account_id": "004471902"}, {"account_id": "447 1902"}),
        ("ring +44 (0)20 7946 0958 now", "ring 020 7946 0958 now"),
        ({"Jo@example.com": 1}, {"jo@example.com": 1}),
        ({"dob": "1958-07-30"}, {"dob": "30 July 1958"}),
    ],
)
def test_two_spellings_are_listed_apart_and_pass(verify, good, bad):
    status, report = verify({"args": good}, {"args": bad})
    assert (status, "0 kept, 0 hidden, 0 invented, 1 only in spelling" in report) == (0, True)


def test_one_number_in_two_countries_is_no_matter_of_spelling(verify):
    status, report = verify({"args": {"phone": "+44 20 7946 0958"}}, {"args": {"phone": "+1 207 946 0958"}})
    assert (status, "1 hidden" in report) == (1, True)


def test_differences_under_masked_keys_are_followed(verify):
    status, report = verify(*({"args": {"a@example.com": 1, "b@example.com": n, "c": 3}} for n in (1, 2)))
    assert (status, "1 kept, 0 hidden, 0 invented" in report) == (0, True)


@pytest.mark.parametrize(
    ("policy", "leak"),
    [
        ({"never": {"card": ["note"]}}, "$.args.body.note: card"),
        ({"leave": ["wrenfeather@canary.example"]}, "$.name: email"),
        ({"names": {"keep": ["full name"]}}, "$.name: person"),
        ({"fields": {"$.prompt": "keep"}}, "$.prompt: person"),
        ({"recogniser": {"enabled": False}}, "$.prompt: person"),
    ],
)
def test_a_policy_that_lets_a_canary_through_fails(verify, policy, leak):
    sample = {"prompt": "Could you tell me where it is?", "args": repr({"body": json.dumps({"note": "x"})})}
    assert verify(sample, options=())[0] == 0
    status, report = verify(sample, policy=policy, options=())
    assert (status, leak in report) == (1, True)


def test_own_canaries_need_a_pattern_to_pass(verify):
    options = "--no-ner", "--canary", "badge=ZK~88~Q"
    assert verify({}, policy={"kinds": {"badge": {"pattern": r"ZK~\d+~Q"}}}, options=options)[0] == 0
    status, report = verify({}, policy={"kinds": {"badge": {"pattern": r"ZK-\d+"}}}, options=options)
    assert (status, "$.name: badge" in report, "ZK~" in report) == (1, True, False)
    assert "Not tried: badge" in verify({}, policy={"kinds": {"badge": {"pattern": r"ZK-\d+"}}})[1]


@pytest.mark.parametrize("format", ["otlp-json", "otlp-proto", "json"])
def test_with_no_masking_every_kind_survives_at_every_place(tmp_path, format):
    nested = span(1, args=repr({"a": [json.dumps({"b": 1, "c": None})], "d": "Order(e=2, f='g')"}))
    sample = read_documents([write_story(tmp_path / "story", True, format)], format)
    places = places_in(sample + read_documents([write_spans(tmp_path / "nested", nested)], None))
    assert {"$.args.a.b", "$.args.a.c", "$.args.a (as a key)", "$.args.d.e"} <= {p.name for p in places}
    kinds = [canary.kind for canary in CANARIES]
    assert set(kinds) == BUILT_IN_KINDS.keys() - {"text", "key"}
    missed = {
        place.name
        for place, left in survivors(places, [], SimpleNamespace(mask=lambda _: None), False)
        if left != kinds
    }
    assert all(name.endswith(("version", "time")) for name in missed)


def test_masked_input_is_refused(tmp_path):
    spanmask("mask", write_story(tmp_path / "raw", True), "-o", tmp_path / "masked", "--no-ner", key=KEY)
    assert spanmask("verify", tmp_path / "masked").exit_code == 2

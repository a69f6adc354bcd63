import json
import re
from pathlib import Path

import pytest

from spanmask.errors import ConfigError
from spanmask.policy.loading import load_policy
from tests.engine.masking import Masking, placeholder

SECRET = placeholder("secret", "2")
JO = placeholder("person", "Jo")


@pytest.mark.parametrize(
    "selector",
    ["app.out.people.who", "app.out.people[*].who", "app.out.people.*.who", "**.who", "APP.*.peo*.who|x"],
)
def test_a_selector_reaches_into_nested_json(mask_with, selector):
    mask = mask_with(f'fields: {{"{selector}": person}}')
    masked = mask.attributes({"app.out": json.dumps({"people": [{"who": "Jo", "plan": "gold"}]})})
    assert json.loads(masked["app.out"]) == {"people": [{"who": JO, "plan": "gold"}]}


def test_a_rule_covers_all_inside_and_the_deeper_rule_wins(mask_with):
    mask = mask_with("fields: {home: address, home.country: keep}")
    masked = mask.attributes({"home": {"a": ["x"], "country": "Peru"}})
    assert masked == {"home": {"a": [placeholder("address", "x")], "country": "Peru"}}


def test_a_rule_overrules_a_name_but_not_a_pattern(mask_with):
    masked = mask_with("fields: {city: keep}").attributes({"city": "Lima, a@b.org"})
    assert masked == {"city": f"Lima, {placeholder('email', 'a@b.org')}"}


@pytest.mark.parametrize(
    "span",
    [
        lambda tool, result: {"tool": tool, "output": result},
        lambda tool, result: {
            "attributes": {"gen_ai.tool.name": tool, "gen_ai.tool.call.result": json.dumps(result)}
        },
        lambda tool, result: {
            "name": f"execute_tool {tool}",
            "attributes": {"output.value": json.dumps(result)},
        },
        lambda tool, result: {"prompt": json.dumps([{"name": tool, "response": result}])},
    ],
)
def test_a_tool_rule_holds_for_that_tool_only(mask_with, span):
    mask = mask_with("tools: {lookup: {returns: {who: person}}}")
    assert mask.span(span("lookup", {"who": "Jo"})) == span("lookup", {"who": JO})
    assert mask.span(span("other", {"who": "Jo"})) == span("other", {"who": "Jo"})


def test_a_tool_rule_holds_in_a_flattened_history(mask_with):
    call = {"m.0.function.name": "lookup", "m.0.function.arguments": '{"q": "Jo"}'}
    masked = mask_with("tools: {lookup: {args: {q: person}}}").attributes(call)
    assert json.loads(masked["m.0.function.arguments"]) == {"q": JO}


def test_no_built_in_rule_or_name_reaches_inside_a_users_rule(mask_with):
    mask = mask_with("fields: {input.value: drop, gen_ai.*: drop, warehouse: keep}")
    span = {"input.value": '{"messages": ["a"]}', "gen_ai.input.messages": "a", "warehouse.city": "Lima"}
    assert mask.attributes(span) == {"warehouse.city": "Lima"}


def test_own_kinds(mask_with):
    mask = mask_with(r"kinds: {ticket: {pattern: 'TKT-\d+', prefix: TKT, format: 'TKT-{token}', width: 8}}"
                     "\nfields: {ref: ticket}")  # fmt: skip
    masked = mask.attributes({"note": "é see TKT-0042", "ref": 42})
    assert re.fullmatch("TKT-[A-Z2-7]{8}", masked["ref"])
    assert masked["note"] == f"é see {masked['ref']}"


def test_values_to_leave_alone(mask_with):
    mask = mask_with("leave: [Help@Shop.example, shop.example]")
    assert (
        mask("help@shop.example, jo@shop.example")
        == f"help@shop.example, {placeholder('email', 'jo@shop.example')}"
    )


SPAN = {
    "seq": 3,
    "name": "lookup",
    "tool": "lookup",
    "args": {"account_id": 4471902, "note": "x"},
    "output": '{"a": 1, "first_name": "Jo", "b": [["cookie", 2]], "c": {"d": null}, "e": "x"}',
    "extra": {"id": "x"},
    "patient_code": "x",
}


def test_strict_keeps_only_what_is_named():
    assert Masking(load_policy("strict")).span(SPAN) == {
        "seq": 3,
        "name": "lookup",
        "tool": "lookup",
        "args": {"account_id": "ACCT-S66LFYJX56NH"},
        "output": f'{{"first_name": "{JO}", "b": [["{SECRET}"]], "c": {{}}}}',
    }


def test_strict_keeps_its_own_output():
    mask = Masking(load_policy("strict"))
    (once,) = mask.records({"args": {"name": "Jo", "phone": "+44 20 7946 0958", "customer": "Jo Okafor"}})
    assert len(once["args"]) == 3
    assert mask.records(once) == [once]


def test_unlisted_fields_can_be_tokenised(mask_with):
    masked = mask_with("unlisted: Tokenize").span(SPAN)
    assert masked["args"] == {"account_id": "ACCT-S66LFYJX56NH", "note": placeholder("text", "x")}
    assert masked["name"] == "lookup"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nfeilds: {}", r":2: feilds: unknown key; did you mean 'fields'"),
        ("fields:\n  a: keep\n  b: acount", r":3: fields.b: 'acount' .* did you mean 'account'"),
        ("fields:\n  a: keep\n  a: drop", r":3: a: given twice"),
        ("fields:\n  a..b: keep", r":2: .*empty step"),
        ("tools:\n  t:\n    return: {}", r":3: tools.t.return: unknown key; did you mean 'returns'"),
        ("kinds:\n  k:\n    pattern: '(?<=a)b'", r":3: kinds.k.pattern: not an RE2 pattern"),
        ("kinds:\n  k: {pattern: 'a*'}", "matches empty text"),
        ("kinds:\n  k: {format: 'K-'}", r"needs \{token\}"),
        ("kinds:\n  email: {canonical: exact}", "is fixed"),
        ("unlisted: allow", r":1: unlisted: .*'scan', 'tokenise' or 'drop'"),
        ("# nothing\n", "is empty"),
        ("fields: [\n", "not valid YAML"),
        (b"leave: [\xe9]", "not UTF-8"),
    ],
)
def test_a_mistake_gets_the_file_the_line_and_the_cause(policy_file, text, message):
    with pytest.raises(ConfigError, match=f"policy.yaml.*{message}"):
        load_policy(policy_file(text))


def test_the_digest_follows_meaning_not_layout(policy_file):
    clean = load_policy(policy_file("fields: {a: person}")).digest
    assert load_policy(policy_file("\ufeff# mine\r\n\r\nfields:\r\n  a: Person\r\n")).digest == clean
    assert load_policy(policy_file("fields: {a: keep}")).digest != clean


def test_the_example_in_the_docs_works(mask_with):
    page = (Path(__file__).parents[2] / "docs" / "policy.md").read_text("utf-8")
    mask = mask_with(page.split("```yaml")[1].split("```")[0])
    masked = mask.attributes({"app.requester": "Jo", "debug.dump": "x", "a": "MBR-123456 help@shop.example"})
    assert masked.keys() == {"app.requester", "a"}
    assert masked["app.requester"] == JO
    assert re.fullmatch("MBR-[A-Z2-7]{12} help@shop.example", masked["a"])


def test_a_kind_s_own_width_holds_however_the_value_was_found(mask_with):
    mask = mask_with("kinds: {person: {width: 16}}")
    from_email = mask("ada.okafor@example.org is Ada Okafor").split(" is ")[1]
    assert from_email == json.loads(mask('{"full_name": "Ada Okafor"}'))["full_name"]
    assert len(from_email) == len("<person:>") + 16

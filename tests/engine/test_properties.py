import json
from urllib.parse import quote, unquote

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.masking import Masking, placeholder

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
mask = Masking()


def trees(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=12,
    )


def shape(tree):
    if isinstance(tree, dict):
        return "object", [shape(value) for value in tree.values()]
    return [shape(value) for value in tree] if isinstance(tree, list) else None


personal = st.sampled_from(
    ["jo@example.org", "JO@example.org", "+44 20 7946 0958", "ACCT-4471902", '"', "\\", "%41"]
)
mixed_text = st.lists(personal | st.text(max_size=6), max_size=4).map(" ".join)
mixed = trees(
    st.none() | st.integers() | st.floats(allow_nan=False) | mixed_text,
    st.sampled_from(["account_id", "name", "email", "address", "password"]) | mixed_text,
)
harmless_text = st.lists(
    st.sampled_from(["the", "naïve", "😀", '"', "\\", "\n", "{", "[1]", "a=b", "5%"])
).map(" ".join)
harmless = trees(st.none() | st.booleans() | st.integers(-9999, 9999) | harmless_text, harmless_text)
WRAPPERS = [
    lambda text: json.dumps({"a": text}),
    lambda text: json.dumps([text], ensure_ascii=False, indent=1),
    lambda text: repr({"a": [text]}),
    lambda text: f"Result(value={text!r})",
    lambda text: f"It said {json.dumps({'a': text})} and stopped",
    lambda text: "https://x.test/?q=" + quote(text, safe=""),
]
SPELLINGS = [
    ("email", "józef@example.org", ["józef@example.org", "Mail JÓZEF@Example.org now"]),
    ("account", "4471902", ["ACCT-4471902", '{"account_id": 4471902}', "account 447 1902"]),
    ("phone", "020 7946 0958", ["+44 20 7946 0958", "call 020 7946 0958", "{'tel': '00442079460958'}"]),
    ("person", "Zoë Núñez", ["{'full_name': 'ZOË NÚÑEZ'}", json.dumps({"fullName": "Zoë Núñez"})]),
]


@seeded
@given(mixed, st.booleans(), st.sampled_from([None, 2]))
def test_embedded_json_still_parses_with_the_same_shape(tree, ensure_ascii, indent):
    masked = mask(json.dumps([tree], ensure_ascii=ensure_ascii, indent=indent))
    assert shape(json.loads(masked)) == shape([tree])
    assert "example.org" not in masked


@seeded
@given(harmless, st.sampled_from([json.dumps, repr, lambda tree: tree]))
def test_a_record_with_nothing_personal_is_unchanged_but_for_its_stamp(tree, write):
    span = {"attributes": {"a": write(tree)}}
    assert mask.span(span) == span


@seeded
@given(st.sampled_from(SPELLINGS), st.lists(st.sampled_from(WRAPPERS), max_size=5), st.data())
def test_a_planted_value_has_one_placeholder_at_any_nesting(planted, wrappers, data):
    kind, value, spellings = planted
    text = data.draw(st.sampled_from(spellings))
    for wrap in wrappers:
        text = wrap(text)
    masked = mask(text)
    for _ in wrappers:
        masked = unquote(masked)
    assert placeholder(kind, value) in masked
    assert not any(piece in masked.lower() for piece in ("zef", "1902", "0958", "ez"))

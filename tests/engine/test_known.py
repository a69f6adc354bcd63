import pytest

from spanmask.detect.memory import IDLE_SECONDS, Memory
from tests.engine.masking import Masking, ScriptedRecogniser, marked, placeholder

TRACE, OTHER_TRACE = "a" * 32, "b" * 32
ACCOUNT = "ACCT-S66LFYJX56NH"


@pytest.mark.parametrize(
    ("field", "value", "template"),
    [
        ("account_id", "ACCT-4471902", "«account:4471902», «account:447 1902», not 44719021 or 0.4471902"),
        ("phone", "+34 646 850 813", "id «phone:646850813»"),
        ("dob", "2020-05-16", "on «dob:16 May 2020» or «dob:5/16/2020»"),
        ("full_name", "José Muñoz", "«person:JOSÉ MUÑOZ», «person:josé» and Mr «person:Munoz»'s"),
        (
            "full_name",
            "Tola Klemczak",
            "«person:Klemczak_Tola⇒Tola Klemczak».pdf «person:KLEMCZAK, TOLA⇒Tola Klemczak»",
        ),
        ("full_name", "Tola Klemczak", "«person:Tola Klemczak», «person:Tola Klemczak»"),
        ("full_name", "葛颖", "我是«person:葛颖»的朋友"),
        ("full_name", "श्यामा रंगन", "नाम «person:श्यामा» है"),
        ("email", "marta.okonkwo@example.org", "this is «person:Marta Okonkwo»"),
        (
            "full_name",
            "Mark Price",
            "Thanks, «person:Mark». Mr «person:Price» called. I spoke to «person:mark».",
        ),
        (
            "full_name",
            "Mark Price",
            "Mark the parcel as lost, mark it. The unit price, Price List.\nPrice: 5",
        ),
        ("full_name", "Mark Price", "«person:Price_Mark⇒Mark Price».pdf"),
        ("full_name", "Ngozi Okafor", "/u/«person:ngoziokafor⇒Ngozi Okafor»"),
        ("full_name", "Ngozi Okafor", "as «person:okafor»84 or «person:ngoziokafor⇒Ngozi Okafor»2024"),
        ("full_name", "Mark Price", "price2 and mark10"),
        ("full_name", "Jörg Müller", "«person:Mueller», «person:joerg.mueller⇒Jörg Müller».pdf"),
        ("first_name", "Claude", "«person:Claude» asked claude-sonnet-4-5"),
        ("order_id", "20250102", "«order:20250102» at 2025-01-02T10:00:00Z"),
        ("city", "Mobile", "Mobile app crashed in «address:Mobile»"),
        ("postcode", "57237", "in «address:57237» but not 1.57237 or ab-57237-cd"),
        ("password", "lantern-walrus7", "tried «secret:lantern-walrus7» again"),
    ],
)
def test_a_known_value_is_masked_in_other_spellings(mask, field, value, template):
    raw, expected = marked(template)
    assert mask.attributes({"note": raw, field: value})["note"] == expected


def test_first_and_last_name_fields_make_a_full_name(mask):
    masked = mask.attributes({"first_name": "Tola", "last_name": "Klemczak", "note": "for Tola Klemczak"})
    assert masked["note"] == f"for {placeholder('person', 'Tola Klemczak')}"


def test_a_value_reaches_later_records_of_its_conversation_only(mask):
    assert mask("see 4471902", trace_id=TRACE) == "see 4471902"
    mask.attributes({"account_id": 4471902}, trace_id=TRACE)
    assert mask("see 4471902", trace_id=TRACE) == f"see {ACCOUNT}"
    assert mask("see 4471902", trace_id=OTHER_TRACE) == "see 4471902"


def test_a_value_reaches_earlier_records_in_hand(mask):
    first, _ = mask.records(
        {"trace_id": TRACE, "prompt": "see 4471902"}, {"trace_id": TRACE, "account": 4471902}
    )
    assert first["prompt"] == f"see {ACCOUNT}"


def test_a_value_reaches_all_of_its_record(mask):
    (spans,) = mask.records(
        [{"trace_id": TRACE, "prompt": "4471902"}, {"trace_id": OTHER_TRACE, "account": 4471902}]
    )
    assert spans[0]["prompt"] == ACCOUNT


@pytest.mark.parametrize("key", ["session.id", "gen_ai.conversation.id", "app.threadId"])
def test_a_session_joins_traces(mask, key):
    mask.attributes({"account_id": 4471902}, trace_id=TRACE)
    mask.attributes({key: "s1"}, trace_id=OTHER_TRACE)
    mask.attributes({key: "s1"}, trace_id=TRACE)
    assert mask("4471902", trace_id=OTHER_TRACE) == ACCOUNT


def test_tenants_share_no_values(mask):
    mask.attributes({"account_id": 4471902, "session.id": "s1", "tenant.id": "a"})
    assert mask.attributes({"n": "4471902", "session.id": "s1", "tenant.id": "b"})["n"] == "4471902"


@pytest.mark.parametrize(("score", "spreads"), [(0.99, True), (0.5, False)])
def test_only_a_confident_recogniser_teaches(score, spreads):
    mask = Masking(recogniser=ScriptedRecogniser("Tola Klemczak", score=score))
    assert ("klemczak" not in mask("Tola Klemczak said klemczak")) == spreads


def test_memory_expires():
    now = [0.0]
    mask = Masking(memory=Memory(clock=lambda: now[0]))
    mask.attributes({"account_id": 4471902}, trace_id=TRACE)
    now[0] += IDLE_SECONDS + 1
    assert mask("4471902", trace_id=TRACE) == "4471902"
    assert mask.tally.evictions == 0


def test_memory_is_bounded_and_counts_what_it_loses():
    mask = Masking(memory=Memory(max_entries=50))
    mask.records(*({"trace_id": f"{n:032x}", "account_id": 4471902 + n} for n in range(100)))
    assert mask.tally.evictions == 90
    assert mask("4471902", trace_id=f"{0:032x}") == "4471902"
    assert mask("4472001", trace_id=f"{99:032x}") == placeholder("account", "4472001")


@pytest.mark.parametrize(
    ("text", "score", "is_masked"),
    [("Hi. Grace period", 0.1, False), ("Hi. Grace rang", 0.5, True), ("ask Grace", 0.1, True)],
)
def test_an_everyday_word_needs_more_than_a_faint_score(text, score, is_masked):
    assert ("Grace" not in Masking(recogniser=ScriptedRecogniser("Grace", score=score))(text)) == is_masked


def test_two_conversations_with_values_swapped_each_get_their_own_placeholders(mask):
    for number in range(40):
        x, y = str(4471902 + number), str(8812345 + number)
        for trace, (account, order) in enumerate([(x, y), (y, x)], 2 * number + 1):
            span = {"trace_id": f"{trace:032x}", "account_id": account, "order_id": order}
            masked = mask.span(span | {"prompt": f"look at {x} and {y}"})["prompt"]
            assert placeholder("account", account) in masked


def test_a_known_value_is_found_in_common_text_as_in_new_text(mask):
    text = "go to old mill house 4471902 ACCT-4471902"
    for trace in range(1, 7):
        mask.span({"trace_id": f"{trace:032x}", "surname": f"Ng{'o' * trace}", "prompt": text})
    masked = mask.span({"trace_id": "f" * 32, "address": "house 4471902 ACCT-4471902", "prompt": text})
    assert "house" not in masked["prompt"]

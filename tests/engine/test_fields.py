import json

import pytest

from tests.engine.masking import Masking, ScriptedRecogniser, marked, placeholder

OBJECTS = [
    '{"dateOfBirth": "«dob:2021-01-02»", "DOB": "«dob:1 May 2020»", "created": "1999-01-02"}',
    '{"ship_to": {"line1": "«address:The Old Mill»", "zip": "«address:31042298»", "country": "Peru"}}',
    '{"name": "«person:Jo»", "email": "«email:a@b.org»", "items": [{"name": "Harper Jacket", "sku": "x"}]}',
    '{"name": {"first": "«person:Jo»", "last": "«person:Ng»"}, "tool": {"name": "lookup"}}',
    '{"user": {"id": "«user_id:u1»", "name": "«person:Jo Okafor»", "role": "admin"}}',
    '{"user_id": "«email:a@b.org»", "account_id": "«order:ORD-1234»", "address": "«ip:203.0.113.9»"}',
    '{"customer": "returning", "order": "asc", "account": "savings", "token": "Hello", "card": "visa"}',
    '{"phones": ["«phone:555 0122»"], "email": true, "phone": null, "mobile": "yes", "password": ""}',
    '{"tags": [{"key": "birth_date", "value": "«dob:2020-01-02»"}, {"key": "plan", "value": "gold"}]}',
    '{"properties": {"city": {"type": "string", "title": "City", "description": "Where they live"}}}',
    '{"x-api-key": "«secret:lantern walrus»", "max_tokens": 768, "Authorization": "Bearer «secret:abc»"}',
    '{"version": "6.2.14.3", "tracking_number": "4111111111111111", "server": {"address": "db.internal"}}',
    '{"first_name": "«person:<b>Jo</b>\\n2⇒<b>Jo</b>\n2»"}',
    '{"tel": "«phone:555 0122 (work)»", "city": "«address:bath»"}',
    '{"name": "send_mail", "email": "«email:jo.okafor»"}',
    '{"headers": [["Cookie", "«secret:sid=abc1»"]], "required": ["street", "city"]}',
    '{"phone_home": "«phone:5550122»", "AccountNbr": "«account:4471902»", "order_id": {"$eq": "«order:7»"}}',
    '{"order_id": "not found", "address": "This field is required.", "next_page_token": "aB3dE5gH7jK9mN1p"}',
    '{"session_id": "chat:«email:a@b.org»"}',
    '{"«email:A@b.org»": 1, "«email:a@b.org»~2": 2}',
]


@pytest.mark.parametrize("template", OBJECTS)
@pytest.mark.parametrize("embedded", [False, True])
def test_names_mean_the_same_in_a_span_and_in_its_text(mask, template, embedded):
    raw, expected = marked(template)
    raw = raw.replace("~2", "")
    if embedded:
        assert mask(raw) == expected
    else:
        assert mask.attributes({"args": json.loads(raw)}) == {"args": json.loads(expected)}


def test_a_dotted_key_is_a_path(mask):
    masked = mask.attributes({"a.0.name": "Jo", "a.0.email": "a@b.org", "a.1.name": "search", "user.id": 7})
    assert masked["a.0.name"] == placeholder("person", "Jo")
    assert masked["a.1.name"] == "search"
    assert masked["user.id"] == placeholder("user_id", "7")


def test_numbers_become_strings(mask):
    masked = mask.attributes(
        {"account_id": 4471902, "n": 4111111111111111, "acct_no": 4471902.0, "tokens": 90412}
    )
    assert masked == {
        "account_id": "ACCT-S66LFYJX56NH",
        "n": placeholder("card", "4111111111111111"),
        "acct_no": "ACCT-S66LFYJX56NH",
        "tokens": 90412,
    }


def test_the_name_of_a_span_is_no_person(mask):
    assert mask.span({"name": "Lookup", "email": "a@b.org"})["name"] == "Lookup"


def test_only_new_free_text_goes_to_the_recogniser():
    recogniser = ScriptedRecogniser()
    mask = Masking(recogniser=recogniser)
    history = [{"role": "user", "content": "Hello there"}, {"id": "call_9x7Yb2k4", "content": "And again"}]
    for turns in (1, 2, 2):
        mask.attributes(
            {"gen_ai.input.messages": json.dumps(history[:turns]), "gen_ai.request.model": "Opus Max"}
        )
    mask.attributes({"other": "Hello there", "first_name": "Jo Ann"})
    assert recogniser.seen == ["Hello there", "And again"]


def test_text_that_the_recogniser_cannot_examine_is_replaced_whole():
    mask = Masking(recogniser=ScriptedRecogniser())
    assert mask('["some poison here", "fine words"]') == json.dumps(
        [placeholder("text", "some poison here"), "fine words"]
    )
    assert mask.tally.replaced_whole == {"recogniser_failed": 1}

"""These vectors are in users' trace stores. None of them may ever change."""

import base64
import hmac

import pytest

from tests.engine.masking import KEY, SECRET, placeholder

VECTORS = [
    ("account", "4471902", "ACCT-{}", ["ACCT-4471902", "4471902", "447 1902", "acct_004471902"]),
    ("account", "AB12", "ACCT-{}", ["ACCT-ab-12", "AB 12"]),
    ("order", "4471902", "ORD-{}", ["ORD-4471902", "#4471902", "ord 447-1902"]),
    ("order", "ORDER7", "ORD-{}", ["ORDER-7"]),
    ("email", "jo@example.org", "u_{}@masked.invalid", [" Jo@Example.ORG "]),
    (
        "phone",
        "2079460958",
        "<tel:{}>",
        ["+44 20 7946 0958", "020 7946 0958", "0044 (0)20 7946 0958 ext. 12"],
    ),
    ("phone", "4155550122", "<tel:{}>", ["+1 (415) 555-0122", "1-415-555-0122x7", "٤١٥٥٥٥٠١٢٢"]),
    ("phone", "646850813", "<tel:{}>", ["+34646850813", "(+34) 646 850 813", "646 850 813"]),
    ("address", "hauptstrasse 12", "<addr:{}>", ["Hauptstraße  12", "HAUPTSTRASSE\n１２"]),
    ("person", "josé núñez", "<person:{}>", ["José Núñez", "JOSE\u0301  NÚÑEZ"]),
    ("user_id", "usr_ab1", "<user_id:{}>", ["USR_ab1 "]),
    (
        "dob",
        "1958-05-16",
        "<dob:{}>",
        ["16 May 1958", "May 16th, 1958", "16/05/1958", "05/16/1958", "19580516"],
    ),
    (
        "dob",
        "1958-05-16",
        "<dob:{}>",
        ["1958, 5, 16", "1958-05-16T00:00:00Z", "16. Mai 1958", "1958年5月16日"],
    ),
    ("dob", "5-2-1974", "<dob:{}>", ["05/02/1974", "5.2.1974"]),
    ("card", "4111111111111111", "<card:{}>", ["4111 1111 1111 1111", "4111-1111-1111-1111"]),
    ("iban", "DE89370400440532013000", "<iban:{}>", ["de89 3704 0044 0532 0130 00"]),
    ("national_id", "123456789", "<national_id:{}>", ["123-45-6789"]),
    ("ip", "2001:db8::1", "<ip:{}>", ["2001:0DB8:0:0:0:0:0:1"]),
    ("ip", "203.0.113.9", "<ip:{}>", ["203.0.113.9", "::ffff:203.0.113.9"]),
    ("secret", "aB3x", "<secret:{}>", ["aB3x", "Bearer aB3x"]),
    ("os_user", "jdoe", "<os_user:{}>", ["JDoe"]),
    ("media", "iVBORw0", "<media:{}>", ["data:image/png;base64,iVBORw0=", "iVBO\nRw0="]),
    ("text", " As It Is", "<text:{}>", [" As It Is"]),
    ("key", "Key 1", "<key:{}>", ["Key 1"]),
]


@pytest.mark.parametrize(("kind", "canonical", "template", "spellings"), VECTORS)
def test_every_spelling_gives_the_token_of_the_canonical_form(kind, canonical, template, spellings):
    token = base64.b32encode(hmac.digest(SECRET, f"{kind}:{canonical}".encode(), "sha256")).decode()[:12]
    assert {placeholder(kind, spelling) for spelling in spellings} == {template.format(token)}


def test_the_published_vectors():
    assert placeholder("account", "447 1902") == "ACCT-S66LFYJX56NH"
    assert placeholder("order", "ORD-4471902") == "ORD-ULR7HTN5HPI4"
    assert placeholder("phone", "+44 20 7946 0958") == "<tel:KGNM5Y4WNNCJ>"
    assert base64.b32encode(hmac.digest(SECRET, b"key-id", "sha256")).decode()[:8] == KEY.id


def test_masked_output_passes_through_unchanged(mask):
    span = {
        "attributes": {"user.id": "a@b.org", "dob": "1980-01-02", "url": "https://x.test/?name=1&tel=5550122"}
    }
    (once,) = mask.records(span)
    assert mask.records(once) == [once]


@pytest.mark.parametrize("stamp", [{}, {"spanmask.key_id": "AAAAAAAA"}])
def test_a_lookalike_placeholder_is_not_trusted_without_our_stamp(mask, stamp):
    masked = mask.attributes({"note": "<person:JOHNSMITHSON> and <tel:KGNM5Y4WNNCJ>", **stamp})["note"]
    assert "JOHNSMITHSON" not in masked
    assert "KGNM5Y4WNNCJ" not in masked


def test_the_rest_of_a_stamped_span_is_still_examined(mask):
    masked = mask.attributes({"note": "ACCT-S66LFYJX56NH a@b.org", "spanmask.key_id": KEY.id})
    assert masked["note"] == f"ACCT-S66LFYJX56NH {placeholder('email', 'a@b.org')}"


def test_a_stamp_that_looks_like_an_order_is_no_finding(mask):
    mask.attributes({"spanmask.key_id": "ORD2345A"})
    assert not mask.tally.findings

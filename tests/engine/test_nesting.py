import base64
import json
from urllib.parse import quote

import pytest

from spanmask.formats.limits import MAX_DEPTH, MAX_TEXT_CHARACTERS
from tests.engine.masking import marked, placeholder

EMAIL = placeholder("email", "jo@example.org")
NESTED = [
    '{ "first_name" :"«person:Jos\\u00e9⇒José»" ,\n\t"note":"caf\\u00e9 \\/ \\ud83d\\ude00"}',
    '{"r": "{\\"first_name\\": \\"«person:Jos\\\\u00e9⇒José»\\", \\"n\\": 1.50}"}',
    '{"text": "\\ud83d\\ude00 Regards,\\n«email:jo@example.org»\\"x"}',
    "{'last_name': \"«person:O'Neil»\", 'city': '«address:Ja\\xe9n⇒Jaén»', 'ok': True}",
    "[Customer(first_name='«person:Jo»', plan=Plan(tier=2)), <Row 0x7f>]",
    "{\n  first_name: '«person:Jo»',\n  dob: «dob:1969-03-11T00:00:00.000Z»\n}",
    'failed: {"user_id": "«user_id:u1»"} so write to «email:jo@example.org»',
    '{\\"first_name\\": \\"«person:Jo»\\"}',
    "[INFO] it's «email:jo@example.org», [see note], {x} (a, b)",
    '{"a": 1, "last_name": "«person:Okaf»',
    '{"a": "pay to «iban:DE89 3704 0044 05»',
    '{"a": "write to «text:jo.okafor@exa»',
    '{"a": "it was signed by «text:Okaf»',
    '{"a": "it was sig',
    r"\d matched C:\temp\n«card:4111111111111111»",
    '{"a": "the key «text:sk-abcDEF123»... [truncated]',
    "got [('authorization', '«secret:abc123value»')] phones=['«phone:4155552671»']",
    '{"a": "x" oops, password: «secret:hunter2»',
]


@pytest.mark.parametrize("template", NESTED)
def test_only_the_value_changes(mask, template):
    raw, expected = marked(template)
    assert mask(raw) == expected


def test_a_number_is_quoted_at_every_depth(mask):
    masked = mask(json.dumps({"arguments": json.dumps({"account_id": 4471902})}))
    assert json.loads(json.loads(masked)["arguments"]) == {"account_id": "ACCT-S66LFYJX56NH"}


def test_a_python_date_keeps_its_constructor(mask):
    assert (
        mask("C(dob=datetime.date(1958, 7, 30))")
        == f'C(dob=datetime.date("{placeholder("dob", "1958-07-30")}"))'
    )


@pytest.mark.parametrize(
    ("template", "written", "kind", "value"),
    [
        ("https://x.test/?a=1&last_name={}&b=2", "Mu%C3%B1oz+Gil", "person", "Muñoz Gil"),
        ("see (https://x.test/u/{}/a).", "jo%40example.org", "email", "jo@example.org"),
        ("https://x.test/?who={}", "jo+x@example.org", "email", "jo+x@example.org"),
        ("tel={}&n=1", "%2B44%2020%207946%200958", "phone", "020 7946 0958"),
        ("redis://:{}@db.internal:6379/0", "p@ss/w#rd", "secret", "p@ss/w#rd"),
    ],
)
def test_in_a_url_the_placeholder_is_escaped(mask, template, written, kind, value):
    assert mask(template.format(written)) == template.format(quote(placeholder(kind, value), safe=""))


def test_escapes_of_escapes(mask):
    def link(email):
        return "https://x.test/?next=" + quote("https://y.test/?to=" + quote(email, safe=""), safe="")

    assert mask(link("jo@example.org")) == link(EMAIL)


def test_base64_that_holds_text(mask):
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    assert mask(f"after {encoded('jo@example.org')}") == f"after {EMAIL}"
    assert mask(encoded('{"dob": "2020-01-02"}')) == placeholder("text", '{"dob": "2020-01-02"}')
    assert mask(encoded("page two of the list")) == encoded("page two of the list")


def test_one_image_is_one_placeholder_in_every_form(mask):
    image = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
    text = base64.b64encode(image).decode()
    forms = [text, f"data:image/png;base64,{text}", json.dumps({"type": "Buffer", "data": list(image)})]
    assert all(placeholder("media", text) in mask(form) for form in forms)


def test_an_embedding_is_left_alone(mask):
    vector = json.dumps([0.4111111111111111, -1e-05] * 50)
    assert mask(vector) == vector


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[" * (MAX_DEPTH + 1) + '"a"' + "]" * (MAX_DEPTH + 1), "too_deep"),
        ('[{"a":' * 50_000, "too_deep"),
        ("a " * MAX_TEXT_CHARACTERS, "too_long"),
    ],
    ids=["arrays", "objects", "length"],
)
def test_text_past_a_limit_is_replaced_whole(mask, text, reason):
    assert mask(text) == placeholder("text", text)
    assert mask.tally.replaced_whole == {reason: 1}


def test_text_just_inside_the_depth_limit_is_examined(mask):
    template = '{"a":' * 90 + '"%s"' + "}" * 90
    assert mask(template % "jo@example.org") == template % EMAIL


def chunk_events(pieces, wrap=str, name="gen_ai.content.chunk"):
    return [{"name": name, "attributes": {"role": "assistant", "text": wrap(piece)}} for piece in pieces]


RAW_CHUNKS = ["Mail j", "o@exam", "ple.org", " now"]
MASKED_CHUNKS = [f"Mail {EMAIL}", "", "", " now"]
WRAPPINGS = [
    str,
    json.dumps,
    lambda piece: json.dumps({"choices": [{"delta": {"content": piece}}]}),
    lambda piece: f"data: {json.dumps({'text': piece})}",
    lambda piece: f"MessageChunk(content={piece!r})",
]
STREAMS = [
    lambda pieces: {"events": [{"name": f"item.{n}", "attributes": {"v": p}} for n, p in enumerate(pieces)]},
    lambda pieces: {"events": [e for p in pieces for e in (*chunk_events([p], name="gen_ai.choice"), {})]},
    lambda pieces: {"chunks": pieces},
    lambda pieces: {f"llm.chunks.{n}.content": piece for n, piece in enumerate(pieces)},
    lambda pieces: {"body": "".join(f"data: {json.dumps({'delta': piece})}\n\n" for piece in pieces)},
]


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_a_value_cut_by_streaming_does_not_survive(mask, wrap):
    assert mask.span({"events": chunk_events(RAW_CHUNKS, wrap)}) == {
        "events": chunk_events(MASKED_CHUNKS, wrap)
    }


@pytest.mark.parametrize("span", STREAMS)
def test_however_the_chunks_are_listed(mask, span):
    assert mask.span(span(RAW_CHUNKS)) == span(MASKED_CHUNKS)


def test_chunks_in_log_records(mask):
    logs = [{"spanId": "a" * 16, "body": {"stringValue": piece}} for piece in RAW_CHUNKS]
    (masked,) = mask.records({"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]})
    logs = masked["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    assert [log["body"]["stringValue"] for log in logs] == MASKED_CHUNKS


def test_separate_events_keep_their_own_values(mask):
    masked = mask.span({"events": chunk_events(["sending", "jo@example.org", "done"], name="mail")})
    assert masked["events"] == chunk_events(["sending", EMAIL, "done"], name="mail")

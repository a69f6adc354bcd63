import random
import re
import unicodedata

import numpy as np
import pytest

from spanmask.detect.pool import open_recogniser
from spanmask.detect.recogniser import network, pipeline
from spanmask.detect.recogniser.tokens import tokenise
from spanmask.detect.recogniser.windows import WINDOW, find_in_windows
from spanmask.policy.recogniser import RecogniserSettings

# People are in [square brackets] and parts of addresses in «guillemets».
MARKED = [
    "[Jane Doe]",
    "Mrs [Jürgen Weißmüller], «Hauptstraße 12», «10115» «Berlin»",
    "I spoke with Dr. [Mary-Jane O'Neill]'s assistant yesterday.",
    "Passengers: [Anna Berg], [Peter Holm] and [Wanjiru Kamau]",
    "[Anna Berg]\n[Peter Holm]\n",
    "hey its [tom baker], my sister [anna] lives in «leeds»",
    "REFUND FOR [MARIA GONZALEZ] WAS DECLINED",
    "payee '[OKAFOR, CHINEDU]' is not on the mandate",
    "wrote /srv/letters/[Lindqvist_Astrid].pdf",
    "SELECT * FROM guests WHERE name = '[Priya Raman]' LIMIT 5",
    "Please ask [王伟] or [محمد الأحمد] or [राहुल शर्मा] to call back.",
    "Добрый день, это [Ольга Смирнова].",
    "Ship it to «48 Alder Road, Apt 3B», «Portland», «OR» «97205» please.",
    "Meine Adresse ist «Lindenallee 7a», «50667» «Köln».",
    "Thanks, [Mark]. I will mark it as paid.",
    "Booked by <person:S66LFYJX56NH> on ACCT-S66LFYJX56NH for [Sven Olsen]",
    "Espresso Machine",
    "basic_economy",
    "gpt-4o",
    "The Sydney Crossbody Bag and the Oliver Desk Lamp are in your cart.",
    "I bought a Herman Miller chair.",
    "The job deploys Claude to Kubernetes.",
    "Grace period is 30 days. Bill me later. Will it ship in May?",
    "My flight from Paris to Denver is late.",
    "Die Lieferung kam gestern beschädigt an, bitte schicken Sie Ersatz für den Stuhl.",
    "",
    " \n\t",
    "\ud800 \x00 🙂",
]
MARKS = {"person": "[]", "address": "«»"}
TEXTS = [re.sub(r"[][«»]", "", marked) for marked in MARKED]


def mark(text, entities):
    for start, end, kind, _ in reversed(entities):
        text = text[:start] + text[start:end].join(MARKS[kind]) + text[end:]
    return text


@pytest.fixture(scope="module")
def nlp():
    return pipeline.load()


@pytest.mark.parametrize(("text", "marked"), list(zip(TEXTS, MARKED, strict=True)), ids=ascii)
def test_edges_and_kinds(recogniser, text, marked):
    [entities] = recogniser.submit([text]).result()
    assert mark(text, entities) == marked


@pytest.mark.xfail(strict=True, reason="A known miss: the default threshold masks on a faint doubt.")
def test_a_tool_with_a_surname_is_left_alone(recogniser):
    assert recogniser.submit(["The Jenkins job deploys Claude to Kubernetes."]).result() == [[]]


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("'", "’"),
        lambda text: "\ufeff" + text,
    ],
    ids=["decomposed", "crlf", "no-break spaces", "curly quotes", "bom"],
)
def test_text_reads_the_same_however_it_was_saved(recogniser, retype):
    texts = [retype(text) for text in TEXTS]
    assert list(map(mark, texts, recogniser.submit(texts).result())) == [retype(text) for text in MARKED]


def test_results_do_not_depend_on_the_batch(recogniser):
    alone = {text: recogniser.submit([text]).result()[0] for text in TEXTS}
    texts = random.Random(0).choices(TEXTS, k=2000)
    assert recogniser.submit(texts).result() == [alone[text] for text in texts]


def test_a_name_across_every_window_edge_of_a_very_long_text_is_found_whole(recogniser):
    name, text, expected = "Maria Okafor", "", []
    for window in range(1, 101):
        start = window * WINDOW - window % (len(name) + 1)
        filler = "The parcel left the depot. " * ((start - len(text)) // 27 - 1)
        text = (text + filler + "Please call").ljust(start) + name + " today. "
        expected.append((start, start + len(name), "person"))
    [entities] = recogniser.submit([text]).result()
    assert [entity[:3] for entity in entities] == expected


def test_what_two_windows_see_differently_is_all_kept():
    def find(texts):
        return [(0, (WINDOW - 5, WINDOW + 3, "person", 1.0)), (1, (498, 509, "person", 1.0))]

    assert find_in_windows(find, ["x" * (WINDOW + 600)]) == [[(WINDOW - 5, WINDOW + 9, "person", 1.0)]]


def test_a_lower_threshold_finds_more():
    texts = [
        f"{word} is late" for word in ("Austin", "Paris", "Jordan", "Mercedes", "Chase", "Summer", "Ivy")
    ]
    eager, wary = (
        open_recogniser(RecogniserSettings(threshold=threshold), 0).submit(texts).result()
        for threshold in (0.02, 0.98)
    )
    assert sum(map(len, eager)) > sum(map(len, wary))


def test_it_is_a_spacy_pipeline(nlp):
    doc = nlp("Saved Ada_Okafor.pdf for Dr. Ingrid Larsen's son at 12 Mill Lane.")
    assert [(entity.text, entity.label_) for entity in doc.ents] == [
        ("Ada_Okafor", "person"),
        ("Ingrid Larsen", "person"),
        ("12 Mill Lane", "address"),
    ]


def test_the_gradient_is_the_slope_of_the_output(nlp, monkeypatch):
    monkeypatch.setattr(network, "DROPOUT", 0)
    finder = nlp.get_pipe(pipeline.COMPONENT)
    tokens = tokenise(TEXTS, finder.alphabet)
    lexical = finder.lexicon.describe(tokens.features)
    batch = network.Batch(tokens, lexical, personal=np.ones(len(tokens.text), bool))
    reading, backprop = finder.network.begin_update(batch)
    gradient = backprop(network.Reading(np.ones_like(reading.odds), reading.read, np.sign(reading.scores)))
    gradient[:, 40:] = 0  # the facts also switch features on and off
    step = gradient / np.linalg.norm(gradient) / 50

    def total(lexical):
        moved = finder.network.predict(batch._replace(lexical=lexical))
        return moved.odds.sum(dtype=float) + (moved.scores * np.sign(reading.scores)).sum(dtype=float)

    slope = (total(lexical + step) - total(lexical - step)) / 2
    assert slope == pytest.approx((gradient * step).sum(), rel=0.02)

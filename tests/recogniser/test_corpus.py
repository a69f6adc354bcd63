import json

import click
import pytest

from training.corpus import read_rows, split_of, to_example
from training.labels import Label


def row(text, **values):
    spans = [
        {"start": text.index(value), "end": text.index(value) + len(value), "kind": kind}
        for kind, value in values.items()
    ]
    return {"text": text, "spans": spans}


def test_titles_and_possessives_are_trimmed_from_labelled_names():
    example = to_example(row("See Dr. Ada Okafor's notes", person="Dr. Ada Okafor's"), set())
    assert example == [("See Dr. ", Label.PLAIN), ("Ada Okafor", Label.PERSON), ("'s notes", Label.PLAIN)]


def test_a_place_may_be_masked_only_where_it_may_be_a_home():
    def label(text):
        return to_example(row(text, location="Leeds"), set())[1][1]

    assert label("Trains to Leeds") == Label.PLACE
    assert label("We live in Leeds") == Label.MAYBE_HOME


def test_teachers_are_trusted_most_where_they_agree():
    spans = {"lg": [[0, 10, "PERSON"]], "bert": [[0, 3, "PER"], [4, 10, "PER"], [15, 18, "PER"]]}
    example = to_example({"text": "Ada Okafor met Bob and kayla", **spans}, {"kayla"})
    assert [piece for piece in example if piece[1] != Label.PLAIN] == [
        ("Ada Okafor", Label.PERSON),
        ("Bob", Label.LIKELY_PERSON),
        ("kayla", Label.UNKNOWN),
    ]


def test_rows_from_one_template_fall_on_one_side_of_the_split():
    names = [f"Ada{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    assert len({split_of(row(f"Call {name} now", person=name)) for name in names}) == 1
    assert len({split_of(row(f"Call {name} now")) for name in names}) == 3


def test_unlabelled_rows_and_blank_lines_are_passed_over(tmp_path):
    rows = [{"text": "unlabelled", "spans": None}, row("Nobody here")]
    path = tmp_path / "rows.jsonl"
    path.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))).encode())
    assert read_rows(path) == rows[1:]


@pytest.mark.parametrize(
    "line", ["{oops", "[]", '{"text": "Ada", "spans": [{"start": 0, "end": 9, "kind": "person"}]}']
)
def test_a_bad_row_is_named_by_its_line(tmp_path, line):
    path = tmp_path / "rows.jsonl"
    path.write_text(f"\n{line}\n")
    with pytest.raises(click.ClickException, match="line 2"):
        read_rows(path)

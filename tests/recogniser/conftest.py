import pytest

from spanmask.detect.pool import open_recogniser
from spanmask.policy.recogniser import RecogniserSettings

# A pipeline that finds the word Ada, and fails in one way or another on certain words.
FAULTY_PIPELINE = """
import os, time, spacy
from pathlib import Path

@spacy.Language.component("faults")
def faults(doc):
    marker = Path(__file__).with_name("crashed")
    if "CRASH" in doc.text or ("FLAKY" in doc.text and not marker.exists()):
        marker.touch()
        os._exit(1)
    if "RAISE" in doc.text:
        print(doc.text)
        raise ValueError(doc.text)
    if "HANG" in doc.text:
        time.sleep(600)
    return doc

def load(**overrides):
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Ada"}])
    nlp.add_pipe("faults")
    return nlp
"""


@pytest.fixture(scope="session")
def recogniser():
    return open_recogniser(RecogniserSettings(), workers=0)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a pipeline package from its source, and return its name."""

    def install(source=FAULTY_PIPELINE):
        name = f"pipeline_{tmp_path.name}"
        (tmp_path / f"{name}.py").write_text(source)
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        monkeypatch.syspath_prepend(tmp_path)
        return name

    return install

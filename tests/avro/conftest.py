import pytest

from tests.avro.records import KEY
from tests.avro.registry import LoopbackRegistry


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("SPANMASK_KEY", KEY)


@pytest.fixture
def registry():
    with LoopbackRegistry() as server:
        yield server

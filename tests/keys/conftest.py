import pytest

from tests.keys.harness import OLD_SECRET, SECRET


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("SPANMASK_KEY", SECRET.hex())
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def old_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "old.key"
    path.write_text(OLD_SECRET.hex())
    return path


@pytest.fixture
def config(tmp_path_factory):
    """Writes a configuration and returns its path."""

    def write(text):
        path = tmp_path_factory.mktemp("config") / "spanmask.yaml"
        path.write_text(text)
        return path

    return write

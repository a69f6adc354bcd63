import pytest

from spanmask.policy.loading import load_policy
from tests.engine.masking import Masking


@pytest.fixture
def mask():
    """The default policy without a recogniser, so that each finding is owed to the rule under test."""
    return Masking()


@pytest.fixture
def policy_file(tmp_path):
    def write(text):
        path = tmp_path / "policy.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def mask_with(policy_file):
    return lambda text: Masking(load_policy(policy_file(text)))

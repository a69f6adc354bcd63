"""Fuzzes the nested-text reader. Needs atheris: `python -m tests.engine.fuzz -max_total_time=300`."""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spanmask"]):
    from tests.engine.masking import Masking, marked
    from tests.engine.test_fields import OBJECTS
    from tests.engine.test_nesting import NESTED
    from tests.engine.test_patterns import FOUND
    from tests.engine.test_properties import shape
    from tests.engine.test_tables import OBJECTS as ROWS
    from tests.engine.test_tables import TEXTS

from spanmask.policy.loading import load_policy

default, strict = Masking(), Masking(load_policy("strict"))


def check(data):
    text = data.decode("utf-8", "ignore")
    masked, allowed = default(text), strict.attributes({"input.value": text}).get("input.value", "[]")
    try:
        tree = json.loads(text)
    except (ValueError, RecursionError):
        return
    if isinstance(tree, dict | list) and not default.tally.replaced_whole:
        assert shape(json.loads(masked)) == shape(tree)
        json.loads(allowed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, template in enumerate([*NESTED, *OBJECTS, *FOUND, *ROWS, *TEXTS]):
            Path(corpus, f"{number}").write_text(marked(template)[0])
            Path(corpus, f"{number}.json").write_text(json.dumps([marked(template)[0]]))
        atheris.Setup([*sys.argv, corpus, "-timeout=5", f"-artifact_prefix={tempfile.gettempdir()}/"], check)
        atheris.Fuzz()

"""Files that are made from the code. `python -m tests.stage.published` writes them anew."""

import json
import re
from pathlib import Path

from spanmask.stage.config import Config
from spanmask.stage.dead_letters import DeadLetter
from spanmask.stage.metrics import StageMetrics, TripwireMetrics

ROOT = Path(__file__).parents[2]


def as_json(schema):
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


def metrics_page():
    rows = [
        f"| `{name}` | {kind} | {', '.join(labels)} | {text} |\n"
        for name, kind, labels, text in StageMetrics().entries + TripwireMetrics().entries
    ]
    page = (ROOT / "docs/metrics.md").read_text()
    return re.sub(r"(?m)(^\| `spanmask_.*\n)+", lambda _: "".join(rows), page, count=1)


FILES = {
    "schemas/spanmask.schema.json": lambda: as_json(Config.model_json_schema()),
    "schemas/dead-letter.v1.schema.json": lambda: as_json(DeadLetter.model_json_schema(mode="serialization")),
    "docs/metrics.md": metrics_page,
}

if __name__ == "__main__":
    for name, make in FILES.items():
        (ROOT / name).write_text(make())

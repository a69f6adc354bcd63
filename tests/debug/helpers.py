import json

from click.testing import CliRunner

from spanmask import traffic
from spanmask.cli import main

KEY = bytes(range(32))
ACCOUNT = "ACCT-S66LFYJX56NH"  # of 4471902, under KEY


def spanmask(*arguments, key=None, input=None):
    environment = {"SPANMASK_KEY": key.hex()} if key else None
    return CliRunner().invoke(main, list(map(str, arguments)), input, environment, catch_exceptions=False)


def story_records(bug, format="otlp-json"):
    story = traffic.story(bug=bug, start_nanos=(1_800_000_000 + 5000 * bug) * 10**9)
    return [record.value for record in traffic.records([story], format, None)]


def write_story(path, bug, format="otlp-json"):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = (lambda r: len(r).to_bytes(4) + r) if format == "otlp-proto" else (lambda r: r + b"\n")
    path.write_bytes(b"".join(map(frame, story_records(bug, format))))
    return path


def write_spans(path, *spans):
    path.write_text("".join(json.dumps(span) + "\n" for span in spans))
    return path


def span(number, parent=None, name="step", trace="a", **fields):
    ids = {"trace_id": trace * 32, "span_id": f"{number:016x}", "parent_id": parent and f"{parent:016x}"}
    return {**ids, "name": name, "start_time": 1_800_000_000 + number, **fields}


def differences(good, bad, *options):
    result = spanmask("diff", good, bad, "--json", *options)
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == bool(found)
    return found

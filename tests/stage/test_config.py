import json
import re

import jsonschema
import pytest
import yaml

from spanmask.errors import ConfigError
from spanmask.stage.config import Config, load_config
from spanmask.stage.dead_letters import DeadLetter
from tests.stage.published import FILES, ROOT

KAFKA = "kafka: {brokers: 'a:9092'}\n"
ROUTE = "routes: [{from: raw, to: masked}]\n"
MANUAL = (ROOT / "docs/configuration.md").read_text()


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "spanmask.yaml").write_bytes(text.encode())
        return load_config(tmp_path / "spanmask.yaml")

    return load


@pytest.mark.parametrize("name", FILES)
def test_published_files_match_the_code(name):
    assert (ROOT / name).read_text() == FILES[name](), "run `python -m tests.stage.published`"


@pytest.mark.parametrize("example", re.findall(r"(?s)```yaml\n(.*?)```", MANUAL))
def test_the_manuals_examples_load_and_fit_the_schema(load, monkeypatch, example):
    monkeypatch.setenv("KAFKA_PASSWORD", "1234")
    assert load(example).routes
    jsonschema.validate(
        yaml.safe_load(example), json.loads((ROOT / "schemas/spanmask.schema.json").read_text())
    )


def test_the_manual_names_every_setting():
    schema = Config.model_json_schema()
    ours = ["Connection", "Tls", "Sasl", "Route", "Rule", "Limits", "Listener", "TripwireSettings"]
    names = {name for section in [schema, *map(schema["$defs"].get, ours)] for name in section["properties"]}
    assert {name for name in names if not re.search(rf"[`.]{name}[`.]", MANUAL)} == set()


def test_a_version_1_dead_letter_stays_readable():
    stored = (
        '{"version":1,"group":"spanmask","route":"default","topic":"raw","partition":2,"offset":7,'
        '"timestamp":1767225600000,"reason":"undecodable","detail":"not UTF-8 text"}'
    )
    assert DeadLetter.model_validate_json(stored).model_dump_json() == stored


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("routes: [{from: raw, to: raw}]", "reads as a raw topic"),
        ("routes: [{from: 'otlp*', to: '{topic}.masked'}]", "reads as a raw topic"),
        ("routes: [{from: '*', to: masked}]", "reads as a raw topic"),
        ("routes: [{name: a, from: x, to: y}, {name: b, from: y, to: z}]", "route 'b' reads as a raw topic"),
        ("routes: [{from: [x, y], to: z, rules: [{when: {a: b}, to: y}]}]", "reads as a raw topic"),
        ("routes: [{from: x, to: y, dead_letters: x}]", "reads as a raw topic"),
        ("routes: [{from: x, to: y, dead_letters: y}]", "spans and dead letters"),
        ("routes: [{name: a, from: 'x*', to: y}, {name: b, from: x1, to: z}]", "never gets 'x1'"),
        ("routes: [{from: x, to: y}, {from: v, to: w}]", "a name of its own"),
        ("routes: [{from: '^raw\\..+', to: y}]", r":2: routes.0.from.0: .* is no topic name"),
        ("routes: [{from: x, to: '{tenant}'}]", r"use letters, digits and \. _ - \{topic\} \{match\}"),
        ("routes: [{from: x, to: y, polcy: strict}]", "did you mean 'policy'"),
        (ROUTE + "raw_retention: 3600", ":3: raw_retention: write a duration with its unit"),
        (ROUTE + "group: ${NO_SUCH_VARIABLE}", ":3: the variable NO_SUCH_VARIABLE is not set"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(KAFKA + text)


@pytest.mark.parametrize("form", ["key: {}", "key: {{secret: {}}}"])
def test_a_key_in_the_file_is_refused_and_not_repeated(load, form):
    with pytest.raises(ConfigError) as refusal:
        load(KAFKA + ROUTE + form.format("ab" * 32))
    assert "abab" not in str(refusal.value)


def test_a_file_as_people_save_it(load, monkeypatch, tmp_path):
    monkeypatch.setenv("BROKERS", "a:1, b:2")
    config = load(
        "\ufeffkafka:\r\n  brokers: ${BROKERS}\r\n  tls:\r\n  compression: ZSTD\r\n\r\n"
        "workers: ${WORKERS:-3}\r\nlog_level: INFO\r\nraw_retention: 6H\r\n"
        "routes:\r\n  - {from: raw, to: masked, policy: mine.yaml, scope: Run, format: OTLP_JSON}\r\n"
    )
    assert (config.kafka.brokers, config.kafka.protocol, config.workers) == (["a:1", "b:2"], "SSL", 3)
    assert (config.raw_retention, config.routes[0].format) == (6 * 3600, "otlp-json")
    assert config.routes[0].policy == str(tmp_path / "mine.yaml")

import sys
import uuid

import pytest

from spanmask.audit import clickhouse_store
from spanmask.pseudonyms.scopes import Scope
from tests.keys import clickhouse
from tests.keys.clickhouse import MAP, PASSWORD, Database
from tests.keys.harness import (
    CHATS,
    EMAIL,
    KEY,
    OLD_KEY,
    PERSON,
    POLICY,
    items,
    masked,
    raw,
    spanmask,
    survivors,
)
from tests.servers.processes import Process, free_port, listening

pytestmark = pytest.mark.real_server

PLACEHOLDER = POLICY.kinds["email"].placeholder(KEY, EMAIL)
RAW = raw() + raw("otlp-json-logs")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("clickhouse"), free_port()
    command = [sys.executable, clickhouse.__file__, folder / "data", port]
    with Process(command, folder / "log", env={"TZ": "UTC"}) as process:
        process.wait_until(lambda: listening(port))
        yield port


@pytest.fixture
def database(port, monkeypatch):
    """Makes a database with the exporter's tables."""
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", PASSWORD)
    return lambda attributes_type=MAP: Database(port, f"otel_{uuid.uuid4().hex}", attributes_type)


@pytest.mark.parametrize(("attributes_type", "reach"), [(MAP, "global"), (MAP, "run"), ("JSON", "tenant")])
def test_one_customer_goes_under_both_keys_and_all_else_stays(database, old_key, attributes_type, reach):
    records = masked(RAW, scope=Scope(reach=reach))
    store, expected = database(attributes_type), database(attributes_type)
    store.load(items(records))
    expected.load(survivors(RAW, records))
    before = store.rows()
    command = ["erase", *PERSON, "--clickhouse", store.url]

    assert f"key {OLD_KEY.id} is missing" in spanmask(*command, status=1).stderr
    listed = spanmask(*command, "--key-file", old_key).stdout.splitlines()
    assert len(listed) == len(before) - len(expected.rows())
    assert {row.split("\t")[1] for row in listed} == {"span", "log"}
    assert store.rows() == before

    spanmask(*command, "--key-file", old_key, "--apply")
    assert store.rows() == expected.rows()


@pytest.mark.parametrize("surplus", [0, 1])
def test_at_and_past_the_limits_of_one_request(database, monkeypatch, surplus):
    monkeypatch.setattr(
        clickhouse_store, "MAX_SERVER_NEEDLES", limit := 3 * clickhouse_store.NEEDLES_PER_CALL
    )
    others = [f"order={n + 1}" for n in range(limit - len(PERSON) + surplus)]
    store, count = database(), clickhouse_store.ROWS_PER_DELETE + surplus
    bodies = [*(f"{n} {PLACEHOLDER}" for n in range(count)), "kept"]
    store.insert("otel_logs", [{"Timestamp": "2025-01-01 00:00:00", "Body": body} for body in bodies])
    spanmask("erase", *PERSON, *others, "--clickhouse", store.url, "--apply")
    assert store.sql("SELECT Body FROM otel_logs") == ["kept"]


@pytest.mark.parametrize("attributes_type", [MAP, "JSON"])
def test_every_column_is_searched(database, attributes_type):
    store, theirs = database(attributes_type), {"to": f"\\u003c{PLACEHOLDER}"}
    event = {"Events.Timestamp": ["2025-01-01 00:00:00"], "Events.Name": ["a"], "Events.Attributes": [theirs]}
    link = {f"Links.{name}": [""] for name in ("TraceId", "SpanId", "TraceState")} | {
        "Links.Attributes": [theirs]
    }
    rows = [event, link, {"ResourceAttributes": theirs}, {"SpanAttributes": {PLACEHOLDER: "key"}}]
    store.insert("otel_traces", [*rows, {"StatusMessage": PLACEHOLDER}, {"SpanName": "kept"}])
    spanmask("erase", *PERSON, "--clickhouse", store.url, "--apply")
    assert store.sql("SELECT SpanName FROM otel_traces") == ["kept"]


@pytest.mark.parametrize("attributes_type", [MAP, "JSON"])
def test_a_whole_conversation(database, attributes_type):
    store = database(attributes_type)
    store.load(items(masked(RAW, keys=[KEY])))
    card = dict(CHATS[1].planted)["card"]
    spanmask("erase", f"card={card}", "--clickhouse", store.url, "--whole", "conversation", "--apply")
    others = [chat for chat in CHATS if chat is not CHATS[1]]
    for table, entries in [("otel_traces", "spans"), ("otel_logs", "logs")]:
        expected = [entry.span_id for chat in others for entry in getattr(chat, entries)]
        assert sorted(store.sql(f"SELECT SpanId FROM {table}")) == sorted(expected)


def test_names_and_ids_stay_text(database):
    store, odd = database(), "a table; SELECT 1 --"
    store.sql("RENAME TABLE otel_logs TO `a table; SELECT 1 --`")
    rows = [{"TraceId": "') OR 1 --", "Body": body} for body in (PLACEHOLDER, "same trace")]
    store.insert("`a table; SELECT 1 --`", [*rows, {"Body": "kept"}])
    spanmask("erase", *PERSON, "--clickhouse", store.url, "--table", odd, "--whole", "trace", "--apply")
    assert store.sql("SELECT Body FROM `a table; SELECT 1 --`") == ["kept"]


def test_mistakes_are_named_and_no_password_is_shown(database, monkeypatch):
    store = database()

    def erase(url, *options, status):
        return spanmask("erase", *PERSON, "--clickhouse", url, *options, status=status).output

    assert "no table spans" in erase(store.url, "--table", "spans", "--table", "otel_logs", status=2)
    assert "no table otel_traces or otel_logs" in erase(store.url.rpartition("/")[0], status=2)
    for url, status in [
        (store.url.replace("//", "//default:hunter2@"), 1),
        (f"http://default:hunter2@127.0.0.1:{free_port()}/otel", 1),
        (store.url.replace("http://", "tcp://default:hunter2@"), 2),
    ]:
        assert "hunter2" not in erase(url, status=status)


def test_purge_deletes_a_half_open_window(database):
    store = database()
    times = ["01 23:59:59.999999999", "02 00:00:00", "02 23:59:59.999999999", "03 00:00:00"]
    for table in clickhouse.TABLES:
        store.insert(
            table, [{"Timestamp": f"2025-01-{time}", "SpanId": str(n)} for n, time in enumerate(times)]
        )
    command = [
        "purge",
        "--clickhouse",
        store.url,
        "--from",
        "2025-01-02",
        "--before",
        "2025-01-03T02:00+02:00",
    ]
    assert spanmask(*command).stdout == "otel_traces\t2\notel_logs\t2\n"
    assert len(store.rows()) == 8
    spanmask(*command, "--apply")
    for table in clickhouse.TABLES:
        assert store.sql(f"SELECT SpanId FROM {table} ORDER BY SpanId") == ["0", "3"]


def test_purge_of_one_key(database):
    store, expected, entries = database(), database(), items(masked(RAW))
    store.load(entries)
    expected.load([item for item in entries if item.get("spanmask.key_id") == KEY.id])
    options = ["--before", "2200-01-01", "--key-id", OLD_KEY.id.lower(), "--apply"]
    spanmask("purge", "--clickhouse", store.url, *options)
    assert store.rows() == expected.rows() != []

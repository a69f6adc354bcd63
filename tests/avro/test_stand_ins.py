"""Where the schema cannot hold a placeholder, a keyed value of its own type stands in."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from spanmask.audit.tripwire import Tripwire
from spanmask.formats.avro_tree import leaves
from spanmask.formats.avro_values import leaf_of
from spanmask.policy.loading import load_policy
from tests.avro.records import ACCOUNT, decoded, engine, logical, masked, read, record, written

ID = UUID("123e4567-e89b-42d3-a456-426614174000")
FIXED = {"type": "fixed", "name": "Fixed", "size": 16}
DECIMAL = {"logicalType": "decimal", "precision": 12, "scale": 2}
# A field's name, type and raw value; and that value as text, if it has such a form.
FIELDS = [
    ("account_id", "int", 4471902, "4471902"),
    ("account_id", "long", 4471902, "4471902"),
    ("account_id", "float", 4471902.0, "4471902"),
    ("account_id", "double", 4471902.0, "4471902"),
    ("account_id", {"type": "bytes", **DECIMAL}, Decimal("4471902.00"), "4471902"),
    ("account_id", FIXED | DECIMAL, Decimal("4471902.00"), "4471902"),
    ("reference", "long", 4111111111111111, "4111 1111 1111 1111"),
    ("dob", logical("int", "date"), date(1974, 2, 5), "5 February 1974"),
    ("dob", logical("long", "timestamp-millis"), datetime(1954, 2, 5, tzinfo=UTC), "1954-02-05"),
    ("dob", logical("long", "timestamp-micros"), datetime(1974, 2, 5, tzinfo=UTC), "1974-02-05"),
    ("user_id", logical("string", "uuid"), ID, str(ID)),
    ("user_id", FIXED | {"logicalType": "uuid"}, ID, str(ID)),
    ("photo", "bytes", b"JFIF", None),
    ("ip", FIXED, bytes(range(16)), None),
]
pytestmark = pytest.mark.filterwarnings("ignore::avro.errors.IgnoredLogicalType")
each_field = pytest.mark.parametrize(("name", "type_", "value", "text"), FIELDS)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "int"}, -1836478066),
        ({"type": "long"}, -6571251041817751154),
        ({"type": "float"}, -16150130),
        ({"type": "double"}, -5002785111567986),
        ({"type": "bytes"}, b"ACCT-S66LFYJX56NH"),
        (logical("int", "date"), 2545450),
        (logical("int", "time-millis"), 21512590),
        (logical("long", "timestamp-micros"), 7914988936712590),
        (logical("long", "local-timestamp-nanos"), 8799978124936712590),
        (logical("string", "uuid"), "ffffffff-89df-8a39-8461-b4ac54e4ce39"),
        ({"type": "bytes", **DECIMAL}, b"\xff\x1c\xf9\xb2\xf9\x8f"),
        (FIXED | {"size": 6}, b"\xff\xff\x89\xdf\xa3\x94"),
        ({"type": "enum", "symbols": list("ABCDEFG")}, 6),
    ],
)
def test_stand_ins_are_a_stored_format(schema, expected):
    assert leaf_of(schema).stand_in(ACCOUNT) == expected


@each_field
def test_a_typed_value_gets_the_stand_in_for_the_placeholder_of_its_text(name, type_, value, text):
    schema = record(**{name: ["null", type_]})
    document = masked(schema, {name: value})
    out = read(schema, document.encode())[name]
    assert type(out) is type(value)
    assert out != value
    if text:
        as_text = record(**{name: "string"})
        placeholder = read(as_text, masked(as_text, {name: text}).encode())[name]
        ((stored, leaf),) = leaves(decoded(schema, document.encode()).items[0].members)
        assert stored == leaf.stand_in(placeholder)


@each_field
def test_a_stand_in_is_no_escape_and_is_not_masked_twice(name, type_, value, text):
    schema, tripwire = record(**{name: type_}), Tripwire(load_policy("default"))
    once = masked(schema, {name: value})
    twice = decoded(schema, once.encode(), once.headers)
    assert list(tripwire.escapes([twice])) == []
    engine().mask([twice])
    assert twice.encode() == once.encode()

    raw_but_stamped = decoded(schema, written(schema, {name: value}), once.headers)
    assert list(tripwire.escapes([raw_but_stamped]))


@each_field
def test_a_stand_in_depends_on_the_key(name, type_, value, text, monkeypatch):
    schema = record(**{name: type_})
    ours = masked(schema, {name: value})
    monkeypatch.setenv("SPANMASK_KEY", bytes(range(1, 33)).hex())
    assert masked(schema, {name: value}).encode() != ours.encode()

    keyed_again = decoded(schema, ours.encode(), ours.headers)
    engine().mask([keyed_again])
    assert keyed_again.encode() != ours.encode()


def test_narrow_types_collide_no_more_than_their_range_forces():
    def repeats(type_):
        stand_in = leaf_of({"type": type_}).stand_in
        return 200_000 - len({stand_in(f"ACCT-{number:012}") for number in range(200_000)})

    assert 5 < repeats("int") < 35  # 19 are expected of 2**30 stand-ins
    assert repeats("long") == 0


def test_a_string_branch_takes_the_placeholder_itself():
    schema = record(account_id=["long", "string"])
    assert read(schema, masked(schema, {"account_id": 4471902}).encode()) == {"account_id": ACCOUNT}


def test_an_enum_and_a_time_of_day_stay_valid():
    cities = {"type": "enum", "name": "City", "symbols": [f"City{letter}" for letter in "ABCDEFGHIJKLMNOP"]}
    schema = record(city=cities, pin=logical("int", "time-millis"))
    out = read(schema, masked(schema, {"city": "CityA", "pin": time(9, 30)}).encode())
    assert out["city"] != "CityA"
    assert out["pin"] != time(9, 30)


def test_typed_values_that_are_not_personal_keep_their_bytes():
    schema = record(
        start_time=logical("long", "timestamp-micros"),
        created_at=logical("long", "timestamp-nanos"),
        due=logical("int", "date"),
        never=logical("int", "date"),
        total={"type": "bytes", **DECIMAL},
        request_id=logical("string", "uuid"),
    )
    start = datetime(2026, 3, 1, 12, 30, 0, 123456, tzinfo=UTC)
    values = [start, 1_790_000_000_123_456_789, date(2026, 4, 1), 2**31 - 1, Decimal("-19.90"), ID]
    data = written(schema, {field["name"]: v for field, v in zip(schema["fields"], values, strict=True)})
    document = masked(schema, data)
    assert document.encode() == data
    assert document.items[0].start_nanos == pytest.approx(start.timestamp() * 1e9, abs=1000)

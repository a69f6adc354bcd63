import json
import time
from datetime import UTC, datetime

import pytest

from spanmask.errors import ConfigError, KeyUnavailableError
from spanmask.examiner import Examiner
from spanmask.formats import DECODERS
from spanmask.masker import Engine
from spanmask.pseudonyms import keyring
from spanmask.pseudonyms.keyring import Keyring, Master
from spanmask.pseudonyms.keys import FixedKey, Key
from spanmask.pseudonyms.scopes import Scope, scoped_key
from spanmask.pseudonyms.sources import KeySettings, open_keys
from tests.keys.harness import KEY, OLD_KEY, POLICY

DAY = 86_400
NEW_YEAR = datetime(2025, 1, 1, tzinfo=UTC).timestamp()


def keys(**settings):
    return open_keys(KeySettings.model_validate(settings))


def account(key):
    return POLICY.kinds["account"].placeholder(key, "4471902")


def ring(old_key, **of_old):
    return keys(keyring=[{"file": old_key, **of_old}, {"from": "2025-01-01"}])


# Stored placeholders depend on these. They were computed with `openssl mac` and `base32`.
@pytest.mark.parametrize(
    ("derive", "expected"),
    [
        (lambda: keys().key_at(NEW_YEAR, None), ("7IGN4XUG", "ACCT-S66LFYJX56NH")),
        (lambda: keys(period="90d").key_at(NEW_YEAR, None), ("XBMGWHZC", "ACCT-CYJOK7WVQQOF")),
        (lambda: keys(period="12h").key_at(NEW_YEAR, None), ("UARND45Y", "ACCT-KKWGYJ3WFNWM")),
        (
            lambda: Scope(reach="tenant").narrow(KEY, "Müller GmbH", "ignored"),
            ("tenant-EBIOAKHAOLUTMDLI-7IGN4XUG", "ACCT-ODP7HBUH6E72"),
        ),
        (
            lambda: Scope(reach="run").narrow(KEY, "ignored", "4BF92F3577B34DA6A3CE929D0E0E4736"),
            ("run-DSWJSJXUMXEITIOO-7IGN4XUG", "ACCT-4WFU66XC7JFQ"),
        ),
    ],
)
def test_vectors(derive, expected):
    key = derive()
    assert (key.scope or key.id, account(key)) == expected


def test_the_spans_own_start_picks_the_key(old_key):
    source = ring(old_key)
    assert source.key_at(NEW_YEAR - 1, NEW_YEAR + DAY).id == OLD_KEY.id
    assert source.key_at(NEW_YEAR, NEW_YEAR - 60).id == KEY.id


@pytest.mark.parametrize("start", [None, 0, -5, 1.7, 946_684_800, NEW_YEAR + 3 * DAY, 1e300, float("nan")])
def test_the_records_time_stands_in_for_an_absurd_start(old_key, start):
    assert ring(old_key).key_at(start, NEW_YEAR - 60).id == OLD_KEY.id
    assert ring(old_key).key_at(start, NEW_YEAR + 60).id == KEY.id


@pytest.mark.parametrize("timestamp", [None, -1, 5, 1e15])
def test_the_clock_is_the_last_resort(timestamp):
    source = keys(period="9000d")
    assert source.key_at(None, timestamp).id == source.describe()[0]


def test_a_period_changes_key_exactly_at_its_boundary():
    source, boundary = keys(period="1d"), NEW_YEAR
    before, first, last = (source.key_at(boundary + offset, None).id for offset in (-0.001, 0, DAY - 0.001))
    assert before != first == last != KEY.id


@pytest.mark.parametrize("revoked", [True, "true", OLD_KEY.id.lower(), [OLD_KEY.id]])
def test_a_revoked_key_hands_its_time_to_the_next(old_key, revoked):
    source = ring(old_key, revoked=revoked)
    assert source.key_at(NEW_YEAR - 100 * DAY, None).id == KEY.id
    assert OLD_KEY.id in [key.id for key in source.history()]
    assert source.knows(KEY.id)
    assert not source.knows(OLD_KEY.id)


def test_a_revoked_key_need_not_exist(tmp_path):
    assert [key.id for key in ring(tmp_path / "gone", revoked=True).history()] == [KEY.id]


def test_revoked_periods_are_skipped():
    first, second, third = (keys(period="1d").key_at(NEW_YEAR + n * DAY, None).id for n in range(3))
    assert keys(period="1d", revoked=[first, second]).key_at(NEW_YEAR, None).id == third


def test_revoking_the_newest_key_never_brings_back_an_older(old_key):
    with pytest.raises(ConfigError, match="newest key is revoked"):
        keys(keyring=[{"file": old_key}, {"from": "2025-01-01", "revoked": KEY.id}])


def test_describe_tells_since_when(old_key):
    assert ring(old_key).describe() == (KEY.id, NEW_YEAR)
    since = keys(period="9000d").describe()[1]
    assert since == time.time() // (9000 * DAY) * 9000 * DAY


def test_a_key_file_is_as_old_as_its_last_change(old_key):
    assert keys(file=old_key).describe() == (OLD_KEY.id, old_key.stat().st_mtime)
    assert keys().describe() == (KEY.id, None)


class Service:
    def __init__(self):
        self.calls, self.is_down = 0, False

    def derive(self, number):
        self.calls += 1
        if self.is_down:
            raise KeyUnavailableError("down")
        return Key(KEY.mac(str(number)))


def test_one_call_for_each_key_and_none_for_a_stamp():
    service = Service()
    source = Keyring([Master(service.derive, period=DAY)])
    ids = {source.key_at(NEW_YEAR + second, None).id for second in range(0, 2 * DAY, 500)}
    assert all(map(source.knows, ids))
    assert not any(source.knows(f"{n:08}") for n in range(100))
    assert service.calls == len(ids) == 2


def test_a_failing_service_is_not_asked_for_every_span(monkeypatch):
    monkeypatch.setattr(keyring, "RETRY_SECONDS", 3600)
    service = Service()
    service.is_down = True
    source = Keyring([Master(service.derive, period=DAY)])
    for day in range(10):
        with pytest.raises(KeyUnavailableError, match="down"):
            source.key_at(NEW_YEAR + day * DAY, None)
    assert service.calls == 1


def test_old_start_times_neither_fill_memory_nor_push_out_todays_key(monkeypatch):
    monkeypatch.setattr(keyring, "MAX_HELD_KEYS", 8)
    source = Keyring([Master(Service().derive, period=DAY)])
    ids = [source.key_at(NEW_YEAR - day * DAY, None).id for day in range(50)]
    assert sum(map(source.knows, ids)) == 8
    assert source.knows(ids[0])


def masked_span(scope, trace_id, tenant):
    span = {"trace_id": trace_id * 32, "attributes": {"org": tenant, "account_id": 4471902}}
    document = DECODERS["json"](json.dumps(span).encode())
    Engine(POLICY, FixedKey(KEY), scope=Scope(reach=scope, tenant_attribute="org")).mask([document])
    return json.loads(document.encode())["attributes"]


@pytest.mark.parametrize(
    ("scope", "same_trace", "same_tenant"),
    [("global", True, True), ("tenant", False, True), ("run", True, False)],
)
def test_how_far_a_placeholder_reaches(scope, same_trace, same_tenant):
    first = masked_span(scope, "a", "north")
    assert (masked_span(scope, "a", "south")["account_id"] == first["account_id"]) is same_trace
    assert (masked_span(scope, "b", "north")["account_id"] == first["account_id"]) is same_tenant
    assert first["spanmask.key_id"] == KEY.id
    stamped = scoped_key(KEY, first["spanmask.scope"]) if scope != "global" else KEY
    assert first["account_id"] == account(stamped)


def test_no_stamp_looks_like_personal_data():
    stamps = (Scope(reach="run").narrow(KEY, "", f"{number:032x}").scope for number in range(3000))
    spans = DECODERS["json"](json.dumps([{"attributes": {"spanmask.scope": one}} for one in stamps]).encode())
    assert [fields for _, _, fields in Examiner(POLICY).examine([spans])] == [[]] * 3000

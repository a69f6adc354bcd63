"""`token`, `keygen`, and the `key` section as commands read it."""

import pytest

from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.scopes import Scope
from tests.keys.harness import KEY, OLD_KEY, POLICY, SECRET, spanmask

HEX = SECRET.hex()
ROUTES = """
kafka: {brokers: "127.0.0.1:1"}
routes:
  - {name: a, from: a, to: masked_a}
  - {name: b, from: b, to: masked_b, scope: tenant, policy: narrow.yaml}
"""


def account(key):
    return POLICY.kinds["account"].placeholder(key, "4471902") + "\n"


def test_token_prints_placeholders_and_nothing_else():
    result = spanmask("token", "account=447 1902", "ORDER=ORD-4471902", "phone=+44 20 7946 0958")
    assert result.output == "ACCT-S66LFYJX56NH\nORD-ULR7HTN5HPI4\n<tel:KGNM5Y4WNNCJ>\n"


@pytest.mark.parametrize("arguments", [[], ["-"]])
def test_token_reads_standard_input_as_people_save_it(arguments):
    result = spanmask("token", *arguments, stdin="\ufeffaccount=4471902\r\n\r\n secret = a=b \r\n".encode())
    assert result.stdout == account(KEY) + POLICY.kinds["secret"].placeholder(KEY, "a=b") + "\n"


@pytest.mark.parametrize("pair", ["jane@example.com", "jane=x", "email=", "mail=jane@example.com"])
def test_a_malformed_value_is_not_echoed(pair):
    result = spanmask("token", "account=1", pair.replace("jane", "zofia"), status=2)
    assert "value 2" in result.stderr
    assert "zofia" not in result.output
    assert not result.stdout


def test_token_at_another_time(config, old_key):
    path = config(f"key: {{keyring: [{{file: {old_key}}}, {{from: 2025-01-01}}]}}")
    assert spanmask("token", "-c", path, "account=4471902").stdout == account(KEY)
    at = ["--at", "2025-01-01T00:30+01:00"]
    assert spanmask("token", "-c", path, *at, "account=4471902").stdout == account(OLD_KEY)


def test_token_takes_policy_and_scope_from_the_route(config):
    path = config(ROUTES)
    path.with_name("narrow.yaml").write_text("kinds: {account: {width: 8}}")
    command = ["token", "-c", path, "account=4471902"]
    assert "--route" in spanmask(*command, status=2).stderr
    assert "--tenant" in spanmask(*command, "--route", "b", status=2).stderr
    expected = account(Scope(reach="tenant").narrow(KEY, "north", ""))[:13]
    assert spanmask(*command, "--route", "b", "--tenant", "north").stdout == expected + "\n"


def test_a_key_file_as_people_save_it(tmp_path, monkeypatch):
    monkeypatch.delenv("SPANMASK_KEY")
    (tmp_path / "key").write_bytes(f"\ufeff{HEX.upper()}\r\n\r\n".encode())
    monkeypatch.setenv("SPANMASK_KEY_FILE", str(tmp_path / "key"))
    assert spanmask("token", "account=4471902").stdout == account(KEY)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("SPANMASK_KEY", "", "no key"),
        ("SPANMASK_KEY", HEX[:62], "31 bytes"),
        ("SPANMASK_KEY", HEX + "g", "hex digits"),
        ("SPANMASK_KEY_FILE", HEX, "No such file"),
    ],
)
def test_an_unusable_key_is_refused_and_not_echoed(monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    output = spanmask("token", "account=1", status=2).output
    assert cause in output
    assert HEX[:16] not in output


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (HEX, "must not be written"),
        ("1" * 64, "must not be written"),
        (f"{{value: {HEX}}}", "must not be written"),
        (f"{{{HEX}: }}", "must not be written"),
        ("{env: '${SPANMASK_KEY}'}", "must not be written"),
        (f"{{keyring: [{HEX}]}}", "must not be written"),
        ("{file: a, aws: {key_id: b}}", "give one of file and aws"),
        ("{period: 90}", "whole days or hours"),
        ("{revoked: true}", "newest key is revoked"),
        ("{keyring: [{revoked: true}, {env: SPANMASK_KEY, from: 2025-01-01, period: 1d}]}", "once revoked"),
        ("{revoked: [yesterday]}", "key ids"),
        ("{keyring: [{}, {}]}", "needs `from`"),
        ("{keyring: [{from: 2025-02-01}, {from: 2025-01-01}]}", "oldest first"),
        ("{keyring: [{}], period: 1d}", "belongs on one of its entries"),
        ("{env: NO_SUCH_KEY}", "set NO_SUCH_KEY"),
    ],
)
def test_mistakes_in_the_key_section(config, section, cause):
    output = spanmask("token", "-c", config(f"key: {section}"), "account=1", status=2).output
    assert cause in output
    assert HEX[:16] not in output
    assert "1" * 16 not in output


def test_keygen_prints_only_a_new_key():
    first, second = (spanmask("keygen").output for _ in range(2))
    assert len(bytes.fromhex(first)) == 32
    assert first != second


def test_keygen_writes_a_private_file_and_never_overwrites(tmp_path):
    path = tmp_path / "key"
    said = spanmask("keygen", "-o", path).output
    digits = path.read_text()
    assert Key(bytes.fromhex(digits)).id in said
    assert path.stat().st_mode & 0o777 == 0o600
    spanmask("keygen", "-o", path, status=2)
    assert path.read_text() == digits

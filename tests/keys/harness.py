"""Generated conversations, masked under two keys, and the commands run in this process."""

import re
from itertools import islice

from click.testing import CliRunner

from spanmask import traffic
from spanmask.cli import main
from spanmask.formats import DECODERS
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.keys import FixedKey, Key

SECRET, OLD_SECRET = bytes(range(32)), bytes(range(32, 64))
KEY, OLD_KEY = Key(SECRET), Key(OLD_SECRET)
POLICY = load_policy()

CHATS = list(islice(traffic.conversations(seed=7), 4))
_PLANTED = dict(CHATS[1].planted)
ACCOUNT, EMAIL = _PLANTED["account"], _PLANTED["email"]
PERSON = [f"account=ACCT-{ACCOUNT}", f"email={EMAIL.upper()}"]
_RAW = re.compile(rf"(?i)(?<!\d){ACCOUNT}(?!\d)|{re.escape(EMAIL).replace('@', '(?:@|%40)')}")


def spanmask(*arguments, stdin=None, status=0):
    result = CliRunner().invoke(main, [str(word) for word in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output[-2000:]
    return result


def raw(format="otlp-json", batch=5):
    return [record.value for record in traffic.records(CHATS, format, batch)]


def items(records, format="json"):
    documents = map(DECODERS[format.removesuffix("-logs")], records)
    return [item for document in documents for item in document.items if item.role != "resource"]


def content(members):
    """Members without their handles, to compare and to search."""
    return [(key, content(value) if isinstance(value, list) else value) for key, value, _ in members]


def held_the_person(item):
    """Judged on a raw item, so that no placeholder has a say in it."""
    return bool(_RAW.search(str(content(item.members))))


def masked(records, format="json", keys=(OLD_KEY, KEY), scope=None, policy=POLICY):
    """The keys take turns."""
    engines = [Engine(policy, FixedKey(key), scope=scope) for key in keys]
    documents = [DECODERS[format.removesuffix("-logs")](record) for record in records]
    for number, document in enumerate(documents):
        engines[number % len(keys)].mask([document])
    return [document.encode() for document in documents]


def survivors(raw_records, masked_records, format="json"):
    """The masked items that must outlive the person's erasure."""
    pairs = list(zip(items(raw_records, format), items(masked_records, format), strict=True))
    kept = [after for before, after in pairs if not held_the_person(before)]
    assert 0 < len(kept) < len(pairs)
    return kept

"""A person's placeholders under every key and scope that a store holds."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

from spanmask.audit.stores import Needles
from spanmask.detect.findings import Rank
from spanmask.examiner import Examiner, sightings
from spanmask.formats.avro_values import Leaf
from spanmask.formats.json_records import document_of
from spanmask.policy.loading import Policy
from spanmask.pseudonyms.keyring import Keyring
from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.kinds import DEFAULT_WIDTH
from spanmask.pseudonyms.scopes import parent_id, scoped_key
from spanmask.pseudonyms.values import RealValue

NARROWEST = 8  # the least width that a policy may set

_token_at = re.compile(b"[A-Z2-7]{%d,%d}" % (NARROWEST, DEFAULT_WIDTH)).match


def stamped_keys(keyrings: Sequence[Keyring], stamps: Collection[str]) -> tuple[list[Key], list[str]]:
    """The keys behind the stamps, parents first; and the ids of those not at hand."""
    wanted = set(map(parent_id, stamps))
    found: dict[str, Key] = {}
    for key in chain.from_iterable(keyring.history() for keyring in keyrings) if wanted else ():
        if key.id in wanted:
            found[key.id] = key
            if len(found) == len(wanted):
                break
    scopes = (stamp for stamp in sorted(stamps) if stamp not in wanted and parent_id(stamp) in found)
    keys = [*found.values(), *(scoped_key(found[parent_id(stamp)], stamp) for stamp in scopes)]
    return keys, sorted(wanted - found.keys())


def with_own_kinds(values: Sequence[RealValue], policy: Policy) -> list[RealValue]:
    """Adds the kind that a value's shape names: an e-mail given as a `user_id` was masked as an `email`.

    The shape counts without what was pasted around it, such as quotes, `mailto:` or a display name.
    """
    examiner = Examiner(policy)
    return [
        *values,
        *(
            RealValue(seen.kind, seen.text)
            for value in values
            for _, _, fields in examiner.examine([document_of({"prompt": value.text})])
            for _, seen in sightings(fields)
            if seen and seen.rank == Rank.SHAPE and _is_all_of(value.text, seen.text)
            if (seen.kind, seen.text) != (value.kind, value.text)
        ),
    ]


def _is_all_of(pasted: str, shape: str) -> bool:
    """A mere part of a value, such as the ORD-123 of ORD-123/2, may be someone else's."""
    before, _, after = pasted.partition(shape)
    return bool(re.fullmatch(r"""(?i)["']?|mailto:|.*<""", before)) and after in ("", '"', "'", ">")


class Tokens:
    """Looks for the bare token, which no escaping changes, in whichever width and format a policy gave it."""

    def __init__(self, values: Collection[RealValue], keys: Collection[Key]) -> None:
        self._values, self._keys = values, keys
        self._stand_ins: dict[Leaf, set[Any]] = {}
        messages = [value.kind.message(value.text) for value in values]
        self._by_start: dict[bytes, list[bytes]] = {}
        for key in keys:
            for message in messages:
                token = key.token(message, DEFAULT_WIDTH).encode()
                self._by_start.setdefault(token[:NARROWEST], []).append(token)
        self._starts = Needles(self._by_start)
        self.needles = [start.decode() for start in self._by_start]

    def any_in(self, text: str) -> bool:
        data = text.encode("utf-8", "replace")
        seen = (match[0] for start in self._starts.starts(data) if (match := _token_at(data, start)))
        return any(token.startswith(part) for part in seen for token in self._by_start[part[:NARROWEST]])

    def any_stand_in(self, stand_ins: Iterable[tuple[Any, Leaf]]) -> bool:
        return any(stand_in in self._stand_ins_for(leaf) for stand_in, leaf in stand_ins)

    def _stand_ins_for(self, leaf: Leaf) -> set[Any]:
        if leaf not in self._stand_ins:
            placeholders = (
                value.kind.placeholder(key, value.text) for value in self._values for key in self._keys
            )
            self._stand_ins[leaf] = set(map(leaf.stand_in, placeholders))
        return self._stand_ins[leaf]

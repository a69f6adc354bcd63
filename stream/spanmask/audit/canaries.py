"""Plants invented values at every place in sample spans, and sees which come through masking."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spanmask.audit.samples import copy_of, entries_of
from spanmask.audit.trees import branch_of, discreet, leaves, opened
from spanmask.detect.findings import Finding, Path
from spanmask.detect.streams import Piece
from spanmask.examiner import dotted
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP, Document, Member
from spanmask.masker import Engine
from spanmask.nesting.codecs import DOUBLE_QUOTED, SINGLE_QUOTED
from spanmask.nesting.literals import CLASS_KEY
from spanmask.nesting.positions import Position
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.scopes import SCOPE_STAMP


class Canary(NamedTuple):
    kind: str
    value: str
    telltales: tuple[str, ...]  # it survives if any of these does


def _canary(kind: str, value: str, *telltales: str) -> Canary:
    return Canary(kind, value, telltales or (value,))


CANARIES = (
    _canary("account", "ACCT-9305518", "9305518"),
    _canary("order", "ORD-62077349", "62077349"),
    _canary("email", "wrenfeather@canary.example", "wrenfeather"),
    _canary("phone", "+44 113 496 0871", "496 0871"),
    _canary("card", "4539 5787 6362 1486", "5787 6362"),
    _canary("iban", "GB33BUKB20201555555555", "BUKB2020"),
    _canary("ip", "203.0.113.177"),
    _canary("media", "data:image/png;base64,iVBORw0KGgoAAAANSUhEUkNhbmFyeQ==", "SUhEUkNhbmFyeQ"),
    _canary("os_user", "/home/qfinchley/app.py", "qfinchley"),
    _canary("person", "Ottoline Varga", "Ottoline", "Varga"),
    _canary("address", "93 Goldcrest Avenue", "Goldcrest"),
    _canary("dob", "1961-11-23"),
    _canary("national_id", "219-09-9999"),
    _canary("user_id", "zlinnet77"),
    _canary("secret", "Xq7vTn2LpK9wRz4B"),
)
# These have no shape of their own, so they are planted under a field name or a label.
_FIELD_NAMES = {
    "person": "full_name",
    "address": "street",
    "dob": "date_of_birth",
    "national_id": "national_id",
    "user_id": "user_id",
    "secret": "password",
}
# Only the recogniser finds these, so they go only where the sample has sentences.
_SENTENCE = "Please tell my sister Philippa Brandvold that the parcel was left with a neighbour."
_IN_SENTENCE = Canary("person", "Philippa Brandvold", ("Philippa", "Brandvold"))

_has_sentence = re.compile(r"(?:\b[^\W\d_]{1,20},? ){5}").search
_INDEX = re.compile(r"\.\d{1,3}(?=\.|$)")


class Place(NamedTuple):
    """A value, or the keys of an object, in one span of the sample."""

    path: Path
    is_key: bool
    document: Document  # of that span alone
    item: int  # the span or its resource, among the document's items
    route: tuple[int, ...]  # the indexes of the members that lead to the field
    field: str
    within: tuple[
        tuple[str, Position], ...
    ]  # if it is inside the field's text: the way there, innermost first
    has_sentence: bool

    @property
    def name(self) -> str:
        path = dotted(self.path) or "attributes"
        in_resource = self.document.items[self.item].role == "resource"
        return "resource: " * in_resource + path + " (as a key)" * self.is_key


def places_in(documents: Sequence[Document]) -> list[Place]:
    """Each distinct path once, whatever its indexes."""
    places: dict[tuple[str, bool], Place] = {}
    for single in (copy_of(document, [entry]) for document in documents for entry in entries_of([document])):
        for number, item in enumerate(single.items):
            for place in _places(item.members, Place((), False, single, number, (), "", (), False), ""):
                places.setdefault((place.name, place.has_sentence), place)
    return [
        place for (name, has_sentence), place in places.items() if has_sentence or (name, True) not in places
    ]


def _places(members: list[Member], parent: Place, source: str) -> Iterator[Place]:
    """`source` is the text that the members were read from, if any."""
    for index, (key, value, handle) in enumerate(members):
        if key in (CLASS_KEY, KEY_ID_STAMP, POLICY_STAMP, SCOPE_STAMP):
            continue
        step = key and discreet(_INDEX.sub("", key))
        place = parent._replace(path=(*parent.path, step) if step else parent.path)
        if source:
            place = place._replace(within=((source, handle), *parent.within))
            if handle.key and handle.key.codec in (DOUBLE_QUOTED, SINGLE_QUOTED):
                yield parent._replace(is_key=True, within=((source, handle.key), *parent.within))
        else:
            place = place._replace(route=(*parent.route, index), field=value if type(value) is str else "")
            if key and handle is not None and _has_free_keys(parent.path):
                yield place._replace(path=parent.path, is_key=True)
        if type(value) is list:
            yield from _places(value, place._replace(within=parent.within), source)
        elif type(value) is str and (inner := opened(value, len(place.within))):
            yield from _places(inner, place, value)
        elif handle is not None and not (source and handle.cut):
            yield place._replace(has_sentence=type(value) is str and bool(_has_sentence(value)))


def _has_free_keys(path: Path) -> bool:
    """The keys of a span's own parts are fixed by its format."""
    return bool(path) and path[-1] not in ("status", "events", "links", "scope", "resource")


def survivors(
    places: Sequence[Place], own: Sequence[Canary], engine: Engine, with_sentences: bool
) -> Iterator[tuple[Place, list[str]]]:
    """Each place, and the kinds that survive there. The engine must remember nothing between records."""
    built_in = load_policy("default").places()
    for place in places:
        # By design no card is looked for in a tracking number, and no IP address in a version.
        last = next((key for key in reversed(place.path) if key), "")
        exempt = built_in.all[built_in.child(built_in.free_text, last)].never - _FIELD_NAMES.keys()
        flocks = [[canary for canary in CANARIES if canary.kind not in exempt], *([one] for one in own)]
        trials = [(_as_text(flock), flock) for flock in flocks]
        if not place.is_key:
            trials += [(_as_fields(flock), flock) for flock in flocks]
        if place.has_sentence and with_sentences:
            trials.append((_SENTENCE, [_IN_SENTENCE]))
        kinds = {kind: None for text, flock in trials for kind in _trial(place, text, flock, engine)}
        yield place, list(kinds)


def _as_text(flock: Sequence[Canary]) -> str:
    labels = {kind: name.replace("_", " ") + ": " for kind, name in _FIELD_NAMES.items()}
    return " | ".join(labels.get(canary.kind, "") + canary.value for canary in flock)


def _as_fields(flock: Sequence[Canary]) -> str:
    fields = {_FIELD_NAMES.get(canary.kind, f"note{n}"): canary.value for n, canary in enumerate(flock)}
    return json.dumps(fields, ensure_ascii=False)


def _trial(place: Place, text: str, flock: Sequence[Canary], engine: Engine) -> list[str]:
    document = copy_of(place.document)
    value: Any = document.items[place.item].members
    for index in place.route:
        _, value, handle = value[index]
    change = document.rename if place.is_key and not place.within else document.write
    change(handle, _planted(place, text))
    document = copy_of(document)
    engine.mask([document])
    trees = (branch_of(item.members) for item in copy_of(document).items)
    left = "\n".join(
        f"{step}" for tree in trees for trail, leaf in leaves(tree) for step in (*trail, leaf.text)
    )
    return [canary.kind for canary in flock if any(telltale in left for telltale in canary.telltales)]


def _planted(place: Place, text: str) -> str:
    """The field's new text."""
    if not place.within:
        return text
    (_, position), *outer = place.within
    quotes = position.codec in (DOUBLE_QUOTED, SINGLE_QUOTED)
    finding = Finding(position.start - quotes, position.end + quotes, "")
    start, end, _, wraps, _ = Piece("", None, place.field, (), tuple(outer)).in_field(finding)
    literal = json.dumps(text, ensure_ascii=False).replace("'", "\\u0027")
    for wrap in wraps:
        literal = wrap(literal)
    return place.field[:start] + literal + place.field[end:]

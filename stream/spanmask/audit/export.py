"""Bundles: runs masked under a salt that is then forgotten, with only the fields that the policy names."""

import json
import re
import secrets
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from spanmask.audit.samples import MANIFEST, copy_of, entries_of
from spanmask.audit.trees import branch_of, leaves
from spanmask.audit.tripwire import Tripwire, entries
from spanmask.detect.entities import Recogniser
from spanmask.detect.memory import Memory
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.examiner import Examiner, sightings
from spanmask.formats.document import POLICY_STAMP, Document
from spanmask.formats.files import CHUNK_RECORDS, replacing
from spanmask.formats.plain_json import PlainJsonDocument
from spanmask.masker import Engine
from spanmask.policy.loading import Policy
from spanmask.pseudonyms.keys import MIN_KEY_BYTES, FixedKey, Key
from spanmask.pseudonyms.kinds import Kind
from spanmask.pseudonyms.scopes import SCOPE_STAMP, Scope

BUNDLE_FORMAT, BUNDLE_VERSION = "spanmask-bundle", 1
NOT_COVERED = (
    "Trace, span, session and tool-call ids and times are as recorded: whoever holds the original traces "
    "can find these runs.",
    "Free text keeps its meaning. Health, job, relatives and other circumstances can identify a person.",
    "The recogniser misses some names and addresses in free text, and the tripwire does not look for them.",
    "Prompts, span names, tool names, model names, amounts and dates other than birth dates are readable.",
    "Identifiers of a kind that the policy does not define are readable wherever their field is kept.",
    "Equal values have equal placeholders throughout the bundle.",
)
WITHOUT_RECOGNISER = "No recogniser ran: names and addresses that occur only in free text are readable."

_ONE_CONVERSATION = "bundle"
_NAMES = "spanmask_labels"
_INDEX = re.compile(r"(?<=\.)\d+(?=\.|$)")
_ANY_PLACEHOLDER = re.compile(r"(<[a-z][a-z0-9_]{0,64}:|ACCT-|ORD-|u_)([A-Z2-7]{8,52})(>|@masked\.invalid|)")


class Part(NamedTuple):
    """One file of a bundle."""

    name: Path
    format: str
    documents: list[Document]

    @classmethod
    def of(cls, name: Path, format_name: str, documents: list[Document]) -> "Part":
        """Avro spans are held as JSON."""
        if format_name == "avro":
            return cls(name.with_suffix(".jsonl"), "json", documents)
        return cls(name, format_name, documents)


def bundle(parts: Sequence[Part], policy: Policy, recogniser: Recogniser | None) -> dict[Path, bytes]:
    """The contents of each file, checked by the tripwire. Masks the documents in place."""
    documents = [document for part in parts for document in part.documents]
    policy = _knowing_placeholders(policy, documents)
    memory = Memory(max_entries=sys.maxsize)
    scope = Scope(tenant_attribute="")
    salt = FixedKey(Key(secrets.token_bytes(MIN_KEY_BYTES)))
    scanning = Engine(
        policy.overlaid(unlisted="scan", fields={f"$.{_NAMES}": "keep"}), salt, recogniser, scope, memory
    )
    allowlist = policy.overlaid(unlisted="drop", fields={SCOPE_STAMP: "drop", f"$.{SCOPE_STAMP}": "drop"})
    dropping = Engine(allowlist, salt, recogniser, scope, memory)

    # Learn first from every run and every field, even those to be dropped: all are then masked alike.
    for _ in _examined(scanning.examiner, documents):
        pass
    dropped = {path for path, value in _examined(dropping.examiner, documents) if value is None}
    for chunk in _chunks(documents):
        dropping.mask(chunk)

    names = [part.name.as_posix() for part in parts]
    for number, (name, masked) in enumerate(zip(names, _masked_names(scanning, names), strict=True), 1):
        if name != masked:
            raise ConfigError(f"a bundle keeps file names, so rename file {number}: it would be {masked}")
    manifest = {
        "format": BUNDLE_FORMAT,
        "version": BUNDLE_VERSION,
        "spanmask": version("spanmask"),
        "policy": policy.digest,
        "scope": "run",
        "files": [
            {"name": name, "format": part.format, "spans": sum(map(entries, part.documents))}
            for name, part in zip(names, parts, strict=True)
        ],
        "dropped_fields": sorted(set(_masked_names(scanning, {_INDEX.sub("*", path) for path in dropped}))),
        "not_covered": [*NOT_COVERED, *[WITHOUT_RECOGNISER] * (recogniser is None)],
    }
    wire = Tripwire(policy)
    files = {part.name: b"".join(_checked(part, wire)) for part in parts}
    return files | {Path(MANIFEST): json.dumps(manifest, indent=2).encode() + b"\n"}


def _knowing_placeholders(policy: Policy, documents: list[Document]) -> Policy:
    """Another policy's widths and kinds must be keyed again too, or they would join with the store."""
    foreign = (
        i for i in entries_of(documents) if i.attributes.get(POLICY_STAMP) not in (None, policy.digest)
    )
    shapes = {
        (before + "{token}" + after * before.startswith(("<", "u_")), len(token))
        for item in {part for entry in foreign for part in (entry, entry.resource) if part}
        for trail, leaf in leaves(branch_of(item.members))
        for before, token, after in _ANY_PLACEHOLDER.findall(unquote(" ".join([*map(str, trail), leaf.text])))
    } - {(kind.format, kind.width) for kind in policy.kinds.values()}
    kinds = (Kind(f"earlier_{number}", str, *shape) for number, shape in enumerate(sorted(shapes)))
    return Policy(policy.layers, policy.kinds | {kind.name: kind for kind in kinds})


def _chunks(documents: list[Document]) -> Iterator[list[Document]]:
    for start in range(0, len(documents), CHUNK_RECORDS):
        chunk = documents[start : start + CHUNK_RECORDS]
        for document in chunk:
            for item in document.items:
                item.trace_id = _ONE_CONVERSATION  # in the engine's view only; the record keeps its own
        yield chunk


def _examined(examiner: Examiner, documents: list[Document]) -> Iterator[Any]:
    for chunk in _chunks(documents):
        for _, _, fields in examiner.examine(chunk):
            yield from sightings(fields)


def _masked_names(engine: Engine, names: Iterable[str]) -> list[str]:
    """By patterns and known values. They skip the recogniser, which is trained on sentences."""
    document = PlainJsonDocument({_NAMES: list(names)})
    for chunk in _chunks([document]):
        engine.mask(chunk)
    return list(document.tidy()[_NAMES])


def _checked(part: Part, wire: Tripwire) -> Iterator[bytes]:
    """The framed records. The tripwire reads them decoded afresh, as a recipient would."""
    for number, document in enumerate(part.documents, 1):
        for _, escape in wire.escapes([copy_of(document)]):
            raise SpanmaskError(
                f"nothing was written: the tripwire found {escape.kind} at {escape.attribute} "
                f"in record {number} of {part.name}"
            )
        record = document.encode()
        yield len(record).to_bytes(4) + record if part.format == "otlp-proto" else record + b"\n"


def check_replaceable(folder: Path) -> None:
    """Only an empty folder or an earlier bundle gives way to a new one."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ConfigError(f"{folder} is a file, and a bundle is a folder")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_ours = manifest["format"] == BUNDLE_FORMAT
        ours = {MANIFEST, *(file["name"] for file in manifest["files"])} if is_ours else set()
    except (OSError, ValueError, LookupError, TypeError):
        ours = set()
    if any(
        not path.is_dir() and path.relative_to(folder).as_posix() not in ours for path in folder.rglob("*")
    ):
        raise ConfigError(f"{folder} holds files that are not a bundle's; name a new or an empty folder")


def write_bundle(files: dict[Path, bytes], folder: Path) -> None:
    """The folder appears whole or not at all."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".spanmask-", dir=folder.parent) as scratch:
        draft, earlier = Path(scratch, "draft"), Path(scratch, "earlier")
        for name, content in files.items():
            with replacing(draft / name) as file:
                file.write(content)
        check_replaceable(folder)
        try:
            if folder.exists():
                folder.rename(earlier)
            draft.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)

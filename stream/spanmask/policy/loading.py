"""Reads a policy, lays it over the built-in one that it extends, and compiles it."""

import dataclasses
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spanmask.policy import selectors
from spanmask.policy.model import ACTIONS, KindSettings, PolicyFile
from spanmask.policy.names import Phrases
from spanmask.policy.places import Places
from spanmask.policy.recogniser import RecogniserSettings
from spanmask.pseudonyms import canonical
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS, Kind, bracketed
from spanmask.settings import Location, load_yaml, mistake, suggestion

BUILT_IN_POLICIES = ("default", "strict")

_TOOL_SIDES = {
    "args": "**.*args|*arguments|input|*inputs",
    "returns": "**.*result|output|*outputs|*response|content",
}


@dataclass(frozen=True)
class Policy:
    layers: tuple[PolicyFile, ...]  # later ones win
    kinds: dict[str, Kind]

    @property
    def digest(self) -> str:
        text = "".join(layer.model_dump_json(exclude_defaults=True) for layer in self.layers)
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    @property
    def recogniser(self) -> RecogniserSettings:
        return self.layers[-1].recogniser

    @property
    def unlisted(self) -> str:
        return next(layer.unlisted for layer in reversed(self.layers) if layer.unlisted)

    @property
    def leave(self) -> list[str]:
        return [value for layer in self.layers for value in layer.leave]

    def overlaid(self, **settings: object) -> "Policy":
        """This policy with some settings changed, such as `unlisted="drop"`."""
        layer = PolicyFile.model_validate({"recogniser": self.recogniser, **settings})
        return Policy((*self.layers, layer), self.kinds)

    def places(self) -> Places:
        fields = [selectors.Step(layer=rank) for rank in range(len(self.layers))]
        tools: dict[str, selectors.Step] = {}
        for rank, layer in enumerate(self.layers):
            for selector, treatment in layer.fields.items():
                fields[rank].add(selector, treatment)
            for (_, tool, side, *path), treatment in _tool_rules(layer):
                selector = ".".join([_TOOL_SIDES[side], *(f"**.{step}" for step in path)])
                label = " ".join([tool, side, *path])
                tools.setdefault(tool, selectors.Step(layer=len(self.layers))).add(selector, treatment, label)
        latest_first = self.layers[::-1]
        tables = ((table, getattr(layer, table)) for layer in latest_first for table in ("hints", "names"))
        never = Phrases(("never", layer.never) for layer in latest_first)
        return Places(self.unlisted, fields, tools, Phrases(tables), never)


def load_policy(source: str | Path = "default") -> Policy:
    """A built-in policy by name, or a file."""
    is_built_in = str(source).lower() in BUILT_IN_POLICIES
    path = Path(__file__).with_name(f"{str(source).lower()}.yaml") if is_built_in else Path(source)
    layer = load_yaml(path, PolicyFile)
    is_root = is_built_in and path.stem == "default"
    base = Policy((), BUILT_IN_KINDS) if is_root else load_policy(layer.extends)
    kinds = base.kinds | {name: _kind(path, name, settings) for name, settings in layer.kinds.items()}
    _check(path, layer, kinds)
    return Policy((*base.layers, layer), kinds)


def _kind(path: Path, name: str, settings: KindSettings) -> Kind:
    given = settings.model_dump(include={"pattern", "format", "width"}, exclude_none=True)
    if name in ACTIONS:
        raise mistake(path, ("kinds", name), "this is an action, so it cannot name a kind")
    if settings.canonical and settings.prefix:
        raise mistake(path, ("kinds", name, "prefix"), "a prefix sets the canonical form; give one of them")
    if name in BUILT_IN_KINDS:
        if settings.canonical or settings.prefix:
            raise mistake(path, ("kinds", name), "the canonical form of a built-in kind is fixed")
        return dataclasses.replace(BUILT_IN_KINDS[name], **given)
    form = canonical.FOR_USER_KINDS[settings.canonical or "words"]
    form = canonical.identifier(settings.prefix) if settings.prefix else form
    return Kind(name, form, **{"format": bracketed(name), **given})


def _tool_rules(layer: PolicyFile) -> Iterator[tuple[tuple[str, ...], str]]:
    for tool, sides in layer.tools.items():
        for side, rules in sides:
            if isinstance(rules, str):
                yield ("tools", tool, side), rules
            else:
                yield from ((("tools", tool, side, path), treatment) for path, treatment in rules.items())


def _check(path: Path, layer: PolicyFile, kinds: dict[str, Kind]) -> None:
    def one_of(location: Location, word: str, choices: list[str]) -> None:
        if word not in choices:
            hint = suggestion(word, choices) or f"; choose from {', '.join(choices)}"
            raise mistake(path, location, f"{word!r} is no kind or action that can stand here{hint}")

    rules = [(("fields", selector), treatment) for selector, treatment in layer.fields.items()]
    for location, treatment in [*rules, *_tool_rules(layer)]:
        one_of(location, treatment, [*ACTIONS, *kinds])
        try:
            selectors.split(location[-1])
        except ValueError as error:
            raise mistake(path, location, str(error)) from None
    for table in ("names", "hints", "never"):
        for treatment in getattr(layer, table):
            one_of((table, treatment), treatment, [*kinds, *["keep"] * (table != "never")])
    for label, kind in layer.recogniser.labels.items():
        one_of(("recogniser", "labels", label), kind, list(kinds))

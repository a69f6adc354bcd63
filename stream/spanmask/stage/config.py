"""The model of `spanmask.yaml`."""

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, field_validator, model_validator

from spanmask.formats.avro import AvroSettings
from spanmask.formats.document import Item
from spanmask.pseudonyms.scopes import Scope
from spanmask.pseudonyms.sources import KeySettings
from spanmask.settings import load_yaml
from spanmask.stage.connection import ANY_CASE, ONE_OR_MORE, Connection, Section

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: Any) -> float:
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", str(value).lower())):
        raise ValueError("write a duration with its unit: 30s, 15m, 6h or 90d")
    return float(parts[1]) * SECONDS[parts[2]]


def _topic(*extras: str) -> AfterValidator:
    def check(name: str) -> str:
        plain = name
        for extra in extras:
            plain = plain.replace(extra, "x")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", plain):
            allowed = " ".join([". _ -", *extras])
            raise ValueError(f"{name!r} is no topic name: use letters, digits and {allowed}")
        return name

    return AfterValidator(check)


Duration = Annotated[float, Field(gt=0), BeforeValidator(_seconds, json_schema_input_type=str)]
Topic = Annotated[str, _topic()]
TopicPattern = Annotated[str, _topic("*")]
TopicTemplate = Annotated[str, _topic("{topic}", "{match}")]


def pattern_regex(pattern: str) -> str:
    return re.escape(pattern).replace(r"\*", "(.*)")


def fill(template: str, topic: str, match: str) -> str:
    return template.format(topic=topic, match=match)


def _spelt(value: object) -> str:
    """So that 7 in the configuration is the attribute "7", and the other way round."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _each_spelt(value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    return [_spelt(one) if isinstance(one, int) else one for one in values]


Values = Annotated[
    list[str], BeforeValidator(_each_spelt, json_schema_input_type=bool | int | str | list[bool | int | str])
]


class Rule(Section):
    when: dict[str, Values] = Field(
        min_length=1, description="Span or resource attributes, each with the value or values it must have."
    )
    to: TopicTemplate

    def fits(self, item: Item) -> bool:
        return all(
            (value := item.get(key)) is not None and _spelt(value) in values
            for key, values in self.when.items()
        )


class Route(Section):
    name: str = Field(
        default="default", pattern=r"^[\w.-]+$", description="The `route` label of the metrics."
    )
    sources: Annotated[list[TopicPattern], Field(min_length=1), ONE_OR_MORE] = Field(
        alias="from", description="Raw topics. `*` stands for any run of characters."
    )
    to: TopicTemplate = Field(description="`{topic}` is the source's name, `{match}` what its `*` stood for.")
    rules: list[Rule] = Field(default=[], description="The first that fits a span sends it elsewhere.")
    dead_letters: TopicTemplate = "spanmask.dead-letters"
    format: Annotated[Literal["otlp-proto", "otlp-json", "json", "avro"], ANY_CASE] = "otlp-proto"
    avro: AvroSettings = AvroSettings()
    policy: str = Field(default="default", description="`default`, `strict` or a file.")
    scope: Scope = Scope()
    headers: Annotated[list[str], ONE_OR_MORE] = Field(
        default=[], description="Forwarded, after the patterns."
    )

    @field_validator(
        "scope", mode="before", json_schema_input_type=Scope | Literal["global", "tenant", "run"]
    )
    @classmethod
    def _reach_alone(cls, value: Any) -> Any:
        return {"reach": value.lower()} if isinstance(value, str) else value

    @field_validator("policy")
    @classmethod
    def _anchor(cls, policy: str) -> str:
        return policy if policy in ("default", "strict") else str(Path(policy).absolute())

    @model_validator(mode="after")
    def _avro_settings_are_used(self) -> Self:
        if "avro" in self.model_fields_set and self.format != "avro":
            raise ValueError("an `avro` section needs `format: avro`")
        return self

    @property
    def destinations(self) -> list[str]:
        """The templates of the topics that masked spans go to."""
        return [self.to, *(rule.to for rule in self.rules)]

    def match(self, topic: str) -> str | None:
        """What `{match}` stands for if this route reads the topic, else None."""
        for source in self.sources:
            if found := re.fullmatch(pattern_regex(source), topic):
                return found[1] if found.groups() else topic
        return None


class Listener(Section):
    host: str = Field(default="127.0.0.1", description="In a container, 0.0.0.0.")
    port: int = Field(default=9464, ge=0, le=65535, description="Serves /metrics, /healthz and /readyz.")


class Limits(Section):
    output_record: ByteSize | None = Field(
        default=None,
        ge=2048,
        description="Default: the destination's own limit, or 1 MB if we may not ask for it.",
    )
    queue: ByteSize = Field(
        default=ByteSize(4 << 20), gt=0, description="Raw bytes being masked or delivered."
    )
    dead_letters_in_a_row: int = Field(
        default=100, ge=0, description="One more, in one partition, stops the stage."
    )
    drain: Duration = Field(
        default="20s", validate_default=True, description="For work in hand, on stop or rebalance."
    )
    stall: Duration = Field(
        default="2m", validate_default=True, description="Without progress, /healthz fails."
    )
    session: Duration = Field(
        default="10s", validate_default=True, description="Until a dead instance is replaced."
    )


class TripwireSettings(Section):
    topics: Annotated[list[TopicPattern], ONE_OR_MORE] = Field(
        default=[], description="Default: all destinations."
    )
    group: str = "spanmask-tripwire"
    findings: Topic = "spanmask.findings"
    metrics_port: int = Field(default=9465, ge=0, le=65535, description="On `metrics.host`.")


class Config(Section):
    kafka: Connection
    group: str = Field(
        default="spanmask", min_length=1, description="The consumer group that instances share."
    )
    key: KeySettings = KeySettings()
    max_key_age: Duration = Field(
        default="90d", validate_default=True, description="An older key raises an alert."
    )
    raw_retention: Duration = Field(
        default="24h", validate_default=True, description="The most a raw topic may keep."
    )
    workers: int = Field(default=1, ge=0, description="Recogniser processes; 0 runs it in the stage's own.")
    routes: list[Route] = Field(min_length=1)
    limits: Limits = Limits()
    metrics: Listener = Listener()
    log_level: Annotated[Literal["debug", "info", "warning", "error"], ANY_CASE] = "info"
    tripwire: TripwireSettings = TripwireSettings()

    @model_validator(mode="after")
    def _routes_are_distinct_and_lead_nowhere_raw(self) -> Self:
        names = [route.name for route in self.routes]
        if len(set(names)) < len(names):
            raise ValueError("give each route a name of its own")
        for route in self.routes:
            for source in route.sources:
                example = source.replace("*", "any")
                if (first := self.route_for(example)) and first is not route:
                    raise ValueError(f"route {route.name!r} never gets {source!r}: {first.name!r} reads it")
                self.outputs(example)
        if self.route_for(self.tripwire.findings):
            raise ValueError(f"the tripwire's findings topic {self.tripwire.findings!r} is a raw topic")
        return self

    def route_for(self, topic: str) -> Route | None:
        return next((route for route in self.routes if route.match(topic) is not None), None)

    def outputs(self, topic: str) -> tuple[list[str], str]:
        """A raw topic's destinations, in the order of `Route.destinations`, and its dead-letter topic."""
        route = self.route_for(topic)
        assert route is not None
        *masked, dead_letters = names = [
            fill(template, topic, route.match(topic) or "")
            for template in [*route.destinations, route.dead_letters]
        ]
        for name in names:
            if reader := self.route_for(name):
                raise ValueError(
                    f"route {route.name!r} would write from {topic!r} to {name!r}, "
                    f"which route {reader.name!r} reads as a raw topic"
                )
        if dead_letters in masked:
            raise ValueError(f"route {route.name!r} sends spans and dead letters to {dead_letters!r}")
        return masked, dead_letters

    def masked_topics(self) -> dict[str, Route]:
        """Every destination, as a name or a pattern with `*`, and the route that writes it."""
        return {
            fill(template, source, "*" if "*" in source else source): route
            for route in reversed(self.routes)
            for source in route.sources
            for template in route.destinations
        }


def load_config(path: Path) -> Config:
    path = path.absolute()
    # The files that a configuration names are beside it, wherever the command is run.
    with contextlib.chdir(path.parent) if path.exists() else contextlib.nullcontext():
        return load_yaml(path, Config, environment=True)

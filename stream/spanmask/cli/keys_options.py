"""Options by which a command that is not the stage picks its keys and scope, and is given real values."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from spanmask.errors import ConfigError
from spanmask.policy.loading import Policy, load_policy
from spanmask.pseudonyms.keyring import Keyring
from spanmask.pseudonyms.scopes import Scope
from spanmask.pseudonyms.sources import KeySettings, open_keys
from spanmask.pseudonyms.values import RealValue, parse_values
from spanmask.settings import load_yaml
from spanmask.stage.config import Config, Route
from spanmask.stage.connection import Connection

Command = Callable[..., None]


class PartialConfig(Config):
    """The stage's file, or one with only the sections that the command needs."""

    kafka: Connection | None = None  # type: ignore[assignment]
    routes: list[Route] = []  # noqa: RUF012


@dataclass(frozen=True)
class Keying:
    config: PartialConfig
    key_files: Sequence[Path]
    scope: Scope

    def keys(self) -> Keyring:
        """The keys to mask with."""
        if len(self.key_files) > 1:
            raise ConfigError("give one --key-file here, or a keyring with -c")
        return _key_file(self.key_files[0]) if self.key_files else open_keys(self.config.key)

    def keyrings(self) -> list[Keyring]:
        """Every key at hand, to search with."""
        is_set = (
            self.config.key != KeySettings() or os.getenv("SPANMASK_KEY") or os.getenv("SPANMASK_KEY_FILE")
        )
        usual = [open_keys(self.config.key)] if is_set or not self.key_files else []
        return usual + [_key_file(path) for path in self.key_files]


def _key_file(path: Path) -> Keyring:
    # Unvalidated, since a validation error would be about the configuration.
    return open_keys(KeySettings.model_construct(file=path))


def _load_config(_context: click.Context, _option: click.Parameter, path: Path | None) -> PartialConfig:
    if path is None:
        return PartialConfig()
    path = path.absolute()
    with contextlib.chdir(path.parent):
        return load_yaml(path, PartialConfig, environment=True)


config_option = click.option(
    "-c",
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=_load_config,
    help="The stage's spanmask.yaml, or a file with some of its sections.",
)
_route_option = click.option("--route", metavar="NAME", help="Whose policy and scope to take from -c.")
_key_file_option = click.option(
    "--key-file",
    "key_files",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Default: the keys of -c, SPANMASK_KEY_FILE or SPANMASK_KEY.",
)
_scope_option = click.option(
    "--scope",
    type=click.Choice(["global", "tenant", "run"], case_sensitive=False),
    help="How far one value keeps its placeholder. Default: the route's, or global.",
)
_tenant_attribute_option = click.option(
    "--tenant-attribute", metavar="KEY", help="Names a span's tenant. Default: the route's, or tenant.id."
)


def keys_options(command: Command) -> Command:
    """Passes `keying: Keying`. With -c and no --policy, `policy` becomes the route's."""

    @functools.wraps(command)
    def keyed(config: PartialConfig, route: str | None, key_files: Sequence[Path], **others: Any) -> None:
        chosen = _route(config, route)
        if chosen and click.get_current_context().get_parameter_source("policy") is ParameterSource.DEFAULT:
            others["policy"] = load_policy(chosen.policy)
        given = {"reach": others.pop("scope", None), "tenant_attribute": others.pop("tenant_attribute", None)}
        scope = (chosen.scope if chosen else Scope()).model_copy(update={k: v for k, v in given.items() if v})
        command(keying=Keying(config, key_files, scope), **others)

    return config_option(_route_option(_key_file_option(keyed)))


def scope_options(command: Command) -> Command:
    """For a command with `keys_options` that masks: sets `keying.scope`."""
    return _scope_option(_tenant_attribute_option(command))


def _route(config: Config, name: str | None) -> Route | None:
    names = ", ".join(route.name for route in config.routes)
    routes = [route for route in config.routes if name in (None, route.name)]
    if name and not routes:
        raise ConfigError(f"no route {name!r}; " + (f"choose from {names}" if names else "-c names none"))
    if len({(route.policy, route.scope) for route in routes}) > 1:
        raise ConfigError(f"the routes differ in policy or scope: choose one of {names} with --route")
    return routes[0] if routes else None


values_argument = click.argument("pairs", metavar="KIND=VALUE...", nargs=-1)


def real_values(pairs: Sequence[str], policy: Policy) -> list[RealValue]:
    """The arguments and, for `-` or none, the lines of standard input."""
    given = [pair for pair in pairs if pair != "-"]
    if "-" in pairs or not pairs:
        if sys.stdin.isatty():
            click.echo("Type one KIND=VALUE a line, then Ctrl-D.", err=True)
        try:
            given += filter(str.strip, sys.stdin.buffer.read().decode("utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise ConfigError("standard input is not UTF-8 text") from None
    return parse_values(given, policy.kinds)


class Time(click.ParamType):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            moment = datetime.fromisoformat(value.upper())
        except ValueError:
            self.fail("write 2027-01-31 or 2027-01-31T09:30, in UTC unless you add an offset", param, ctx)
        return moment.replace(tzinfo=moment.tzinfo or UTC)

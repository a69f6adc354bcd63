"""`spanmask token`."""

import time
from datetime import datetime

import click

from spanmask.cli.keys_options import Keying, Time, keys_options, real_values, values_argument
from spanmask.cli.options import policy_option
from spanmask.errors import ConfigError
from spanmask.policy.loading import Policy
from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.scopes import Scope


@click.command()
@values_argument
@click.option("--at", type=Time(), help="Under the key of spans that start then. Default: now.")
@click.option("--tenant", metavar="NAME", help="In this tenant's scope.")
@click.option("--trace-id", metavar="ID", help="In this run's scope.")
@policy_option
@keys_options
def token(
    pairs: tuple[str, ...],
    at: datetime | None,
    tenant: str | None,
    trace_id: str | None,
    policy: Policy,
    keying: Keying,
) -> None:
    """Print the placeholder of each value, one a line, to search a trace store with.

    With no values, or with -, read them from standard input, which keeps them out of shell history.
    """
    key = _chosen_key(keying, at, tenant, trace_id)
    for value in real_values(pairs, policy):
        click.echo(value.kind.placeholder(key, value.text))


def _chosen_key(keying: Keying, at: datetime | None, tenant: str | None, trace_id: str | None) -> Key:
    if tenant is not None and trace_id is not None:
        raise ConfigError("give --tenant or --trace-id, not both")
    if tenant is None and trace_id is None and keying.scope.reach != "global":
        option = "--tenant" if keying.scope.reach == "tenant" else "--trace-id"
        raise ConfigError(f"the route's scope is {keying.scope.reach}: give {option}")
    scope = Scope(reach="tenant" if tenant is not None else "run" if trace_id is not None else "global")
    return scope.narrow(
        keying.keys().key_when(at.timestamp() if at else time.time()), tenant or "", trace_id or ""
    )

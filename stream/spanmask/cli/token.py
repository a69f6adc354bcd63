"""`spanmask token`."""

import time
from datetime import datetime

import click

from spanmask.audit.placeholders import stamped_keys
from spanmask.cli.keys_options import Keying, Time, keys_options, real_values, values_argument
from spanmask.cli.options import policy_option
from spanmask.cli.store_options import Where, require_whole_search, store_options
from spanmask.errors import ConfigError
from spanmask.policy.loading import Policy
from spanmask.pseudonyms.keys import Key
from spanmask.pseudonyms.scopes import Scope
from spanmask.pseudonyms.values import RealValue


@click.command()
@values_argument
@click.option("--at", type=Time(), help="Under the key of spans that start then. Default: now.")
@click.option("--tenant", metavar="NAME", help="In this tenant's scope.")
@click.option("--trace-id", metavar="ID", help="In this run's scope.")
@store_options
@policy_option
@keys_options
def token(
    pairs: tuple[str, ...],
    at: datetime | None,
    tenant: str | None,
    trace_id: str | None,
    where: Where,
    policy: Policy,
    keying: Keying,
) -> None:
    """Print the placeholder of each value, one a line, to search a trace store with.

    Given a store, print them under every key and scope that its spans are stamped with.
    With no values, or with -, read them from standard input, which keeps them out of shell history.
    """
    values = real_values(pairs, policy)
    if not where.is_given:
        _print(values, [_chosen_key(keying, at, tenant, trace_id)])
    elif (at, tenant, trace_id) != (None, None, None):
        raise ConfigError("a store's stamps choose the keys: leave out --at, --tenant and --trace-id")
    else:
        store = where.open(keying)
        keys, missing = stamped_keys(keying.keyrings(), store.stamps())
        _print(values, keys)
        require_whole_search(store, missing)


def _print(values: list[RealValue], keys: list[Key]) -> None:
    for value in values:
        for key in keys:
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

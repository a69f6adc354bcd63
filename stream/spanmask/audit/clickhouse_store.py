"""Erasure and purging in ClickHouse, in the tables of the Collector's exporter.

Every name and value from outside is a bound parameter.
"""

import contextlib
import json
import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from spanmask.audit.stores import CONVERSATION_KEYS, KEY_ID_PATTERN, Candidate, Entry, Store, conversations_of
from spanmask.errors import ConfigError, SpanmaskError
from spanmask.formats.document import KEY_ID_STAMP
from spanmask.pseudonyms.kms import import_extra
from spanmask.pseudonyms.scopes import SCOPE_PATTERN, SCOPE_STAMP

DEFAULT_TABLES = ("otel_traces", "otel_logs")
MAX_SERVER_NEEDLES = 5000
NEEDLES_PER_CALL = 255  # all that multiSearchAny takes
ROWS_PER_DELETE = 1000  # the server allows a parameter 128 KiB

_ROLES = {"SpanAttributes": "span", "LogAttributes": "log"}
_PATIENCE_SECONDS = 6 * 3600  # a deletion rewrites parts, and says nothing until it is done


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    attributes: str  # the column
    has_maps: bool  # or else JSON columns, with the exporter's `json: true`
    text_columns: Sequence[str]

    @property
    def parameters(self) -> dict[str, object]:
        return {"table": self.name} | {f"column{n}": name for n, name in enumerate(self.text_columns)}

    @property
    def text(self) -> str:
        """SQL for all of a row's text."""
        columns = (f"ifNull(toString({{column{n}:Identifier}}), '')" for n in range(len(self.text_columns)))
        return f"concatWithSeparator('\\n', {', '.join(columns)})"

    @property
    def fingerprint(self) -> str:
        """SQL that tells rows apart, as ids do not: the log records of one span share theirs."""
        return f"sipHash64(toUnixTimestamp64Nano(Timestamp), {self.text})"

    def attribute(self, parameter: str) -> str:
        """SQL for the attribute that the parameter names, on the row or else on its resource."""
        name = f"{{{parameter}:String}}"
        own, shared = (
            f"{column}[{name}]" if self.has_maps else f"ifNull(toString(getSubcolumn({column}, {name})), '')"
            for column in (self.attributes, "ResourceAttributes")
        )
        return f"if({own} != '', {own}, {shared})"


class ClickHouseStore(Store):
    def __init__(self, url: str, tables: Sequence[str] = (), tenant_attribute: str = "tenant.id") -> None:
        self._library = import_extra("clickhouse_connect", "clickhouse")
        logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)  # it logs what it also raises
        with self._errors():
            self._client = self._library.get_client(**_connection(url))
        database = next(self._rows("SELECT currentDatabase()", {}))[0]
        super().__init__(f"clickhouse:{database}")
        self._tenant_attribute = tenant_attribute
        found = {name: self._table(name) for name in tables or DEFAULT_TABLES}
        self.tables = [table for table in found.values() if table]
        if len(self.tables) < (len(found) if tables else 1):
            absent = " or ".join(name for name, table in found.items() if not table)
            raise ConfigError(f"the database {database} has no table {absent}: check the URL and --table")

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        from urllib3.exceptions import HTTPError

        try:
            yield
        except (self._library.driver.exceptions.Error, HTTPError) as error:
            raise SpanmaskError(f"ClickHouse: {str(error)[:400]}") from None

    def _rows(self, query: str, parameters: Mapping[str, object]) -> Iterator[Any]:
        with self._errors():
            answer = self._client.raw_stream(query, parameters, fmt="JSONCompactEachRow")
            with contextlib.closing(answer):
                for line in answer:
                    # A query that fails after its first rows ends with the error in their place.
                    if not line.startswith(b"[") or line.startswith(b'["Code: '):
                        raise SpanmaskError("ClickHouse broke off its answer; its log says why")
                    yield json.loads(line.decode("utf-8", "replace"))

    def _table(self, name: str) -> Table | None:
        query = (
            "SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = {t:String}"
        )
        if not (types := dict(self._rows(query, {"t": name}))):
            return None
        attributes = next((column for column in _ROLES if column in types), None)
        if not attributes or not types.keys() >= {"Timestamp", "TraceId", "SpanId", "ResourceAttributes"}:
            raise ConfigError(f"{name} is not a traces or logs table of the Collector's exporter")
        text_columns = [column for column, type_ in types.items() if re.search("String|JSON", type_)]
        return Table(name, attributes, types[attributes].startswith("Map"), text_columns)

    def stamps(self) -> set[str]:
        stamps: set[str] = set()
        self.unstamped = 0
        for table in self.tables:
            query = (
                f"SELECT {table.attribute('key_id')} AS key_id, {table.attribute('scope')} AS scope, count() "
                "FROM {table:Identifier} GROUP BY key_id, scope"
            )
            names = {"table": table.name, "key_id": KEY_ID_STAMP, "scope": SCOPE_STAMP}
            for key_id, scope, count in self._rows(query, names):
                stamps.update((key_id, scope))
                self.unstamped += 0 if key_id else int(count)
        return set(filter(re.compile(f"{KEY_ID_PATTERN}|{SCOPE_PATTERN}").fullmatch, stamps))

    def search(self, needles: Collection[str]) -> Iterator[Candidate]:
        # With many needles, as the `run` scope brings, reading each row once is the faster way.
        # Nor can the server look for an attribute's name: a JSON column spells a.b as nested objects.
        on_server = len(needles) <= MAX_SERVER_NEEDLES and set(CONVERSATION_KEYS).isdisjoint(needles)
        names = {f"name{n}": name for n, name in enumerate([self._tenant_attribute, *CONVERSATION_KEYS])}
        batches = {
            f"needles{n}": batch for n, batch in enumerate(_batches(sorted(needles), NEEDLES_PER_CALL))
        }
        for table in self.tables:
            query = (
                f"SELECT {table.text} AS whole_text, {table.fingerprint}, toUnixTimestamp64Nano(Timestamp), "
                f"TraceId, SpanId, {', '.join(map(table.attribute, names))} FROM {{table:Identifier}}"
            )
            parameters, role = {**table.parameters, **names}, _ROLES[table.attributes]
            if on_server:
                calls = (f"multiSearchAny(whole_text, {{{batch}:Array(String)}})" for batch in batches)
                query += f" WHERE {' OR '.join(calls)}"
                parameters |= batches
            for text, fingerprint, nanos, trace_id, span_id, tenant, *ids in self._rows(query, parameters):
                conversations, handle = conversations_of(tenant, ids), (table, int(nanos), int(fingerprint))
                yield Candidate(Entry(table.name, role, trace_id, span_id, conversations, handle), text)

    def delete(self, entries: Sequence[Entry]) -> None:
        handles: list[Any] = [entry.handle for entry in entries]
        for table in self.tables:
            rows = [handle[1:] for handle in handles if handle[0] is table]
            for batch in _batches(rows, ROWS_PER_DELETE):
                times, fingerprints = map(list, zip(*batch, strict=True))
                condition = (
                    "toUnixTimestamp64Nano(Timestamp) IN {times:Array(Int64)} "
                    f"AND {table.fingerprint} IN {{fingerprints:Array(UInt64)}}"
                )
                self.delete_where(table, condition, {"times": times, "fingerprints": fingerprints})

    def count_where(self, table: Table, condition: str, parameters: Mapping[str, object]) -> int:
        query = f"SELECT count() FROM {{table:Identifier}} WHERE {condition}"
        return int(next(self._rows(query, {**table.parameters, **parameters}))[0])

    def delete_where(self, table: Table, condition: str, parameters: Mapping[str, object]) -> None:
        """A mutation, which rewrites the parts: DELETE FROM would only hide the rows until a merge."""
        query = f"ALTER TABLE {{table:Identifier}} DELETE WHERE {condition} SETTINGS mutations_sync = 2"
        with self._errors():
            self._client.command(query, {**table.parameters, **parameters})


def _batches(members: list[Any], size: int) -> Iterator[list[Any]]:
    return (members[at : at + size] for at in range(0, len(members), size))


def _connection(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return {
                "dsn": url,
                "interface": parts.scheme,
                "password": "" if parts.password else os.environ.get("CLICKHOUSE_PASSWORD", ""),
                "send_receive_timeout": _PATIENCE_SECONDS,
                "autogenerate_session_id": False,
            }
    except ValueError:
        pass
    raise ConfigError("write ClickHouse's HTTP address as http[s]://[USER@]HOST[:PORT]/DATABASE")

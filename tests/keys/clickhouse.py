"""ClickHouse's real engine, from chdb, behind as much of its HTTP interface as the client uses."""

import base64
import email
import json
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

PASSWORD = "p@ss word"
AUTHORIZATION = "Basic " + base64.b64encode(f"default:{PASSWORD}".encode()).decode()

# The columns, partitions and order of the tables that the Collector's exporter creates, as of v0.165.0.
TABLES = {
    "otel_traces": """(Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String,
        TraceState String, SpanName LowCardinality(String), SpanKind LowCardinality(String),
        ServiceName LowCardinality(String), ResourceAttributes {0}, ScopeName String, ScopeVersion String,
        SpanAttributes {0}, Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
        Events Nested(Timestamp DateTime64(9), Name LowCardinality(String), Attributes {0}),
        Links Nested(TraceId String, SpanId String, TraceState String, Attributes {0}))
        ENGINE = MergeTree PARTITION BY toDate(Timestamp)
        ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))""",
    "otel_logs": """(Timestamp DateTime64(9), TraceId String, SpanId String, TraceFlags UInt8,
        SeverityText LowCardinality(String), SeverityNumber UInt8, ServiceName LowCardinality(String),
        Body String, ResourceSchemaUrl LowCardinality(String), ResourceAttributes {0},
        ScopeSchemaUrl LowCardinality(String), ScopeName String, ScopeVersion LowCardinality(String),
        ScopeAttributes {0}, LogAttributes {0}, EventName String,
        `__otel_materialized_k8s.pod.name` LowCardinality(String) MATERIALIZED ServiceName)
        ENGINE = MergeTree PARTITION BY toDate(Timestamp)
        ORDER BY (toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp)""",
}
MAP = "Map(LowCardinality(String), String)"


class Database:
    def __init__(self, port, name, attributes_type=MAP):
        self.url, self._endpoint = f"http://127.0.0.1:{port}/{name}", f"http://127.0.0.1:{port}/"
        self.sql(f"CREATE DATABASE {name}")
        self._endpoint += f"?database={name}"
        for table, definition in TABLES.items():
            self.sql(f"CREATE TABLE {table} {definition.format(attributes_type)}")

    def sql(self, query):
        request = urllib.request.Request(self._endpoint, query.encode(), {"Authorization": AUTHORIZATION})
        with urllib.request.urlopen(request) as response:
            return response.read().decode().splitlines()

    def insert(self, table, rows):
        self.sql(f"INSERT INTO {table} FORMAT JSONEachRow\n" + "\n".join(map(json.dumps, rows)))

    def load(self, items):
        """Spans and log records, as the exporter would insert them."""
        self.insert("otel_traces", [_row(item) for item in items if item.role == "span"])
        self.insert("otel_logs", [_row(item) for item in items if item.role == "log"])

    def rows(self):
        return sorted(row for table in TABLES for row in self.sql(f"SELECT * FROM {table}"))


def _row(item):
    own, shared = ({k: str(v) for k, v in part.attributes.items()} for part in (item, item.resource))
    fields = {key: value for key, value, _ in item.members}
    time = f"{item.start_nanos // 10**9}.{item.start_nanos % 10**9:09}"
    row = {"Timestamp": time, "TraceId": item.trace_id, "SpanId": item.span_id, "ResourceAttributes": shared}
    if item.role == "log":
        return row | {"Body": fields["body"], "LogAttributes": own}
    status = {key: value for key, value, _ in fields.get("status", ())}
    return row | {
        "SpanName": fields["name"],
        "SpanAttributes": own,
        "StatusMessage": status.get("message", ""),
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fields = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get_content_type() == "multipart/form-data":  # how the client sends long parameters
            form = email.message_from_string(f"Content-Type: {self.headers['Content-Type']}\n\n{body}")
            for part in form.get_payload():
                fields[part.get_param("name", header="Content-Disposition")] = part.get_payload()
            body = ""
        query = fields.get("query", "") + body
        parameters = {name[6:]: value for name, value in fields.items() if name.startswith("param_")}
        _, found, output = query.rpartition("\n FORMAT ")
        try:
            if self.headers["Authorization"] != AUTHORIZATION:
                raise PermissionError("Authentication failed")
            if any(len(value) > 128 * 1024 for value in parameters.values()):
                raise ValueError("Field value too long")
            self.server.session.query(f"USE {fields.get('database', 'default')}")
            result = self.server.session.query(query, output if found else "TSV", params=parameters)
            status, answer = 200, result.bytes()
        except Exception as error:
            status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST


def serve(folder, port):
    from chdb.session import Session

    session = Session(folder)
    server = HTTPServer(("127.0.0.1", port), Handler)
    server.session = session
    server.serve_forever()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))

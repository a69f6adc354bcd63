"""The part of Confluent Schema Registry's published REST API that serialisers and readers use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient

USER, PASSWORD = "stage", "open:sesame"


class LoopbackRegistry(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.settings = {"url": self.url, "username": USER, "password": PASSWORD}
        self.schemas, self.requests = [], []
        self.outage = None  # a status and a body to answer everything with

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def client(self):
        return SchemaRegistryClient({"url": self.url, "basic.auth.user.info": f"{USER}:{PASSWORD}"})

    def answer(self, method, path, body):
        match method, path:
            case "POST", ["subjects", subject, "versions"]:
                version = 1 + sum(schema["subject"] == subject for schema in self.schemas)
                ids = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "version": version}
                self.schemas.append({**body, **ids, "subject": subject})
                return 200, self.schemas[-1]
            case "GET", ["schemas", "ids" | "guids" as kind, wanted]:
                for schema in self.schemas:
                    if str(schema[kind[:-1]]) == wanted:
                        return 200, {
                            k: schema[k] for k in ("schema", "schemaType", "references") if k in schema
                        }
                return 404, {"error_code": 40403, "message": f"Schema {wanted} not found"}
            case "GET", ["subjects", subject, "versions", version]:
                for schema in self.schemas:
                    if (schema["subject"], str(schema["version"])) == (subject, version):
                        return 200, schema
                return 404, {"error_code": 40401, "message": "Subject not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        path = [unquote(step) for step in urlsplit(self.path).path.strip("/").split("/")]
        self.server.requests.append((self.command, *path))
        if (
            self.headers["Authorization"]
            != f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"
        ):
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, answer = self.server.outage or self.server.answer(self.command, path, body)
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

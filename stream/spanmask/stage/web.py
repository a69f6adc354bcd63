"""A small HTTP server for metrics and probes, on threads of its own."""

import contextlib
import errno
import logging
import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import disable_created_metrics

from spanmask.errors import ConfigError
from spanmask.stage.config import Listener
from spanmask.stage.logs import log


@contextlib.contextmanager
def serving(
    listener: Listener, answer: Callable[[str], tuple[HTTPStatus, bytes]], *, insist: bool
) -> Iterator[None]:
    """`answer` gives the status and the body for a path. Without `insist`, any free port will do."""
    disable_created_metrics()  # type: ignore[no-untyped-call]

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = answer(self.path.partition("?")[0])
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None: ...

    try:
        server = ThreadingHTTPServer((listener.host, listener.port), Handler)
    except OSError as error:
        cause = f"cannot serve metrics on {listener.host}:{listener.port}: {error.strerror}"
        if insist or error.errno != errno.EADDRINUSE:
            raise ConfigError(cause) from None
        # A second instance on one machine is no reason to leave spans unmasked.
        server = ThreadingHTTPServer((listener.host, 0), Handler)
        log(logging.WARNING, cause)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    log(logging.INFO, "serving metrics", url=f"http://{listener.host}:{server.server_port}/metrics")
    with server:
        try:
            yield
        finally:
            server.shutdown()

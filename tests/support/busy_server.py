"""A server that turns requests away with the given answers, and after those accepts each."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def busy_server(*refusals, tls=None):
    """A refusal is a status with its headers. Gives the address, and the time of each request."""
    answers = iter(refusals)
    arrivals = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            arrivals.append(time.monotonic())
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers = next(answers, (200, {}))
            self.send_response_only(status)
            for name, value in (headers | {"Content-Length": 2, "Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"[]")

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", arrivals
        finally:
            server.shutdown()

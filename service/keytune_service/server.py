"""Starts the store, the worker and the web server, and stops them in turn."""

import socket
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack

import uvicorn

from keytune import KeytuneError
from keytune_service.api.app import create_app
from keytune_service.home import Environment, Home
from keytune_service.store.store import open_store
from keytune_service.worker import Worker

_SHUTDOWN_SECONDS = 5
_MAX_CLIENT_MESSAGE_BYTES = 4096


def serve(host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, which uvicorn then raises again."""
    environment = Environment()
    home = Home(environment.home.expanduser())
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(home))
            token = environment.token.get_secret_value().strip() if environment.token else None
            source = "KEYTUNE_TOKEN" if token else home.token_file
            token = token or home.stored_token()
        except (OSError, sqlite3.Error) as error:
            raise KeytuneError(f"Cannot keep state in {home.root}: {error}. Check KEYTUNE_HOME.") from error
        listener = stack.enter_context(_listen(host, port))
        app = create_app(store, stack.enter_context(Worker(store)), token)

        announce(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        announce(f"The owner's token is in {source}")
        config = uvicorn.Config(
            app,
            log_level="warning",  # the access log would hold whatever a client puts in an address
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            ws_max_size=_MAX_CLIENT_MESSAGE_BYTES,
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise KeytuneError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on its own sockets
    return listener

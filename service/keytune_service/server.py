"""Starts the store, the worker and the web server, and stops them in turn."""

import logging
import socket
import sqlite3
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import uvicorn

from keytune import InputError, KeytuneError
from keytune.files.draft import replacing
from keytune.heap import share_one_heap
from keytune_service.access.hosts import Hosts, url_of
from keytune_service.access.pairing import page_link
from keytune_service.api.app import create_app
from keytune_service.api.service import Service
from keytune_service.environment import read_environment
from keytune_service.home import Home
from keytune_service.janitor import Janitor
from keytune_service.store.store import open_store
from keytune_service.transport import socket_protocol
from keytune_service.wire import Address
from keytune_service.worker import Worker

_SHUTDOWN_SECONDS = 5
_MAX_CLIENT_MESSAGE_BYTES = 4096
_SWITCH_SECONDS = 0.0005
_MAX_URLS = 4


def serve(
    host: str | None,
    port: int,
    announce: Callable[[str], None],
    *,
    lan: bool = False,
    allowed_hosts: Sequence[str] = (),
    certfile: Path | None = None,
    keyfile: Path | None = None,
    on_page: Callable[[str], None] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM, which uvicorn then raises again.

    Once it serves, `on_page` gets a link that signs in a browser on this machine.
    """
    if keyfile and not certfile:
        raise InputError("--keyfile needs --certfile.")
    share_one_heap()
    environment = read_environment()
    host = host or ("0.0.0.0" if lan else "127.0.0.1")
    home = Home(environment.home.expanduser())
    hosts = Hosts(host, allowed_hosts, lan=lan)
    token = environment.token.get_secret_value().strip() if environment.token else ""
    if not (token.isascii() and token.isprintable()):
        raise InputError("KEYTUNE_TOKEN must be printable ASCII, or no client could send it.")
    source = "KEYTUNE_TOKEN" if token else home.token_file
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(home, environment))
            token = token or home.stored_token()
        except (OSError, sqlite3.Error) as error:
            raise KeytuneError(f"Cannot keep state in {home.root}: {error}. Check KEYTUNE_HOME.") from error
        fingerprint = None
        if lan or certfile:
            certfile, fingerprint = _certificate(home, hosts, certfile, keyfile)
        listener = stack.enter_context(_listen(host, port))
        scheme = "https" if certfile else "http"
        port = listener.getsockname()[1]

        def address() -> Address:
            urls = [url_of(scheme, name, port) for name in hosts.reachable()[:_MAX_URLS]]
            return Address(urls=urls, fingerprint=fingerprint)

        def greet() -> None:
            announce(f"Serving on {' and '.join(address().urls)}")
            announce(f"The owner's token is in {source}")
            _tell_of_orphans(home, announce)
            if fingerprint:
                announce(f"The certificate's SHA-256 is {fingerprint}. To let a phone in, run: keytune pair")
            elif not hosts.is_loopback:
                announce("Traffic is not encrypted. Beyond this machine, use --lan.")
            # What is printed may end up in a log, so it holds a code that soon ends, and never a token.
            code, expires = service.pairing.invite_to_page()
            url = local.urls[0] if hosts.is_loopback else address().urls[0]
            announce(f"Open the page with this link. It works once, until {expires.astimezone():%H:%M %Z}:")
            announce(f"  {page_link(url, code)}")
            if certfile == home.certificate:
                announce("A browser will warn about the certificate, since keytune made it itself.")
            if on_page:
                code, _ = service.pairing.invite_to_page()
                on_page(page_link(local.urls[0], code))

        with replacing(home.address_file) as out:
            local = Address(urls=[url_of(scheme, hosts.local, port)], fingerprint=fingerprint)
            out.write(local.model_dump_json().encode())
        stack.callback(home.address_file.unlink, missing_ok=True)
        # A request takes the interpreter dozens of times, and by default waits 5 ms for the worker each time.
        sys.setswitchinterval(_SWITCH_SECONDS)
        janitor = stack.enter_context(Janitor(store))
        worker = stack.enter_context(Worker(store))
        service = Service(store, worker, janitor, token, address)

        @asynccontextmanager
        async def lifespan(_: object) -> AsyncIterator[None]:
            greet()
            yield
            worker.stop()  # after a SIGTERM, the process ends before the stack unwinds

        config = uvicorn.Config(
            create_app(service, token, hosts, lifespan),
            http="h11",
            # Windows' default loop stops listening for good if a client hangs up while it is accepted.
            loop="asyncio:SelectorEventLoop",
            lifespan="on",
            log_level=logging.ERROR,  # below that it logs addresses, and every stranger's bad request
            proxy_headers=False,
            ssl_certfile=certfile,
            ssl_keyfile=keyfile,
            ssl_context_factory=_without_tickets if certfile else None,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            ws=socket_protocol(environment.stall_s),
            ws_max_size=_MAX_CLIENT_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # each subscriber would have its own compressor
        )
        uvicorn.Server(config).run([listener])


def _without_tickets(_: uvicorn.Config, default: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    """TLS 1.3 sends them after its handshake, and a websockets client that writes just then can hang."""
    context = default()
    context.num_tickets = 0
    return context


def _tell_of_orphans(home: Home, announce: Callable[[str], None]) -> None:
    orphans = home.orphans()
    if orphans:
        announce(
            f"The database {home.database} was found missing or empty. The model files that it named are "
            f"kept: {len(orphans)} in {orphans[0].parent}, which orphans.txt lists. To have its sessions and "
            "text back, stop the server and restore it from a backup. Otherwise, copy out what you want of "
            "those files, and delete them."
        )


def _certificate(home: Home, hosts: Hosts, certfile: Path | None, keyfile: Path | None) -> tuple[Path, str]:
    from keytune_service.access import certificate  # loopback needs no cryptography

    if not certfile and not home.certificate.exists():
        certificate.make_certificate(home.certificate, hosts.all())
    certfile = certfile or home.certificate
    return certfile, certificate.checked_fingerprint(certfile, keyfile)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise KeytuneError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on its own sockets
    return listener

"""The commands with which the owner talks to their running server."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from http import HTTPStatus
from urllib.parse import urlencode

import segno
from pydantic import ValidationError

from keytune import InputError, KeytuneError
from keytune_service.access.pairing import page_link
from keytune_service.cli import display
from keytune_service.client import Client, Refused
from keytune_service.environment import read_environment
from keytune_service.home import Home
from keytune_service.wire import Address, Invitation


def show_status() -> None:
    with _own_server() as client:
        client.call(dict[str, str], "GET", "/health")
        display.say(display.out, f"Serving on {client.url}")


def show_sessions(as_json: bool) -> None:
    with _own_server() as client:
        sessions = client.sessions()
    if as_json:
        print(json.dumps([session.model_dump(mode="json") for session in sessions]))
        return
    for s in sessions:
        state = f"{s.example_count:,} examples, version {s.current_version}{', revoked' * s.revoked}"
        display.say(display.out, f"{s.id}  made {s.created:%Y-%m-%d}, {state}")
    if not sessions:
        display.say(display.out, "There are no sessions. To let a phone in, run: keytune pair")


def is_server_running() -> bool:
    return _address_of(_own_home()) is not None


def new_page_link() -> tuple[str, datetime]:
    """And when it expires."""
    with _own_server() as client:
        invitation = client.invite(page=True)
    return page_link(invitation.urls[0], invitation.code), invitation.expires


def show_page_link() -> None:
    link, expires = new_page_link()
    display.say(display.out, link)
    display.say(display.err, f"It works once, until {expires.astimezone():%H:%M}.")


def revoke(session: str) -> None:
    with _own_server() as client:
        client.revoke(session)
    display.say(display.out, f"Revoked. Its text stays; to pair again, run: keytune pair --session {session}")


def pair(options: dict[str, str | float], url: str | None, as_json: bool) -> None:
    with _own_server() as client:
        invitation = client.invite(**options)
    invitation.urls = [url] if url else invitation.urls
    if as_json:
        print(json.dumps(invitation.model_dump(mode="json") | {"uri": _uri(invitation)}))
        return
    display.show_qr(segno.make(_uri(invitation), error="l", micro=False).matrix_iter(border=2))
    lines = [
        *(f"address      {url}" for url in invitation.urls),
        f"code         {invitation.code}",
        f"fingerprint  {invitation.fingerprint or 'none: without --lan, traffic is not encrypted'}",
        f"It works once, until {invitation.expires.astimezone():%H:%M}.",
    ]
    for line in lines:
        display.say(display.out, line)


def _uri(invitation: Invitation) -> str:
    fields = invitation.model_dump(include={"code", "fingerprint"}, exclude_none=True)
    return f"keytune://pair?{urlencode({'url': invitation.urls} | fields, doseq=True, safe=':/')}"


def _own_home() -> Home:
    return Home(read_environment().home.expanduser())


def _address_of(home: Home) -> Address | None:
    try:
        address = Address.model_validate_json(home.address_file.read_bytes())
        return address if home.is_claimed else None  # a server that was killed leaves its port to anyone
    except (OSError, ValidationError):
        return None


@contextmanager
def _own_server() -> Iterator[Client]:
    home = _own_home()
    address = _address_of(home)
    if not address:
        raise KeytuneError(f"No server is running on {home.root}. Start one with: keytune serve")
    given = read_environment().token
    token = given.get_secret_value() if given else ""
    with suppress(OSError):  # the server then refuses, and that is explained below
        token = token or home.token_file.read_text()
    with Client(address.urls[0], token.strip(), fingerprint=address.fingerprint, patience=0) as client:
        try:
            yield client
        except Refused as refusal:
            if refusal.problem.status == HTTPStatus.UNAUTHORIZED:
                raise InputError(
                    "The server has another token. Set KEYTUNE_TOKEN as it was set for it."
                ) from None
            raise InputError(str(refusal)) from None

"""The names by which the server may be addressed.

A web page can make its own name resolve to this machine, and so reach it through the owner's browser.
Its requests then bear that name as their Host, or as their Origin.
"""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

import ifaddr

from keytune import InputError

LOOPBACK = "localhost", "127.0.0.1", "::1"
_WILDCARDS = "0.0.0.0", "::", ""
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


class Hosts:
    def __init__(self, bound: str, extra: Iterable[str], *, lan: bool) -> None:
        self._extra = [_checked(host) for host in extra]
        self._bound = bound.lower()
        self._lan = lan

    @property
    def local(self) -> str:
        """By which this machine itself reaches the server."""
        return {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(self._bound, self._bound)

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self._bound)

    def reachable(self) -> list[str]:
        """What to tell another device, the best first."""
        if self._bound not in _WILDCARDS:
            return [*self._extra, self._bound]
        own = [host for host in _own_addresses() if self._lan and (":" in host) == (self._bound == "::")]
        return [*self._extra, *own] or [self.local]

    def all(self) -> set[str]:
        name = socket.gethostname().lower()
        own = [*_own_addresses(), *filter(_NAME.fullmatch, (name, f"{name}.local"))] if self._lan else []
        return {*LOOPBACK, self.local, *self._extra, *own}

    def allow_host(self, header: str) -> bool:
        """The port is not checked, since a container or a tunnel changes it."""
        host = _host_of(f"//{header}")
        return host in (*LOOPBACK, self.local, *self._extra) or host in self.all()  # a lease may have changed

    def allow_origin(self, origin: str, scheme: str, host: str) -> bool:
        """Only the server's own pages, also where a proxy under an allowed name stands before it."""
        own = f"{scheme.replace('ws', 'http')}://{host}"
        return origin.lower() == own.lower() or _host_of(origin) in self._extra


def url_of(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def for_another_device(urls: Iterable[str]) -> str | None:
    """The first that does not lead each device back to itself."""
    return next((url for url in urls if not _is_loopback(_host_of(url) or "localhost")), None)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _host_of(url: str) -> str | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.username is None:
            return parts.hostname.removesuffix(".")
    return None


def _checked(host: str) -> str:
    with suppress(ValueError):
        return str(ip_address(host.strip("[]")))
    name = _host_of(host if "//" in host else f"//{host}")
    if name and _NAME.fullmatch(name):
        return name
    raise InputError(f"--allow-host: {host!r} is neither an address nor a name in ASCII.")


def _own_addresses() -> list[str]:
    """Those of a home network come first."""
    found = (
        ip_address(a.ip if isinstance(a.ip, str) else a.ip[0])
        for card in ifaddr.get_adapters()
        for a in card.ips
    )
    usable = [str(address) for address in found if not (address.is_loopback or address.is_link_local)]
    return sorted(usable, key=lambda address: not address.startswith("192.168."))

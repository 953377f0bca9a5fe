"""`keytune app`: the page in the owner's browser, from a server that is running or is started for it."""

import socket
import threading
import time
import webbrowser

from keytune import KeytuneError
from keytune_service.cli import display, owner
from keytune_service.cli.importing import lasting_imports
from keytune_service.errors import AlreadyRunning

_START_SECONDS = 60
_POLL_SECONDS = 0.2


def run_app(port: int, *, lan: bool) -> None:
    if not owner.is_server_running():
        with lasting_imports():
            from keytune_service import server  # a second start need not wait for FastAPI

        try:
            server.serve(None, _free_or_any(port), _say, lan=lan, on_page=_show_own_page)
            return
        except AlreadyRunning:
            pass  # another start, a moment ago, has won
    link = _link_once_started()
    if lan and not link.startswith("https:"):
        _say("keytune is already running for this computer alone. To let phones in, stop it first.")
    _say(f"keytune is already running. If its page does not open, use this link: {link}")
    webbrowser.open(link)


def _show_own_page(link: str) -> None:
    _say("Keep this window open while you use the page. To stop, close it or press Ctrl-C.")
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _link_once_started() -> str:
    deadline = time.monotonic() + _START_SECONDS
    while not owner.is_server_running():
        if time.monotonic() > deadline:
            raise KeytuneError("Another keytune has begun to start, but does not serve. Close its window.")
        time.sleep(_POLL_SECONDS)
    link, _ = owner.new_page_link()
    return link


def _free_or_any(port: int) -> int:
    """The usual port lets an open page find the server again. But any is better than an error."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port


def _say(message: str) -> None:
    display.say(display.out, message)

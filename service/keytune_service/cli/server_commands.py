"""The commands that run the server, and that talk to it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from keytune_service.cli import display
from keytune_service.cli.importing import lasting_imports
from keytune_service.cli.options import JsonOption, exit_status

_PORT = 8737
_LanOption = Annotated[
    bool, typer.Option("--lan", help="Serve the local network, over TLS with a self-signed certificate.")
]


def app(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="If it is taken, a free one is used.")
    ] = _PORT,
    lan: _LanOption = False,
) -> None:
    """Open the page in your browser, and serve it.

    If the server is running already, this only opens the page again.
    """
    from keytune_service.cli import browser  # as in serve

    with exit_status(), suppress(KeyboardInterrupt):
        browser.run_app(port, lan=lan)


def serve(
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="By default 127.0.0.1, and with --lan every address.", show_default=False
        ),
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = _PORT,
    lan: _LanOption = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Answer to this name or address too. Repeatable.")
    ] = None,
    certfile: Annotated[Path | None, typer.Option(metavar="PEM", help="A certificate of your own.")] = None,
    keyfile: Annotated[Path | None, typer.Option(metavar="PEM", help="Its key, if kept apart.")] = None,
) -> None:
    """Run the page and the HTTP service.

    It prints the page's link. KEYTUNE_HOME holds its state, and KEYTUNE_TOKEN sets the owner's token.
    """
    with lasting_imports():
        from keytune_service import server  # FastAPI takes longer to import than other commands to run

    with exit_status(), suppress(KeyboardInterrupt):  # being stopped is how a server ends well
        server.serve(
            host,
            port,
            lambda message: display.say(display.out, message),
            lan=lan,
            allowed_hosts=allow_host or (),
            certfile=certfile,
            keyfile=keyfile,
        )


def page() -> None:
    """Print a new link to the running server's page."""
    from keytune_service.cli import owner  # as in serve

    with exit_status():
        owner.show_page_link()


def pair(
    session: Annotated[str | None, typer.Option(metavar="ID", help="Pair with this session again.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="A new session's base model.")] = None,
    keep_days: Annotated[float | None, typer.Option(metavar="X", help="Let its text expire.")] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="The address to show, if the server cannot know it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a QR code that lets one phone into the running server."""
    from keytune_service.cli import owner

    options = {"session": session, "model": model, "keep_days": keep_days}
    with exit_status():
        owner.pair({name: value for name, value in options.items() if value is not None}, url, as_json)


def sessions(as_json: JsonOption = False) -> None:
    """List the running server's sessions."""
    from keytune_service.cli import owner

    with exit_status():
        owner.show_sessions(as_json)


def revoke(
    session: Annotated[str, typer.Argument(metavar="SESSION", help="Its id, from keytune sessions.")],
) -> None:
    """Shut a phone out of its session.

    The text and the versions stay.
    """
    from keytune_service.cli import owner

    with exit_status():
        owner.revoke(session)


def status() -> None:
    """Check that the server of this KEYTUNE_HOME answers."""
    from keytune_service.cli import owner

    with exit_status():
        owner.show_status()

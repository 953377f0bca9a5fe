"""The commands. Exit status: 0 done, 1 failed, 2 bad usage or input, 3 nothing better, 130 interrupted."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

import keytune
from keytune.pretraining.blank import SIZES
from keytune.settings import TUNING_ONLY
from keytune_service.cli import display
from keytune_service.cli.flags import with_settings_flags
from keytune_service.cli.progress import following
from keytune_service.cli.tuning import kept_for, stopping_between_steps

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which hold a person's text
)

ModelOption = Annotated[
    Path | None, typer.Option("--model", metavar="GGUF", help="By default, the bundled starter.")
]
SenderOption = Annotated[str | None, typer.Option(metavar="NAME", help="Whose messages to take from a chat.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EventsOption = Annotated[bool, typer.Option("--json", help="Print one event a line.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Print a line for each step.")]
SecretsOption = Annotated[
    bool, typer.Option("--keep-secrets", help="Train also on what looks like a password or a number.")
]


@app.command()
@with_settings_flags()
def tune(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Text, CSV, JSON, or a WhatsApp or Telegram export. - is stdin."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The tuned model.")],
    model: ModelOption = None,
    adapter: Annotated[
        Path | None, typer.Option(metavar="OUT-lora.gguf", help="Save the adapter too: a LoRA for llama.cpp.")
    ] = None,
    sender: SenderOption = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="PHRASE", help="Leave out messages that hold it. Repeatable.")
    ] = None,
    keep_secrets: SecretsOption = False,
    go_on: Annotated[
        bool,
        typer.Option(
            "--continue", help="Go on from the output of a run that had a --time-budget or --adapter."
        ),
    ] = False,
    verbose: VerboseOption = False,
    as_json: EventsOption = False,
    **options: Any,
) -> None:
    """Train on your messages, and write the model if it proves better.

    After Ctrl-C, the same command goes on from where it stopped.
    """
    settings = {name: value for name, value in options.items() if value is not None}
    with _exit_status(), following(as_json, verbose) as show:
        kept = kept_for(output)
        saved_adapter = adapter or (kept.adapter if go_on or "time_budget" in settings else None)
        if go_on and forget:
            raise keytune.InputError(
                "--forget cannot remove what the output has learned. Leave out --continue."
            )
        if go_on and not (output.exists() and saved_adapter and saved_adapter.exists()):
            raise keytune.InputError(
                f"There is no earlier run to {output} with its adapter. Leave out --continue."
            )
        if forget:
            _warn_if_tuned(model)
        with stopping_between_steps(show) as (on_event, stop):
            report = keytune.tune(
                chain.from_iterable(keytune.read_examples(file, sender=sender) for file in files),
                output=output,
                model=model,
                adapter=saved_adapter,
                settings=settings,
                on_event=on_event,
                cancel=stop,
                forget=forget or (),
                keep_secrets=keep_secrets,
                follows=output if go_on else None,
                follows_adapter=saved_adapter if go_on else None,
                checkpoint=kept.checkpoint,
                spent_s=time.process_time(),  # starting Python
            )
        if report.accepted and kept.adapter and saved_adapter != kept.adapter:
            kept.adapter.unlink(missing_ok=True)  # it is not this output's any more
    if not as_json:
        display.show_report(report, output, adapter)
    if not report.accepted:
        raise typer.Exit(3)


@app.command()
@with_settings_flags(but=TUNING_ONLY)
def pretrain(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Plain text, of any size.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.gguf", help="The new model.")],
    language: Annotated[str, typer.Option(metavar="CODE", help="Such as de.")],
    size: Annotated[
        str, typer.Option(metavar="|".join(SIZES), help="From 0.9M to 36M parameters.")
    ] = "starter",
    vocabulary: Annotated[
        int | None, typer.Option(metavar="N", help="The most tokens. By default, the size's.")
    ] = None,
    keep_secrets: SecretsOption = False,
    verbose: VerboseOption = False,
    as_json: EventsOption = False,
    **options: Any,
) -> None:
    """Make a new keyboard model from plain text in any language.

    After Ctrl-C, the same command goes on from where it stopped.
    """
    with (
        _exit_status(),
        following(as_json, verbose, figures=True) as show,
        stopping_between_steps(show) as (on_event, stop),
    ):
        report = keytune.pretrain(
            files,
            output=output,
            language=language,
            size=size,
            vocabulary=vocabulary,
            settings={name: value for name, value in options.items() if value is not None},
            on_event=on_event,
            cancel=stop,
            keep_secrets=keep_secrets,
            checkpoint=kept_for(output).checkpoint,
            spent_s=time.process_time(),
        )
    if not as_json:
        display.show_new_model(report, output)
    if not report.accepted:
        raise typer.Exit(3)


@app.command("eval")
def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Messages that it was not tuned on.")],
    against: Annotated[
        Path | None, typer.Option(metavar="GGUF", help="The model to compare with. By default, the starter.")
    ] = None,
    sender: SenderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how well a model predicts, completes and corrects your messages."""
    with _exit_status():
        result = keytune.evaluate(keytune.read_examples(file, sender=sender), model=model, against=against)
    if as_json:
        typer.echo(json.dumps(result.model_dump(mode="json")))
    else:
        display.show_evaluation(result)


@app.command()
def inspect(
    model: Annotated[
        Path | None, typer.Argument(metavar="MODEL", help="By default, the bundled starter.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check a model file, and show its shape and history."""
    with _exit_status():
        info = keytune.inspect(model)
    if as_json:
        typer.echo(json.dumps(info.model_dump()))
    else:
        display.show_model(info)


@app.command()
def predict(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What stands before the word.")],
    model: ModelOption = None,
    typed: Annotated[
        str, typer.Option(metavar="LETTERS", help="The word so far, to complete or correct.")
    ] = "",
    as_json: JsonOption = False,
) -> None:
    """Show the words that the keyboard would suggest."""
    with _exit_status():
        suggestions = keytune.predict(text, model=model, typed=typed)
    if as_json:
        typer.echo(json.dumps({"suggestions": [suggestion.model_dump() for suggestion in suggestions]}))
    else:
        display.show_suggestions(suggestions)


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(help="By default 127.0.0.1, and with --lan every address.", show_default=False),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8737,
    lan: Annotated[
        bool, typer.Option("--lan", help="Serve the local network, over TLS with a self-signed certificate.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Answer to this name or address too. Repeatable.")
    ] = None,
    certfile: Annotated[Path | None, typer.Option(metavar="PEM", help="A certificate of your own.")] = None,
    keyfile: Annotated[Path | None, typer.Option(metavar="PEM", help="Its key, if kept apart.")] = None,
) -> None:
    """Run the HTTP service. KEYTUNE_HOME holds its state, and KEYTUNE_TOKEN sets the owner's token."""
    from keytune_service import server  # FastAPI takes longer to import than the other commands to run

    with _exit_status(), suppress(KeyboardInterrupt):  # being stopped is how a server ends well
        server.serve(
            host,
            port,
            lambda message: display.say(display.out, message),
            lan=lan,
            allowed_hosts=allow_host or (),
            certfile=certfile,
            keyfile=keyfile,
        )


@app.command()
def pair(
    session: Annotated[str | None, typer.Option(metavar="ID", help="Pair with this session again.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="A new session's base model.")] = None,
    keep_days: Annotated[float | None, typer.Option(metavar="X", help="Let its text expire.")] = None,
    url: Annotated[
        str | None, typer.Option(help="The address to show, if the server cannot know it.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a QR code that lets one phone into the running server."""
    from keytune_service.cli import owner  # as in serve

    options = {"session": session, "model": model, "keep_days": keep_days}
    with _exit_status():
        owner.pair({name: value for name, value in options.items() if value is not None}, url, as_json)


@app.command()
def sessions(as_json: JsonOption = False) -> None:
    """List the running server's sessions."""
    from keytune_service.cli import owner

    with _exit_status():
        owner.show_sessions(as_json)


@app.command()
def revoke(session: Annotated[str, typer.Argument(metavar="SESSION")]) -> None:
    """Shut a phone out of its session. The text and the versions stay."""
    from keytune_service.cli import owner

    with _exit_status():
        owner.revoke(session)


@app.command()
def status() -> None:
    """Check that the server of this KEYTUNE_HOME answers."""
    from keytune_service.cli import owner

    with _exit_status():
        owner.show_status()


def _warn_if_tuned(model: Path | None) -> None:
    with suppress(keytune.ModelError):  # the run reports that
        if keytune.inspect(model).finetuning_count:
            display.say(
                display.err,
                "keytune: this model was tuned before, and --forget cannot remove what it learned then. "
                "To be sure, tune the original model.",
            )


@contextmanager
def _exit_status() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    try:
        yield
    except keytune.Cancelled:
        display.say(display.err, "keytune: stopped. The same command goes on from here.")
        raise typer.Exit(130) from None
    except keytune.KeytuneError as error:
        display.say(display.err, f"keytune: {error}")
        raise typer.Exit(2 if isinstance(error, keytune.InputError) else 1) from None
    except KeyboardInterrupt:
        display.say(display.err, "keytune: stopped.")
        raise typer.Exit(130) from None

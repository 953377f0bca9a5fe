"""The `generate` command: one text, or a conversation."""

import io
import json
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import keytune
from keytune.chat.sampling import sampling_from
from keytune_service.cli.display import err, say
from keytune_service.cli.flags import with_flags
from keytune_service.cli.options import JsonOption, ModelOption, exit_status
from keytune_service.cli.stopping import TERMINATE

_Messages = list[tuple[str, str]]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""All but the tab and the line end, and those that turn the direction of a line."""


@with_flags(keytune.Sampling)
def generate(
    prompt: Annotated[
        str | None, typer.Argument(metavar="PROMPT", help="The text to go on from, or to answer.")
    ] = None,
    model: ModelOption = None,
    adapter: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A LoRA for the model: a GGUF, or PEFT's folder.")
    ] = None,
    chat: Annotated[bool, typer.Option("--chat", help="Ask it, through the model's chat template.")] = False,
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="The chat's system message.")] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="The most threads to use.")] = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show what a model writes after a prompt, or answers to it.

    With --chat and no prompt, it holds a conversation. Ctrl-C stops an answer, and Ctrl-D ends it all.
    """
    sampling = {name: value for name, value in options.items() if value is not None}
    messages = [] if system is None else [("system", system)]
    with exit_status():
        sampling_from(sampling)  # a mistake need not wait for the model
        if system is not None and not chat:
            raise keytune.InputError("system: only a chat has a system message.")
        if prompt is None and not chat:
            raise keytune.InputError("Give a prompt, or --chat for a conversation.")
        with keytune.Generator(model, adapter, threads) as generator:
            if prompt is None:
                _converse(generator, messages, sampling, as_json)
            else:
                stream = generator.stream([*messages, ("user", prompt)] if chat else prompt, **sampling)
                _show(stream, as_json)


def _converse(
    generator: keytune.Generator, system: _Messages, sampling: dict[str, Any], as_json: bool
) -> None:
    generator.stream([*system, ("user", "Hello")])  # a model that cannot chat says so before anyone types
    signal.signal(TERMINATE, lambda *_: sys.exit(130))  # unlike Ctrl-C, it ends more than an answer
    past: _Messages = []
    for line in _typed_lines():
        try:
            kept, stream = _answer(generator, system, past, line, sampling)
        except keytune.InputError as error:
            say(err, f"keytune: {error}")
            continue
        if len(kept) < len(past):
            say(err, "keytune: the conversation is too long for the model, which forgets its start.")
        with suppress(KeyboardInterrupt):
            _show(stream, as_json)
        past = [*kept, ("user", line), ("assistant", stream.generation.text)]


def _answer(
    generator: keytune.Generator, system: _Messages, past: _Messages, line: str, sampling: dict[str, Any]
) -> tuple[_Messages, keytune.Stream]:
    """And the past turns that it follows. They are halved until the answer has room."""
    while past:
        with suppress(keytune.InputError):
            stream = generator.stream([*system, *past, ("user", line)], **sampling)
            if stream.room >= min(sampling_from(sampling).max_tokens, stream.generation.prompt_tokens):
                return past, stream
        past = past[len(past) - len(past) // 4 * 2 :]
    return past, generator.stream([*system, ("user", line)], **sampling)


def _typed_lines() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if at_terminal:
        with suppress(ImportError):  # a Windows console edits lines by itself
            import readline  # noqa: F401
        end = "Ctrl-Z" if sys.platform == "win32" else "Ctrl-D"
        say(err, f"Ctrl-C stops an answer. {end} ends the conversation.")
    with suppress(EOFError):
        while True:
            if line := input("> " if at_terminal else "").strip():
                yield line
    if at_terminal:
        print()


def _show(stream: keytune.Stream, as_json: bool) -> None:
    try:
        for piece in stream:
            if not as_json:
                print(_harmless(piece), end="", flush=True)
    finally:
        if not as_json:
            print(flush=True)
    written = stream.generation
    if as_json:
        print(json.dumps(written.model_dump()), flush=True)
    elif not written.finished:
        cause = "The model has no more room." if written.tokens == stream.room else "--max-tokens sets that."
        say(err, f"keytune: it was stopped after {written.tokens:,} tokens. {cause}")


def _harmless(text: str) -> str:
    """Without the characters by which a model could drive the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r", ""))

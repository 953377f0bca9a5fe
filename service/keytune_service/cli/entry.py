"""Where the command starts. Its help and its version are shown before anything slow is imported."""

import io
import locale
import os
import sys

from keytune_service.cli.importing import lasting_imports

HELP = """\
Usage: keytune COMMAND [OPTIONS]

Tune a keyboard's language model on what its owner typed, on their own hardware.
To start, run `keytune app` for the page, or `keytune tune FILE -o tuned.gguf`.

Your model:
  app        Open the page in your browser, and serve it.
  tune       Train on your messages or on chats, and write the model if it proves better.
  read       Show what in your files would be trained on, and what would not.
  predict    Show the words that FUTO Keyboard would get from the model.
  suggest    Show keytune's own suggestions, for any keyboard.
  blacklist  List a tuned model's blocked words for the keyboard's Word Blacklist.
  eval       Measure how well a model predicts, completes and corrects your messages.
  inspect    Check a model file, and show its shape and history.

The service:
  serve      Run the page and the HTTP service.
  page       Print a new link to the running server's page.
  pair       Show a QR code that lets one phone into the running server.
  sessions   List the running server's sessions.
  revoke     Shut a phone out of its session.
  status     Check that the server of this KEYTUNE_HOME answers.

Other models and devices:
  pretrain   Make a new keyboard model from plain text in any language.
  convert    Make a keyboard's model of a Llama from transformers.
  pull       Fetch a model from the Hugging Face hub, as a GGUF.
  generate   Show what a model writes after a prompt, or answers to it.
  export     Write an adapter for PEFT, or one of PEFT's for llama.cpp.
  import     Convert a llama2.c checkpoint to a GGUF.
  devices    List the devices that can train here.

Options:
  --version             Show the version.
  --install-completion  Let Tab complete commands and flags in your shell.
  --show-completion     Print that script, to install it yourself.

For more: keytune COMMAND --help"""


def main() -> None:
    if sys.platform == "win32":
        _use_utf8()
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does with a letter that it lacks
    arguments = sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"]) and "_KEYTUNE_COMPLETE" not in os.environ:
        print(HELP)
        sys.exit(0 if arguments else 2)
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"keytune {version('keytune')}")
        return
    with lasting_imports():
        from keytune_service.cli.main import app

    app(prog_name="keytune")


def _use_utf8() -> None:
    """Windows' own code pages lack most letters."""
    # For native libraries: fastText could not open its model in the folder of a user called Jörg.
    locale.setlocale(locale.LC_CTYPE, ".UTF8")
    for stream in (sys.stdout, sys.stderr):  # a console has it already, but not a pipe or a file
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)

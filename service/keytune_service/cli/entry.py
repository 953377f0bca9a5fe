"""Where the command starts. The list of commands is shown before anything slow is imported."""

import sys

_PURPOSE = "Tune a keyboard's language model on what its owner typed, on their own hardware."
COMMANDS = {
    "tune": "Train on your messages, and write the model if it proves better.",
    "pretrain": "Make a new keyboard model from plain text in any language.",
    "eval": "Measure how well a model predicts, completes and corrects your messages.",
    "inspect": "Check a model file, and show its shape and history.",
    "predict": "Show the words that the keyboard would suggest.",
    "serve": "Run the HTTP service.",
    "pair": "Show a QR code that lets one phone into the running server.",
    "sessions": "List the running server's sessions.",
    "revoke": "Shut a phone out of its session.",
    "status": "Check that the server answers.",
}


def main() -> None:
    if sys.argv[1:] in ([], ["--help"]):
        lines = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
        print(
            f"Usage: keytune COMMAND [OPTIONS]\n\n{_PURPOSE}\n\n{lines}\n\nFor more: keytune COMMAND --help"
        )
        sys.exit(0 if sys.argv[1:] else 2)
    from keytune_service.cli.main import app

    app(prog_name="keytune")

"""As a script, `keytune` whose generators write down what they do, and which a test can hold up."""

import os
import sys
import time
import weakref

import keytune
from keytune.engine.decoder import Decoder
from watched_suggesters import Journal

WATCHED = [sys.executable, __file__]
FREE_TOKENS = 40
"""While the journal's `hold` exists, a text of more tokens waits until it is stopped."""


def watch(journal):
    class Generator(keytune.Generator):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            journal.add("load")
            weakref.finalize(self, journal.add, "freed")

    def logits(decoder, tokens, check_cancel, compute=Decoder.logits):
        if len(tokens) > FREE_TOKENS and journal.hold.exists():
            journal.add("held")
            try:
                while journal.hold.exists():
                    check_cancel()
                    time.sleep(0.01)
            except keytune.Cancelled:
                journal.add("stopped")
                raise
        return compute(decoder, tokens, check_cancel)

    keytune.Generator, Decoder.logits = Generator, logits


if __name__ == "__main__":
    watch(Journal(os.environ["KEYTUNE_HOME"]))

    from keytune_service.cli.entry import main

    main()

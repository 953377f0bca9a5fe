"""As a script, `keytune` whose suggesters write down what they do, and whose loading a test can hold up."""

import json
import os
import sys
import time
import weakref
from pathlib import Path

import keytune
from keytune.data.example import final_text

WATCHED = [sys.executable, __file__]


class Journal:
    """Its files lie beside a server's folder."""

    def __init__(self, home):
        self._path = Path(home).with_suffix(".journal")
        self.hold = Path(home).with_suffix(".hold")
        """While this file exists, no model finishes loading."""

    def add(self, *entry):
        with self._path.open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def read(self):
        lines = self._path.read_text().split("\n")[:-1] if self._path.exists() else []
        return [tuple(json.loads(line)) for line in lines]

    def loaded(self):
        """How many suggesters are in memory."""
        entries = self.read()
        return entries.count(("load",)) - entries.count(("freed",))

    def wait_while_held(self):
        while self.hold.exists():
            time.sleep(0.01)


def watch(journal):
    class Suggester(keytune.Suggester):
        def __init__(self, *arguments):
            journal.add("load")
            weakref.finalize(self, journal.add, "freed")
            journal.wait_while_held()
            super().__init__(*arguments)

        def learn(self, example):
            journal.add("learn", final_text(example))
            return super().learn(example)

    class Predictor(keytune.Predictor):
        def __init__(self, *arguments):
            journal.add("load predictor")
            journal.wait_while_held()
            super().__init__(*arguments)

    keytune.Suggester, keytune.Predictor = Suggester, Predictor


if __name__ == "__main__":
    watch(Journal(os.environ["KEYTUNE_HOME"]))

    from keytune_service.cli.entry import main

    main()

"""Small tuning jobs, and ways to stop them and to damage their files."""

import threading
from contextlib import suppress

import numpy as np

import keytune
from factory import MESSAGES
from references import Stored

TINY = {"batch": 2, "rank": 4, "alpha": 4, "lr": 0.02}
"""For a judged run on a small random model."""
STEPS = {"steps": 6, "batch": 2, "context": 24, "gate": False, "replay": 0}
NO_HEAD = {"targets": ["attn_v", "ffn_down"]}
"""So that no time goes on new words."""
FEW = MESSAGES[:20]


class Killed(BaseException):
    """Like a signal, it gives the run no chance to save."""


class Job:
    def __init__(self, folder, model, settings, examples=FEW):
        self.checkpoint, self.output = folder / "checkpoint.gguf", folder / "tuned.gguf"
        self.model, self.settings, self.examples = model, settings, examples

    def run(self, stop_when=lambda event: False, kill=False):
        """The events, up to the end or the stop."""
        events, cancel = [], threading.Event()

        def on_event(event):
            events.append(event)
            if event.type != "done" and stop_when(event):
                cancel.set()
                if kill:
                    raise Killed

        files = {
            "model": self.model,
            "output": self.output,
            "checkpoint": self.checkpoint,
            "force": [self.output],
        }
        with suppress(keytune.Cancelled, Killed):
            keytune.tune(self.examples, settings=self.settings, on_event=on_event, cancel=cancel, **files)
        return events

    def outcome(self, events):
        report = events[-1].report.model_dump(exclude={"seconds", "tokens_per_s", "history_line"})
        assert report["accepted"], report["reason"]
        return report, Stored(self.output).data


def at_step(step):
    return lambda event: event.type == "step" and event.step == step


def steps_of(events):
    return [event.step for event in events if event.type == "step"]


def damaged(data, rng):
    at = rng.randrange(rng.choice([100, 3000, len(data)]))
    return rng.choice([data[:at], data[:at] + rng.randbytes(4) + data[at + 4 :], data[:at] + data[at + 1 :]])


def weights_after(model, out, on_event=None, cancel=None, checkpoint=None, **options):
    """How they moved, and the report."""
    report = keytune.tune(
        MESSAGES,
        model=model,
        output=out,
        settings=STEPS | options,
        on_event=on_event,
        cancel=cancel,
        checkpoint=checkpoint,
        force=[out],
    )
    before, after = Stored(model).weights, Stored(out).weights
    return np.concatenate([(after[name] - before[name]).ravel() for name in before]), report

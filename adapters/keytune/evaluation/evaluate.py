"""A model's figures on a person's text, beside another model's."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from keytune.data.corpus import Corpus, Entry
from keytune.data.example import Correction, Example
from keytune.data.glossary import dictionary_words
from keytune.engine.network import Network
from keytune.engine.sampling import sample_lines
from keytune.errors import InputError
from keytune.evaluation.comparison import compare
from keytune.evaluation.evaluator import mean
from keytune.evaluation.scorer import GENERAL_LINES, Scorer
from keytune.events import Change, Metric
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import StrPath, open_model
from keytune.starter import STARTER

_TYPED_WORDS = 1500


class Evaluation(BaseModel):
    """A figure is null if the model or the text has nothing to measure it on."""

    examples: int
    loss: float
    top1: float | None = None
    top3: float | None = None
    keystrokes_saved: float | None = None
    autocorrect: float | None = None
    replaced: float | None = None
    dictionary_keystrokes_saved: float | None = None
    dictionary_autocorrect: float | None = None
    against: str | None = Field(description="The model that it was compared with, if any.")
    figures: dict[Metric, Change] = Field(description="From that model to this one.")


def evaluate(
    examples: Iterable[str | Example | Correction],
    *,
    model: StrPath | None = None,
    against: StrPath | None = None,
    dictionary: Iterable[str] = (),
) -> Evaluation:
    """Without `against`, a model that has the starter's tokenizer is compared with the starter.

    `dictionary` is the personal dictionary. Without it, the figures with a dictionary use a made-up one.
    """
    words = dictionary_words(dictionary)
    threads = usable_threads()
    general = list[Entry]()
    with open_model(model) as opened, open_model(against) as other:
        corpus = Corpus(opened.tokenizer, opened.keyboard)
        for example in examples:
            corpus.add(example)
        corpus.require_examples("measure")
        comparable = other.tokenizer.identity == opened.tokenizer.identity
        if against is not None and not comparable:
            raise InputError("The two models have different tokenizers, so their losses cannot be compared.")
        path = Path(opened.file.path)
        other_path = Path(other.file.path)
        compared = comparable and (against is not None or path.resolve() != STARTER.resolve())
        if compared:
            with Device(threads) as device:
                network = Network(device, other.file, other.shape)
                rng = np.random.default_rng(0)
                general = [
                    *map(Entry.sampled, sample_lines(network, other.tokenizer, GENERAL_LINES, rng, _go_on))
                ]
        typist = opened.typist(corpus.locale)
        scorer = Scorer(corpus.entries, general, typist, threads, _go_on, words, _TYPED_WORDS)
    scores = scorer.scores(path)
    return Evaluation(
        examples=len(corpus.entries),
        **{name.value: mean(tally) for name, tally in scores.items() if name in Evaluation.model_fields},
        against=("the starter" if against is None else str(against)) if compared else None,
        figures=compare(scorer.scores(other_path), scores) if compared else {},
    )


def _go_on() -> None:
    """Nothing cancels an evaluation."""

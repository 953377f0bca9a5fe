"""A model's figures on a person's text, beside another model's."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from keytune.chat.figures import answer_scores
from keytune.chat.windows import fit_documents
from keytune.corpus.corpus import AnyExample, Corpus, as_example, require_list
from keytune.data.entry import Entry
from keytune.engine.network import Network
from keytune.engine.sampling import sample_lines
from keytune.errors import InputError
from keytune.events import Change, Metric
from keytune.ggml.device import Device
from keytune.keyboard.app.bar import advice_on_strength
from keytune.keyboard.app.features import layout_of, typist_of
from keytune.keyboard.app.glossary import dictionary_entries, dictionary_words
from keytune.keyboard.figures.scorer import GENERAL_LINES, Scorer
from keytune.keyboard.rows.messages import as_messages
from keytune.keyboard.suggest.figures import SuggesterFigures, suggester_figures
from keytune.keyboard.suggest.suggester import Suggester
from keytune.machine import usable_threads
from keytune.model import Model, StrPath, open_model, starter_of_tuned
from keytune.starter import STARTER
from keytune.training.scores import Scores, compare, mean

_TYPED_WORDS = 1500


class Evaluation(BaseModel):
    """A figure is null if the model or the text has nothing to measure it on."""

    examples: int
    loss: float
    top1: float | None = None
    top3: float | None = None
    bar_keystrokes_saved: float | None = None
    keystrokes_saved: float | None = None
    no_model_keystrokes_saved: float | None = None
    autocorrect: float | None = None
    replaced: float | None = None
    dictionary_keystrokes_saved: float | None = None
    dictionary_autocorrect: float | None = None
    suggester: SuggesterFigures | None = Field(
        None, description="Of keytune's own suggestions on this model."
    )
    against: str | None = Field(description="The model that it was compared with, if any.")
    figures: dict[Metric, Change] = Field(description="From that model to this one.")
    notes: list[str] = Field([], description="Such as that some conversations were too long.")


def evaluate(
    examples: Iterable[AnyExample],
    *,
    model: StrPath | None = None,
    against: StrPath | None = None,
    dictionary: Iterable[str] = (),
    earlier: Iterable[AnyExample] = (),
    suggester: bool = True,
) -> Evaluation:
    """Without `against`, a model that has a starter's tokenizer is compared with that starter.

    `dictionary` is the personal dictionary. Without it, the figures with a dictionary use a made-up one.
    `earlier` is what the person typed before, oldest first. The keyboard's history starts with it, and goes
    on to learn the examples as they are typed. Without `suggester`, keytune's own suggestions are not
    measured, which saves time on a large model.
    """
    history = [Entry(as_example(example), []) for example in require_list(earlier)]
    entries = dictionary_entries(dictionary)
    words = dictionary_words(entries)
    threads = usable_threads()
    if model is None:
        model = STARTER if against is None else starter_of_tuned(against)
    with open_model(model) as opened, open_model(against or starter_of_tuned(model)) as other:
        corpus = Corpus(opened.tokenizer, opened.keyboard)
        for example in examples:
            corpus.add(example)
        corpus.require_examples("measure")
        comparable = other.tokenizer.identity == opened.tokenizer.identity
        if against is not None and not comparable:
            raise InputError("The two models have different tokenizers, so their losses cannot be compared.")
        path = Path(opened.file.path)
        other_path = Path(other.file.path)
        compared = comparable and (against is not None or path.resolve() != other_path.resolve())
        scorers: list[Callable[[Path], Scores]] = []
        is_typed = suggester and not corpus.has_documents
        suggested = _suggested(opened, corpus, entries, history) if is_typed else None
        if not corpus.has_conversations:
            general = _general_lines(other, threads) if compared else []
            typist = partial(typist_of, locale=corpus.locale)
            own = as_messages(corpus)
            scorer = Scorer(own, general, typist, threads, _go_on, words, _TYPED_WORDS, history)
            scorers.append(scorer.scores)
        if corpus.has_documents:  # their loss is that of the whole text, as in a run on them
            fit_documents(corpus, opened.longest_row)
            scorers.append(
                partial(answer_scores, entries=corpus.entries, threads=threads, check_cancel=_go_on)
            )

    def scores_of(file: Path) -> Scores:
        return {metric: tally for score in scorers for metric, tally in score(file).items()}

    scores = scores_of(path)
    means = {metric: mean(tally) for metric, tally in scores.items()}
    return Evaluation(
        examples=len(corpus.entries),
        **{name.value: value for name, value in means.items() if name in Evaluation.model_fields},
        suggester=suggested,
        against=str(against or "the starter") if compared else None,
        figures=compare(scores_of(other_path), scores) if compared else {},
        notes=corpus.notes + advice_on_strength(means),
    )


def _suggested(model: Model, corpus: Corpus, dictionary: list[str], earlier: list[Entry]) -> SuggesterFigures:
    layout = layout_of(model, corpus.locale, "auto")
    with Suggester(model.file.path, dictionary, layout=layout.name) as suggester:
        for entry in earlier:
            suggester.learn(entry.example)
        return suggester_figures(suggester, corpus.entries, layout, _TYPED_WORDS)


def _general_lines(model: Model, threads: int) -> list[Entry]:
    with Device(threads) as device:
        network = Network(device, model.file, model.shape)
        lines = sample_lines(network, model.tokenizer, GENERAL_LINES, np.random.default_rng(0), _go_on)
    return [Entry.sampled(line) for line in lines]


def _go_on() -> None:
    """Nothing cancels an evaluation."""

"""A model's figures on a person's text, beside another model's."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from keytune.chat.figures import Examiner, Loader
from keytune.chat.general import GeneralPrompts, answered
from keytune.chat.recipe import DPO
from keytune.chat.windows import are_pairs, fit_documents, pair_up
from keytune.corpus.corpus import AnyExample, Corpus, as_example, require_list
from keytune.data.entry import Entry
from keytune.engine.network import Network
from keytune.engine.sampling import sample_lines
from keytune.errors import InputError
from keytune.events import AnswerSample, Change, Metric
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
from keytune.tokenizers.chat_tokens import ChatTokenizer
from keytune.training.scores import Figures, Scores, compare, mean

_TYPED_WORDS = 1500


class Evaluation(BaseModel):
    """A figure is null if the model or the text has nothing to measure it on."""

    examples: int
    loss: float
    exact_match: float | None = None
    chrf: float | None = None
    valid_json: float | None = None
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
    answers: list[AnswerSample] = Field([], description="A few of the conversations' prompts, answered.")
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
        is_typed = suggester and not corpus.has_documents
        suggested = _suggested(opened, corpus, entries, history) if is_typed else None
        measured = _Measured({}, {})
        if not corpus.has_conversations:
            general = _general_lines(other, threads) if compared else []
            typist = partial(typist_of, locale=corpus.locale)
            own = as_messages(corpus)
            scorer = Scorer(own, general, typist, threads, _go_on, words, _TYPED_WORDS, history)
            scores = scorer.scores(path)
            measured = _Measured(scores, compare(scorer.scores(other_path), scores) if compared else {})
        if corpus.has_documents:  # their loss is that of the whole text, as in a run on them
            chats = _on_chats(corpus, opened, other_path if compared else None, threads)
            measured = chats._replace(
                scores=measured.scores | chats.scores, figures=measured.figures | chats.figures
            )

    means = {metric: mean(tally) for metric, tally in measured.scores.items()}
    return Evaluation(
        examples=len(corpus.entries),
        **{name.value: value for name, value in means.items() if name in Evaluation.model_fields},
        suggester=suggested,
        against=str(against or "the starter") if compared else None,
        figures=measured.figures,
        answers=measured.answers,
        notes=corpus.notes + advice_on_strength(means),
    )


class _Measured(NamedTuple):
    scores: Scores
    figures: Figures
    answers: Sequence[AnswerSample] = ()


def _on_chats(corpus: Corpus, model: Model, other: Path | None, threads: int) -> _Measured:
    """Pairs are measured by DPO's loss only against another model, which is taken for their base."""
    tokenizer = model.tokenizer
    assert isinstance(tokenizer, ChatTokenizer)
    beta = DPO.beta if other and are_pairs(corpus) else None
    if beta:
        pair_up(corpus)
    fit_documents(corpus, model.longest_row)
    loader = Loader(threads)
    examiner = Examiner(corpus.entries, tokenizer, loader, _go_on, beta)
    after = examiner.results(model.file.path)
    if not other:
        return _Measured(examiner.scores(after, after.losses), {}, examiner.samples(None, after))
    before = examiner.results(other)
    scores = examiner.scores(after, before.losses)
    figures = compare(examiner.scores(before, before.losses), scores)
    asks = GeneralPrompts.of(tokenizer, model.longest_row).measured
    if asks and corpus.has_conversations:
        with loader.network(other) as network:
            general = list(answered(asks, network, tokenizer, _go_on))
        figures |= examiner.general_figures(general, other, model.file.path)
    return _Measured(scores, figures, examiner.samples(before, after))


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

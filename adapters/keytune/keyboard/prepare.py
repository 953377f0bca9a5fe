"""What a run needs before it can plan: the network, the split, the base's own lines, and what each costs."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from keytune.data.batch import Tokens
from keytune.data.entry import Entry
from keytune.data.split import MAX_HELD_OUT_TOKENS, Split, hold_out
from keytune.engine.sampling import SAMPLE_TOKENS, sample_lines
from keytune.engine.tiled import Rounding
from keytune.errors import TrainingError
from keytune.events import OnShare, Phase, part_of
from keytune.ggml.device import Device
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.keyboard.figures.gate import GENERAL_LIMIT, Gate
from keytune.keyboard.figures.lexicon import MAX_WORDS, Lexicon
from keytune.keyboard.figures.scorer import GENERAL_LINES, TYPED_WORDS, Scorer
from keytune.keyboard.figures.validation import Validator
from keytune.keyboard.job import KeyboardJob
from keytune.keyboard.plan import KeyboardCosts
from keytune.keyboard.words.base_words import BaseWords, ShippedWords
from keytune.keyboard.words.typos import mend_typos
from keytune.model import Model
from keytune.training.checkpoint import Saved
from keytune.training.setup import Setup

_HELD_OUT_SHARE = 0.05  # of the tokens that a time budget could train on
_REPLAYED_SHARE = 0.25
_MIN_REPLAY_LINES = 128
_MAX_REPLAY_LINES = 1024
_BUDGET_A_KNOWN_WORD = 100  # tokens that a time budget could train on. Finding the words takes a tenth
_MIN_KNOWN_WORDS = 200
_BUDGET_A_TYPED_WORD = 2500  # likewise. The gate then takes about a fifth
_MIN_TYPED_WORDS = 16


@dataclass(frozen=True)
class Prepared:
    setup: Setup
    split: Split
    typist: Typist | None
    replay: list[Tokens]
    """Lines that the base wrote, to be trained on."""
    general: list[Tokens]
    """More of them, which are only measured."""
    base_words: BaseWords
    practised_words: int
    """How many of its words the run is long enough for: one for each token of its examples."""
    base: Evaluator
    """Of the model without its adapter."""
    validator: Validator | None
    gate: Gate
    costs: KeyboardCosts | None
    rng: np.random.Generator
    on_share: OnShare
    """For the rest of the preparation."""


def prepare(job: KeyboardJob, device: Device, saved: Saved | None) -> Prepared:
    model = job.model
    recipe = job.recipe
    weights_rng, data_rng, sampling_rng = np.random.default_rng(recipe.seed).spawn(3)
    on_share = job.shares_of(Phase.RESUMING if saved else Phase.PREPARING)
    setup = job.set_up(device, weights_rng)
    on_share(0.1)
    base = setup.network.without_adapter()

    pace = None
    affordable_tokens = math.inf
    if recipe.time_budget:
        pace = (saved and saved.state.pace) or setup.time_a_step()
        affordable_tokens = recipe.time_budget / pace * recipe.step_rows * recipe.context

    entries = mend_typos(job.entries, model.tokenizer)
    held_out_tokens = min(MAX_HELD_OUT_TOKENS, _HELD_OUT_SHARE * affordable_tokens)
    needed = job.examples_to_judge
    split = hold_out(entries, held_out_tokens, needed) if recipe.gate else Split(entries)

    tokens = min(sum(entry.tokens for entry in split.train), _REPLAYED_SHARE * affordable_tokens)
    wanted = int(np.clip(recipe.replay * tokens / SAMPLE_TOKENS, _MIN_REPLAY_LINES, _MAX_REPLAY_LINES))
    replayed = wanted if recipe.replay or not entries else 0
    measured = GENERAL_LINES if recipe.gate else 0
    if saved:  # one of 0.1.0 split the examples otherwise, and may have more or fewer lines to replay
        samples = _saved_lines(saved, model, least=min(replayed, _MIN_REPLAY_LINES) + measured)
    else:
        samples = _base_lines(setup, replayed + measured, sampling_rng)
    replay = samples[: len(samples) - measured]
    general = samples[len(replay) :]
    on_share(0.3)

    typist = partial(typist_of, locale=job.corpus.locale, layout=recipe.layout)
    evaluator = Evaluator(base, model.tokenizer, job.clock.tick)
    general_entries = [Entry.sampled(line) for line in job.up_to_blocked(general)]
    validator = Validator(setup, evaluator, split, general_entries) if recipe.gate and entries else None
    typed = int(np.clip(affordable_tokens / _BUDGET_A_TYPED_WORD, _MIN_TYPED_WORDS, TYPED_WORDS))
    test = job.without_blocked(split.test)
    earlier = split.train + split.validation
    scorer = Scorer(
        test,
        general_entries,
        typist,
        recipe.threads,
        job.clock.tick,
        job.dictionary,
        typed,
        earlier,
        rounding=recipe.rounding & Rounding.HALVES,
    )
    limit = validator.general_limit if validator else recipe.max_general_loss or GENERAL_LIMIT
    gate = Gate(scorer, model.file.path, job.previous.path or model.file.path, limit)
    practised = min(tokens, affordable_tokens / _BUDGET_A_KNOWN_WORD)
    costs = _costs(setup, pace, validator, gate) if pace else None
    lexicon = Lexicon(base, model.tokenizer, samples, job.clock.tick)
    shipped = ShippedWords.path_for(model)
    on_share(0.4)
    return Prepared(
        setup=setup,
        split=split,
        typist=typist(model),
        replay=replay,
        general=general,
        base_words=ShippedWords(shipped) if shipped.exists() else lexicon,
        practised_words=int(np.clip(practised, _MIN_KNOWN_WORDS, MAX_WORDS)),
        base=evaluator,
        validator=validator,
        gate=gate,
        costs=costs,
        rng=data_rng,
        on_share=part_of(on_share, 0.4, 1),
    )


def _base_lines(setup: Setup, count: int, rng: np.random.Generator) -> list[Tokens]:
    if not count:
        return []
    return sample_lines(setup.network.without_adapter(), setup.model.tokenizer, count, rng, setup.clock.tick)


def _saved_lines(saved: Saved, model: Model, least: int) -> list[Tokens]:
    if not least:
        return []
    length = min(SAMPLE_TOKENS, model.shape.context)
    stored = saved.vectors.get("lines")
    count = max(least, stored.size // length if stored else 0)
    tokens = saved.vector("lines", count * length, np.int32)
    if not 0 <= tokens.min() <= tokens.max() < len(model.tokenizer.pieces):
        raise TrainingError("The checkpoint's lines do not fit this model. Start the run again.")
    return list(tokens.reshape(count, -1))


def _costs(setup: Setup, pace: float, validator: Validator | None, gate: Gate) -> KeyboardCosts:
    costs = KeyboardCosts(step=pace, merge=setup.time_a_merge())
    if validator:
        costs.validation = validator.seconds
        costs.general = validator.general_seconds
        _, costs.gate = setup.clock.timed(gate.before)
    return costs

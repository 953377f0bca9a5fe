"""One adapter's training: on the older examples, and then on the held-out ones and the new words."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keytune.data.corpus import Entry
from keytune.data.split import Split
from keytune.data.typist import Typist
from keytune.data.vocabulary import new_words
from keytune.engine.adapter import Adapter
from keytune.engine.network import Network
from keytune.engine.sampling import SAMPLE_TOKENS, sample_lines
from keytune.evaluation.exam import Examiner
from keytune.evaluation.gate import GENERAL_LINES
from keytune.events import EvalEvent, OnEvent
from keytune.files.llama import HEAD
from keytune.ggml.device import Device
from keytune.model import Model
from keytune.training.drills import Drills
from keytune.training.lessons import Lessons
from keytune.training.loop import Loop
from keytune.training.recipe import Recipe
from keytune.training.steering import Steering

_MOST_REPLAY_LINES = 1024
_LEAST_NEW_WORDS, _MOST_NEW_WORDS, _EXAMPLES_A_NEW_WORD = 4, 24, 400
_KEPT_LINES = 256  # of each kind, on which teaching new words must change nothing
_CHECKS = 0.4, 0.6, 0.8, 1.0  # shares of the first stage
_SECOND_PEAK = 0.35  # of the rate


class Trained(NamedTuple):
    adapter: Adapter
    scale: float
    new_words: int = 0


class Course:
    def __init__(
        self,
        device: Device,
        model: Model,
        recipe: Recipe,
        split: Split,
        typist: Typist | None,
        emit: OnEvent,
        check_cancel: Callable[[], None],
    ) -> None:
        self._recipe, self._emit, self._check_cancel = recipe, emit, check_cancel
        weights_rng, rng, sampling_rng = np.random.default_rng(recipe.seed).spawn(3)
        self._fresh = Adapter.fresh(
            model.shape, recipe.targets, recipe.rank, recipe.alpha, weights_rng, recipe.head_rank
        )
        self._network = network = Network(device, model.file, model.shape, self._fresh)

        tokens = sum(entry.tokens for entry in split.train)
        replayed = (
            int(np.clip(recipe.replay * tokens / SAMPLE_TOKENS, 128, _MOST_REPLAY_LINES))
            if recipe.replay
            else 0
        )
        wanted = replayed + GENERAL_LINES * recipe.gate
        base = network.without_adapter()
        lines = sample_lines(base, model.tokenizer, wanted, sampling_rng, check_cancel) if wanted else []
        self.general = [Entry.sampled(line) for line in lines[replayed:]]
        """Text of the base's own that is never trained on."""
        examiner = Examiner(network, model.tokenizer, check_cancel)
        self._steering = Steering(network, examiner, split, self.general) if recipe.gate else None

        entries, self._drills = split.train + split.held_out, None
        if typist and recipe.teaches_words and HEAD in self._fresh.factors:
            most = min(_MOST_NEW_WORDS, _LEAST_NEW_WORDS + len(entries) // _EXAMPLES_A_NEW_WORD)
            if words := new_words(entries, model.tokenizer, typist, examiner.surprises, most):
                self._drills = Drills(words, model.tokenizer, typist, rng)
        own = [entries[i].lines[0].tokens for i in rng.permutation(len(entries))[:_KEPT_LINES]]
        self._kept = own + lines[: min(replayed, _KEPT_LINES)]

        lessons, older = Lessons(recipe, model.tokenizer, typist, lines[:replayed], rng), split.train
        revision = [older[i] for i in rng.permutation(len(older))[: len(split.held_out)]]
        newest = split.held_out * 2 + revision
        self._first_steps, self._second_steps = recipe.stage_steps(
            lessons.rows_in_epoch(older), lessons.rows_in_epoch(newest) if newest else 0
        )
        self._first, self._second = lessons.rows(older, older), lessons.rows(newest, entries)
        self._steered = bool(split.steer)
        planned = self._first_steps + self._second_steps
        self.recipe = recipe.sized(self._first_steps)
        self._loop = Loop(network, model.tokenizer.bos, self.recipe, planned, emit, check_cancel)
        self._scale = recipe.scale

    @property
    def has_second_stage(self) -> bool:
        return self._second_steps > 0

    def first_stage(self) -> Trained:
        """All but the held-out examples. With `steps` given, it neither stops early nor goes back."""
        steering, steps = self._steering if self._steered else None, self._first_steps
        checks = {max(1, round(share * steps)) for share in _CHECKS}
        for step in self._loop.stage(self._first, steps):
            if steering and step in checks:
                loss = steering.check(step, self._scale)
                self._emit(EvalEvent(step=step, loss=loss, loss_before=steering.base_loss))
                if steering.overfitting and not self._recipe.steps:
                    self._loop.planned -= steps - step
                    break
        if steering and steering.best and not self._recipe.steps:
            self._network.write_factors(steering.best[1])
        if steering and not self._recipe.fixed_scale:
            self._scale = steering.best_scale()
        return self._trained(last=not self.has_second_stage)

    def second_stage(self) -> Trained:
        """The held-out examples, among as many older ones."""
        for _ in self._loop.stage(self._second, self._second_steps, _SECOND_PEAK):
            pass
        return self._trained(last=True)

    def _trained(self, *, last: bool) -> Trained:
        """The new words come last. They are fitted to the model as it will be merged."""
        scale, adapter = self._scale, replace(self._fresh, factors=self._network.read_factors())
        if self._steering and not self._recipe.fixed_scale:
            scale = self._steering.affordable(scale)
        if not (last and self._drills and scale):
            return Trained(adapter, scale)
        self._network.write_factors(adapter.factors, scale)
        update = self._drills.head_update(self._network, self._kept, self._check_cancel)
        return Trained(adapter.with_head_update(update, scale), scale, len(self._drills.words))

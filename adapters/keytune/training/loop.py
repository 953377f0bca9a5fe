"""The training loop."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice

import numpy as np

from keytune.data.batch import Batch, Row, Tokens
from keytune.data.packing import offset_epoch, packed_epoch, windows
from keytune.engine.adapter import Adapter
from keytune.engine.learner import Learner
from keytune.engine.network import Network
from keytune.events import StepEvent
from keytune.ggml.device import Device
from keytune.model import Model
from keytune.training.recipe import Recipe


def train_adapter(
    model: Model,
    lines: Sequence[Tokens],
    recipe: Recipe,
    on_step: Callable[[StepEvent], None],
    check_cancel: Callable[[], None],
) -> Adapter:
    """Train a new adapter. `check_cancel` is called before every batch, and may raise."""
    weights_rng, order_rng = np.random.default_rng(recipe.seed).spawn(2)
    adapter = Adapter.fresh(model.shape, recipe.targets, recipe.rank, recipe.alpha, weights_rng)
    steps, rows = _deal(lines, recipe, order_rng)

    def batches() -> Iterator[Batch]:
        for _ in range(recipe.accumulate):
            check_cancel()
            yield Batch.of(list(islice(rows, recipe.batch)), recipe.context, model.tokenizer.bos)

    with Device(recipe.threads) as device:
        network = Network(device, model.file, model.shape, adapter)
        learner = Learner(
            network, recipe.batch, recipe.context, weight_decay=recipe.weight_decay, clip=recipe.clip
        )
        began = time.perf_counter()
        for step in range(1, steps + 1):
            start, rate = time.perf_counter(), recipe.rate(step, steps)
            loss, grad_norm, tokens = learner.step(batches(), rate)
            end = time.perf_counter()
            on_step(
                StepEvent(
                    step=step,
                    steps=steps,
                    progress=step / steps,
                    loss=loss,
                    grad_norm=grad_norm,
                    lr=rate,
                    tokens=tokens,
                    step_ms=(end - start) * 1000,
                    tokens_per_s=tokens / (end - start),
                    eta_s=(end - began) / step * (steps - step),
                )
            )
        return replace(adapter, factors={name: lora.read() for name, lora in network.loras.items()})


def _deal(lines: Sequence[Tokens], recipe: Recipe, rng: np.random.Generator) -> tuple[int, Iterator[Row]]:
    """The number of steps, and rows without end: a batch runs on into the next epoch, so all are full."""
    pieces = windows(lines, recipe.context)
    if recipe.random_offsets:
        epoch, rows_in_epoch = offset_epoch, len(pieces)
    else:
        epoch, rows_in_epoch = packed_epoch, -(-sum(len(piece.tokens) for piece in pieces) // recipe.context)
    rows = chain.from_iterable(epoch(pieces, recipe.context, rng) for _ in count())
    return recipe.steps_for(rows_in_epoch), rows

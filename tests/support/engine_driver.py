"""Short ways to drive the engine with an adapter that is already doing something."""

from contextlib import contextmanager
from typing import get_args

import numpy as np
import pytest

from keytune.data.batch import Batch, Window
from keytune.engine.adapter import Adapter, whole_shapes
from keytune.engine.branches import Branches, Prompt
from keytune.engine.network import Network
from keytune.engine.passes import LOSS_SCALE, GradientPass
from keytune.engine.tiled import Rounding
from keytune.export.merged_model import merged_size, write_merged
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import open_model
from keytune.settings import Target
from references import TorchLlama, relative_error

BOS = 1
ALL_TARGETS = get_args(Target)


def busy_adapter(path, targets=ALL_TARGETS, rank=4, head_rank=None):
    """In a fresh adapter `b` is zero, which would hide every fault in the gradient of `a`."""
    rng = np.random.default_rng(1)
    with open_model(path) as model:
        adapter = Adapter.fresh(model.shape, targets, rank, 1.5 * rank, rng, head_rank)
    for _, b in adapter.factors.values():
        b[:] = rng.normal(0, 0.05, b.shape)
    return adapter


def moved_weights(path, targets=(*ALL_TARGETS, "token_embd")):
    """For full training. They are not the base's, so that a pass that reads the wrong ones shows."""
    rng = np.random.default_rng(1)
    with open_model(path) as model:
        adapter = Adapter.full(model.file, model.shape, whole_shapes(model.shape, targets))
    for values in adapter.whole.values():
        values += rng.normal(0, 0.02, values.shape)
    return adapter


def random_rows(lengths, seed=2):
    rng = np.random.default_rng(seed)
    return [[Window(rng.integers(4, 4096, n, dtype=np.int32), lead=n // 10) for n in row] for row in lengths]


def flat(rows):
    return [window for row in rows for window in row]


@contextmanager
def network_of(path, adapter=None, device="CPU", rounding=Rounding.QUANTISED):
    with open_model(path) as model, Device(usable_threads(), device) as device:
        yield Network(device, model.file, model.shape, adapter, rounding if adapter else Rounding.NONE)


def loss_and_gradients(
    path, adapter, rows, context, recompute=False, device="CPU", rounding=Rounding.QUANTISED
):
    batch = Batch.of(rows, context, BOS)
    with network_of(path, adapter, device, rounding) as network:
        gradients = GradientPass(
            network, len(rows), context, anchored=batch.anchors.any(), recompute=recompute
        )
        loss, tokens = gradients.run(batch), batch.scored.sum()
        return loss / tokens, [p.gradient.read() / (tokens * LOSS_SCALE) for p in network.parameters]


def our_logits(path, tokens, adapter=None):
    """[tokens, vocabulary], for tokens that start with BOS."""
    with network_of(path, adapter) as network:
        branches = Branches(network, len(tokens))
        slots = branches.start([Prompt(tokens[:1]).path()])
        logits = [branches.logits(slots)]
        for token in tokens[1:]:
            slots = branches.grow([(slots[0], token)])
            logits.append(branches.logits(slots))
        return np.vstack(logits)


CONTEXT = 24
ROWS = random_rows([[24], [5, 1, 11, 7], [13, 3]])


def torch_gradients(path, adapter, rows):
    reference = TorchLlama(path, adapter)
    loss = reference.loss(flat(rows))
    loss.backward()
    return loss.item(), [p.grad.numpy() for p in reference.parameters]


def assert_matches_autograd(path, adapter):
    loss, gradients = loss_and_gradients(path, adapter, ROWS, CONTEXT)
    expected_loss, expected = torch_gradients(path, adapter, ROWS)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < 1e-4


def merge(path, adapter, scale, out):
    with open_model(path) as model, out.open("wb") as file:
        write_merged(file, model, adapter, scale, {}, None, threads=2, check_cancel=lambda: None)
        assert file.tell() <= merged_size(model, adapts_head=True)

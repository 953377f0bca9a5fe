"""Short ways to drive the engine with an adapter that is already doing something."""

from contextlib import contextmanager
from typing import get_args

import numpy as np

from keytune.data.batch import Batch, Window
from keytune.engine.adapter import Adapter, whole_shapes
from keytune.engine.branches import Branches
from keytune.engine.network import Network
from keytune.engine.passes import LOSS_SCALE, GradientPass
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import open_model
from keytune.settings import Target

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
def network_of(path, adapter=None, device="CPU"):
    with open_model(path) as model, Device(usable_threads(), device) as device:
        yield Network(device, model.file, model.shape, adapter)


def loss_and_gradients(path, adapter, rows, context, recompute=False, device="CPU"):
    batch = Batch.of(rows, context, BOS)
    with network_of(path, adapter, device) as network:
        gradients = GradientPass(
            network, len(rows), context, anchored=batch.anchors.any(), recompute=recompute
        )
        loss, tokens = gradients.run(batch), batch.scored.sum()
        return loss / tokens, [p.gradient.read() / (tokens * LOSS_SCALE) for p in network.parameters]


def our_logits(path, tokens, adapter=None):
    """[tokens, vocabulary], for tokens that start with BOS."""
    with network_of(path, adapter) as network:
        branches, zeros = Branches(network, len(tokens)), np.zeros((1, network.shape.width), np.float32)
        first = branches.start(np.array(tokens[:1], np.int32), zeros)
        return np.vstack(
            [first, *(branches.grow([tuple(tokens[1:end])]) for end in range(2, len(tokens) + 1))]
        )

"""A batch as a tree: every place keeps its prompt, and no prompt is there twice."""

import numpy as np
import pytest

from engine_driver import BOS, busy_adapter, flat, loss_and_gradients, network_of, torch_gradients
from keytune.data.batch import Batch, Opening, Question, Window
from keytune.data.packing import packed
from keytune.engine.layouts import TreeLayout, layout_for
from keytune.engine.passes import GradientPass
from keytune.engine.tree import Tree
from keytune.ggml.kernels import chosen_kernels
from references import relative_error

WIDTH = 64
CONTEXT = 32


def alike_windows(rng, count):
    """Of two tokens only, so that many start alike. Some letters are off their keys' centres."""

    def tokens(most):
        return rng.integers(4, 6, rng.integers(1, most + 1), dtype=np.int32)

    def question(line):
        prompt = tokens(3)
        offsets = rng.normal(0, 0.1, (len(prompt), WIDTH)) * rng.integers(2, size=(len(prompt), 1))
        return Question(
            int(rng.integers(len(line))), prompt, tokens(2), np.float32(offsets), rng.choice([0, 0.5])
        )

    for line in (tokens(5) for _ in range(count)):
        questions = tuple(question(line) for _ in range(rng.integers(3)))
        yield Window(line, int(rng.integers(len(line))), questions, rng.choice([0, 0.3]))


def prompt(seen, tokens, positions, offsets):
    return tuple((tokens[i], positions[i], offsets[i].tobytes() if offsets[i].any() else b"") for i in seen)


@pytest.mark.parametrize("seed", range(20))
def test_each_wanted_place_has_its_own_prompt_and_nothing_else_is_kept(seed):
    rng = np.random.default_rng(seed)
    rows = list(packed(alike_windows(rng, 30), CONTEXT - 4))[:4]
    glossary = Window(np.int32([4, 5, 4, 7]), lead=4)
    rows[1] = [glossary, *(w._replace(opening=Opening(rng.integers(3, 5), 7, 9)) for w in rows[1])]
    batch = Batch.of(rows, CONTEXT, BOS)
    offsets = np.zeros((4, CONTEXT, WIDTH), np.float32)
    for row, column, values in batch.offsets:
        offsets[row, column : column + len(values)] = values
    tokens, positions = batch.fed()
    wanted = rng.permutation(np.flatnonzero(batch.scored))[:40]
    expected = [
        prompt(np.flatnonzero(batch.visible()[row, column]), tokens[row], positions[row], offsets[row])
        for row, column in zip(*np.divmod(wanted, CONTEXT), strict=True)
    ]

    tree = Tree.of(batch, wanted, WIDTH)
    prompts = [
        prompt(np.flatnonzero(sees), tree.tokens, tree.positions, tree.offsets) for sees in tree.visible
    ]
    assert [prompts[node] for node in tree.wanted] == expected
    assert sorted(prompts) == sorted({whole[:end] for whole in expected for end in range(1, len(whole) + 1)})


@pytest.mark.skipif(not chosen_kernels(), reason="only our own operations take a tree")
@pytest.mark.parametrize("recompute", [False, True])
def test_places_that_share_a_node_add_up_to_autograds_gradients(models, recompute):
    path = models("plain")
    adapter = busy_adapter(path)
    rows = list(packed(alike_windows(np.random.default_rng(0), 30), CONTEXT))[:4]
    with network_of(path, adapter) as network:
        assert isinstance(layout_for(network, len(rows), CONTEXT), TreeLayout)
    loss, gradients = loss_and_gradients(path, adapter, rows, CONTEXT, recompute)
    _, expected = torch_gradients(path, adapter, rows)
    assert np.isfinite(loss)
    assert max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < 1e-4


def test_a_small_batch_after_a_large_one_has_nothing_of_it(models):
    """The small one has no anchor either, so the base has nothing to do."""
    path = models("plain")
    rows = list(packed(alike_windows(np.random.default_rng(1), 30), CONTEXT))[:4]
    large = Batch.of(rows, CONTEXT, BOS)
    small = Batch.of([[Window(flat(rows)[0].tokens)]], CONTEXT, BOS, height=4)

    def gradients_of_the_last(*batches):
        with network_of(path, busy_adapter(path)) as network:
            gradients = GradientPass(network, 4, CONTEXT, anchored=True)
            for batch in batches:
                for parameter in network.parameters:
                    parameter.gradient.clear()
                gradients.run(batch)
            return [parameter.gradient.read() for parameter in network.parameters]

    np.testing.assert_equal(gradients_of_the_last(large, small), gradients_of_the_last(small))

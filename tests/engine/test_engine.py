"""The forward pass, the backward pass and the optimiser, against PyTorch and llama.cpp."""

import numpy as np
import pytest
import torch

from engine_driver import (
    ALL_TARGETS,
    BOS,
    CONTEXT,
    ROWS,
    assert_matches_autograd,
    busy_adapter,
    flat,
    loss_and_gradients,
    network_of,
    our_logits,
    random_rows,
    torch_gradients,
)
from factory import MESSAGES, random_llama
from kernel_builds import on_other_builds
from keytune import STARTER, TrainingError
from keytune.data.batch import Batch, Question, Window
from keytune.data.packing import packed
from keytune.engine import passes
from keytune.engine.branches import Branches, Prompt
from keytune.engine.learner import Learner, StepConfig
from keytune.engine.optimiser import Hyperparams
from keytune.engine.passes import DecodePass
from keytune.engine.sampling import sample_lines
from keytune.files.architecture import LAYER_MAPS
from keytune.ggml.kernels import chosen_kernels
from keytune.ggml.library import library
from keytune.model import open_model
from references import TorchLlama, cosine, llama_cpp_logits, relative_error


@pytest.mark.parametrize("name", ["plain", "grouped", "tied", "odd"])
def test_loss_and_every_gradient_match_autograd_on_an_f32_base(models, name):
    adapter = busy_adapter(models(name))
    assert len(adapter.factors) == 2 * 7 + 1
    assert_matches_autograd(models(name), adapter)


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_each_target_trains_alone(models, target):
    assert_matches_autograd(models("grouped"), busy_adapter(models("grouped"), [target], rank=1))


@pytest.mark.parametrize(
    "name",
    [
        *(f"wide:{kind}" for kind in ("F16", "Q8_0", "Q6_K")),
        *(f"wide-grouped:{kind}" for kind in ("F16", "BF16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q3_K_M")),
        *(f"wide-tied:{kind}" for kind in ("Q2_K", "Q4_1")),
        *(f"narrow:{kind}" for kind in ("Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M")),  # llama.cpp's fallback types
    ],
)
def test_every_gradient_points_as_autograds_does_on_a_quantised_base(models, name):
    adapter = busy_adapter(models(name))
    loss, gradients = loss_and_gradients(models(name), adapter, ROWS, CONTEXT)
    expected_loss, expected = torch_gradients(models(name), adapter, ROWS)
    kernels = chosen_kernels()  # on x86 without VNNI, weights are rounded twice as coarsely
    coarse = kernels and kernels.constant("weight_bits") == 7
    assert loss == pytest.approx(expected_loss, rel=4e-3 if coarse else 2e-3)
    for ours, reference in zip(gradients, expected, strict=True):
        assert cosine(ours, reference) > 0.99
        assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(reference), rel=0.05)


def test_gradients_hold_on_a_trained_model_and_real_text(models):
    """Its predictions are sharp and its activations uneven, which is hard on quantised products."""
    with open_model(STARTER) as starter:
        pieces = [Window(starter.tokenizer.encode(line)) for line in MESSAGES[:12]]
    rows, adapter = list(packed(pieces, 64)), busy_adapter(STARTER)
    _, gradients = loss_and_gradients(STARTER, adapter, rows, 64)
    _, expected = torch_gradients(models("starter"), adapter, rows)
    assert min(cosine(*pair) for pair in zip(gradients, expected, strict=True)) > 0.99


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        *((name, 2e-3) for name in ("plain", "grouped", "tied", "odd")),  # llama.cpp's cache is float16
        *((name, 3e-2) for name in ("starter", "wide-grouped:Q8_0", "wide-tied:Q4_K_M")),
    ],
)
def test_logits_match_llama_cpp(models, name, tolerance):
    tokens = [BOS, *ROWS[0][0].tokens.tolist()]
    assert (
        relative_error(our_logits(models(name), tokens), llama_cpp_logits(models(name), tokens)) < tolerance
    )


@pytest.mark.parametrize(("name", "tolerance"), [("grouped", 1e-4), ("wide:Q6_K", 0.1)])
def test_gradients_with_questions_taps_and_anchors_match_autograd(models, name, tolerance):
    rng, width = np.random.default_rng(3), 64 if name == "grouped" else 256
    prompt, answer = rng.integers(4, 4096, (2, 3), dtype=np.int32)
    offsets = rng.normal(0, 0.1, (3, width))
    questions = Question(4, prompt, answer, offsets.astype(np.float32), 0.6), Question(0, answer, prompt[:1])
    (first, second), (third, fourth) = random_rows([[3, 9], [10, 6]])
    rows = [
        [first, second._replace(questions=questions)],
        [
            third._replace(anchor=rng.random(10, np.float32)),
            fourth._replace(anchor=1, questions=questions[:1]),
        ],
    ]
    adapter = busy_adapter(models(name), head_rank=40)
    _, gradients = loss_and_gradients(models(name), adapter, rows, CONTEXT)
    _, expected = torch_gradients(models(name), adapter, rows)
    assert max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < tolerance


def test_a_ban_pushes_its_token_down_only_until_it_is_unlikely(models):
    path = models("plain")
    adapter = busy_adapter(path, ["output"])
    adapter.factors["output.weight"].b[:] *= 30  # so that some tokens are likely, and some very unlikely
    (line,), _ = random_rows([[6], [1]])
    p = torch.tensor(our_logits(path, [BOS, *line.tokens], adapter)[-1]).softmax(-1)
    assert p.min() < 1e-6 < 1e-3 < p.max()
    for token in (p.argmax(), p.argmin()):
        ban = Question(5, line.tokens[5:], np.array([token], np.int32), weight=-4)
        rows = [[line._replace(questions=(ban,))]]
        _, gradients = loss_and_gradients(path, adapter, rows, CONTEXT)
        _, expected = torch_gradients(path, adapter, rows)
        assert max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < 1e-3


def test_decoding_token_by_token_matches_a_whole_forward_pass(models):
    reference = TorchLlama(models("grouped"))
    with network_of(models("grouped")) as network:
        decoder = DecodePass(network, 2, 5)
        for lines in np.random.default_rng(0).integers(
            4, 4096, (2, 2, 5), np.int32
        ):  # over the last ones' memory
            ours = np.stack([decoder.run(lines[:, position], position) for position in range(5)], 1)
            assert relative_error(ours, [reference.logits(line).softmax(-1).numpy() for line in lines]) < 1e-4


def test_samples_differ_and_hold_no_control_tokens(models):
    with open_model(models("plain")) as model, network_of(models("plain")) as network:
        lines = sample_lines(network, model.tokenizer, 130, np.random.default_rng(0), lambda: None)
    assert len({line.tobytes() for line in lines}) == 130
    assert not any(model.tokenizer.pieces[t].startswith(("<X", "<CHAR")) for line in lines for t in line)


def test_samples_follow_the_models_probabilities(models):
    with open_model(STARTER) as model, network_of(STARTER) as network:
        lines = sample_lines(network, model.tokenizer, 512, np.random.default_rng(0), lambda: None)
    probability, token = TorchLlama(models("starter")).logits([BOS])[0].softmax(0).max(0)
    share = np.mean([line[0] == token for line in lines])
    assert share == pytest.approx(probability.item(), abs=0.05)


def test_branches_of_a_long_prompt_match_whole_forward_passes(models):
    reference, prompt = TorchLlama(models("grouped")), random_rows([[70]])[0][0].tokens
    offsets = np.random.default_rng(0).normal(0, 0.1, (70, 64)).astype(np.float32)

    def expected(branch):
        padded = torch.tensor(np.pad(offsets, ((0, len(branch)), (0, 0))))
        return reference.logits([*prompt, *branch], padded)[-1].numpy()

    with network_of(models("grouped")) as network:
        branches = Branches(network, 77)
        earlier = Prompt(prompt[:9][::-1], prompt[:9], offsets[:9])
        branches.logits(branches.start([earlier.path()]))  # to leave no trace
        [slot] = branches.start([Prompt([], prompt, offsets).path()])
        assert relative_error(branches.logits([slot]), [expected(())]) < 1e-4
        slots = {(): slot}
        for grown in ([(5,), (6,), (7,)], [(7, 8), (5, 8), (7, 9)], [(5, 8, 4)]):
            new = branches.grow([(slots[branch[:-1]], branch[-1]) for branch in grown])
            slots.update(zip(grown, new, strict=True))
            assert relative_error(branches.logits(new), [*map(expected, grown)]) < 1e-4
        [probabilities] = branches.probabilities(new)
        assert relative_error(probabilities[0], torch.tensor(expected(grown[0])).softmax(0).numpy()) < 1e-4


def test_prompts_that_share_their_starts_are_answered_as_if_alone(models):
    reference = TorchLlama(models("grouped"))
    calls = [[[1, 5, 6, 7], [1, 5, 6], [1, 5, 9, 7]], [[1, 5, 6, 8], [1, 5, 6, 7, 4]], [[1, 6], [1, 6]]]
    with network_of(models("grouped")) as network:
        branches = Branches(network, 16)
        for contexts in calls:
            logits = branches.logits(branches.start([Prompt(context).path() for context in contexts]))
            assert (
                relative_error(logits, [reference.logits(tokens)[-1].numpy() for tokens in contexts]) < 1e-4
            )


def test_recomputing_changes_no_gradient(models):
    path, adapter = models("wide:Q6_K"), busy_adapter(models("wide:Q6_K"))
    np.testing.assert_equal(
        *(loss_and_gradients(path, adapter, ROWS, CONTEXT, again) for again in (False, True))
    )


@pytest.mark.slow
@pytest.mark.parametrize("targets", [["attn_v"], ["ffn_up"], LAYER_MAPS], ids=["v", "up", "all"])
@pytest.mark.parametrize("kernels", ["", "portable"])
def test_recomputing_keeps_only_each_layers_input_and_no_logits(tmp_path, monkeypatch, targets, kernels):
    monkeypatch.setenv("KEYTUNE_KERNELS", kernels)
    monkeypatch.setattr("keytune.engine.targets._LARGE_VOCABULARY", 0)

    def floats_a_token(layers):
        path = random_llama(tmp_path / f"{layers}.gguf", layers=layers)
        with network_of(path, busy_adapter(path, targets)) as network:
            (graph := passes.GradientPass(network, 64, 16, recompute=True).graph).run()
            return library().ggml_gallocr_get_buffer_size(graph._allocator, 0) / 4 / 1024

    shallow, deep = floats_a_token(4), floats_a_token(24)
    assert shallow < 4096
    assert (deep - shallow) / 20 < 1.5 * 64


def test_a_head_in_pieces_and_a_long_context_match_autograd(models, monkeypatch):
    monkeypatch.setattr("keytune.engine.targets._LARGE_VOCABULARY", 0)
    rows = [[window._replace(anchor=0.3) for window in row] for row in random_rows([[75], [40, 30]])]
    adapter = busy_adapter(models("odd"))
    _, gradients = loss_and_gradients(models("odd"), adapter, rows, 75)
    _, expected = torch_gradients(models("odd"), adapter, rows)
    assert max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < 1e-4


def test_packed_equals_unpacked(models):
    path, adapter = models("grouped"), busy_adapter(models("grouped"))
    packed_loss, together = loss_and_gradients(path, adapter, ROWS, CONTEXT)
    loss, alone = loss_and_gradients(path, adapter, [[window] for window in flat(ROWS)], CONTEXT)
    assert packed_loss == pytest.approx(loss, rel=1e-6)
    assert max(relative_error(*pair) for pair in zip(together, alone, strict=True)) < 1e-5


def train(path, adapter, steps, rates, weight_decay, clip, **options):
    """`steps` holds, for each step, its batches of rows."""
    with network_of(path, adapter) as network:
        learner = Learner(network, StepConfig(len(steps[0][0]), CONTEXT, **options))
        outcomes = [
            learner.step(
                [Batch.of(rows, CONTEXT, BOS) for rows in batches],
                Hyperparams(rate, weight_decay=weight_decay, clip=clip),
            )
            for batches, rate in zip(steps, rates, strict=True)
        ]
        return outcomes, [p.value.read() for p in network.parameters]


def movement(adapter, values):
    return [value - start for value, start in zip(values, flat(adapter.factors.values()), strict=True)]


def test_accumulated_equals_one_large_batch(models):
    """The rows hold 22, 2, 13 and 1 targets, so a mean of their means would be far off."""
    path, adapter, rows = (
        models("plain"),
        busy_adapter(models("plain")),
        random_rows([[24], [2], [9, 4], [1]]),
    )
    options = {"rates": [1e-2] * 3, "weight_decay": 0.1, "clip": 0}
    whole, expected = train(path, adapter, [[rows]] * 3, **options)
    split, values = train(path, adapter, [[[row] for row in rows]] * 3, **options)
    assert np.array(split) == pytest.approx(np.array(whole), rel=1e-4)
    for pair in zip(movement(adapter, values), movement(adapter, expected), strict=True):
        assert relative_error(*pair) < 1e-3


@pytest.mark.parametrize("clip", [0, 0.05])
def test_updates_match_pytorchs_adamw_and_clipping(models, clip):
    path, adapter, rates = models("grouped"), busy_adapter(models("grouped")), [1e-3, 1e-2, 5e-3, 2e-3]
    steps = [random_rows([[24 - 7 * step], [2]], seed=step) for step in range(len(rates))]
    outcomes, values = train(path, adapter, [[rows] for rows in steps], rates, weight_decay=0.3, clip=clip)

    reference = TorchLlama(path, adapter)
    optimiser = torch.optim.AdamW(reference.parameters, weight_decay=0.3)
    for rows, rate, outcome in zip(steps, rates, outcomes, strict=True):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        (loss := reference.loss(flat(rows))).backward()
        norm = torch.nn.utils.clip_grad_norm_(reference.parameters, clip or np.inf)
        optimiser.step()
        assert norm > clip
        assert outcome[:2] == pytest.approx((loss.item(), norm.item()), rel=1e-4)
    expected = [p.detach().numpy() for p in reference.parameters]
    for pair in zip(movement(adapter, values), movement(adapter, expected), strict=True):
        assert relative_error(*pair) < 1e-3


def test_updates_match_pytorchs_muon(models):
    """It iterates in bfloat16, hence the tolerance, and scales an update to 0.2 where we scale to 0.25."""
    path, rates = models("grouped"), [1e-3, 1e-2, 5e-3]
    adapter, steps = busy_adapter(path, head_rank=28), [random_rows([[24], [24]], seed) for seed in range(3)]
    _, values = train(
        path, adapter, [[rows] for rows in steps], rates, weight_decay=3, clip=0, optimiser="muon"
    )

    reference = TorchLlama(path, adapter)
    optimiser = torch.optim.Muon(
        reference.parameters, momentum=0.9, weight_decay=3 / 1.25, adjust_lr_fn="match_rms_adamw"
    )
    for rows, rate in zip(steps, rates, strict=True):
        optimiser.param_groups[0]["lr"] = 1.25 * rate
        optimiser.zero_grad()
        reference.loss(flat(rows)).backward()
        optimiser.step()
    expected = [p.detach().numpy() for p in reference.parameters]
    for pair in zip(movement(adapter, values), movement(adapter, expected), strict=True):
        assert relative_error(*pair) < 0.06


@pytest.mark.parametrize(("factor", "culprit"), [((np.nan, 1), "loss"), ((1e30, 1e-30), "gradient")])
def test_a_value_that_is_not_finite_stops_the_step_and_keeps_the_weights(models, factor, culprit):
    adapter = busy_adapter(models("plain"))
    a, b = adapter.factors["blk.1.ffn_up.weight"]
    a *= factor[0]
    b *= factor[1]
    with network_of(models("plain"), adapter) as network:
        learner = Learner(network, StepConfig(len(ROWS), CONTEXT))
        with pytest.raises(TrainingError, match=f"the {culprit} at step 1 is not finite"):
            learner.step([Batch.of(ROWS, CONTEXT, BOS)], Hyperparams(1e-3, weight_decay=0.1, clip=1))
        for parameter, start in zip(network.parameters, flat(adapter.factors.values()), strict=True):
            np.testing.assert_array_equal(parameter.value.read(), start)


def test_a_token_outside_the_vocabulary_never_reaches_ggml(models):
    rows = [[Window(np.array([5, 4096], np.int32))]]
    with pytest.raises(ValueError, match="outside the vocabulary"):
        loss_and_gradients(models("plain"), busy_adapter(models("plain")), rows, 8)


@on_other_builds
def test_gradients_on_the_other_builds(kernels, models, monkeypatch):
    test_a_head_in_pieces_and_a_long_context_match_autograd(models, monkeypatch)
    test_each_target_trains_alone(models, "ffn_up")
    test_a_ban_pushes_its_token_down_only_until_it_is_unlikely(models)
    test_gradients_with_questions_taps_and_anchors_match_autograd(models, "wide:Q6_K", 0.1)
    test_every_gradient_points_as_autograds_does_on_a_quantised_base(models, "narrow:Q4_K_M")


@on_other_builds
def test_updates_on_the_other_builds(kernels, models):
    test_updates_match_pytorchs_adamw_and_clipping(models, 0.05)
    test_updates_match_pytorchs_muon(models)
    test_a_value_that_is_not_finite_stops_the_step_and_keeps_the_weights(models, (np.nan, 1), "loss")


@on_other_builds
def test_decoding_on_the_other_builds(kernels, models):
    test_decoding_token_by_token_matches_a_whole_forward_pass(models)
    test_branches_of_a_long_prompt_match_whole_forward_passes(models)

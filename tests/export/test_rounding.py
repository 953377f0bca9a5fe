"""A change of less than a step survives in every type, as the gguf package and llama.cpp read the file."""

from functools import cache

import numpy as np
import pytest
import sentencepiece
import torch

import keytune
from engine_driver import BOS, busy_adapter
from factory import MESSAGES, TOKENIZER, quantised, random_llama
from keytune.export.merged_model import write_merged
from keytune.model import open_model
from references import Stored, llama_cpp_logits

TARGETS = ["attn_q", "ffn_up", "ffn_down"]
# About the distance between two stored values, over the weights' deviation.
STEPS = {
    **{"F16": 0.0007, "BF16": 0.006, "Q8_0": 0.018, "Q6_K": 0.06, "Q3_K": 0.5, "Q2_K": 1.0},
    **dict.fromkeys(("Q5_0", "Q5_1", "Q5_K"), 0.13),
    **dict.fromkeys(("Q4_0", "Q4_1", "Q4_K", "IQ4_NL"), 0.26),
}


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    """One layer, in each type as llama.cpp stores it."""
    source = random_llama(
        tmp_path_factory.mktemp("rounding") / "base.gguf", width=256, feed_forward=512, layers=1
    )
    return cache(lambda kind: quantised(source, f"{kind}_S" if kind in ("Q3_K", "Q4_K", "Q5_K") else kind))


def merged(base, adapter, scale, out, output_type=None, threads=2):
    with open_model(base) as model, out.open("wb") as file:
        write_merged(file, model, adapter, scale, {}, output_type, threads, check_cancel=lambda: None)
    return Stored(out)


def adapter_of_size(base, size):
    """It changes each weight by about that much of the weights' deviation."""
    adapter = busy_adapter(base, TARGETS)
    for name, (a, b) in adapter.factors.items():
        b *= size * Stored(base).weights[name].std() / (adapter.gain * b.T @ a).std()
    return adapter


def kept_and_noise(adapter, before, after):
    """The share of the update that is in the file, and the rest's RMS over the weights' deviation."""
    updates = {name: adapter.gain * b.T @ a for name, (a, b) in adapter.factors.items()}
    wanted, written = (
        np.concatenate([(changes[name] / before.weights[name].std()).ravel() for name in updates])
        for changes in (updates, {name: after.weights[name] - before.weights[name] for name in updates})
    )
    return written @ wanted / (wanted @ wanted), (written - wanted).std()


@pytest.mark.parametrize("kind", STEPS)
@pytest.mark.parametrize(("steps", "most_noise"), [(0.03, 0.2), (0.3, 0.45), (1, 0.5)])
def test_a_change_of_any_size_is_kept_in_the_bases_own_type(bases, out, kind, steps, most_noise):
    base = bases(kind)
    adapter = adapter_of_size(base, steps * STEPS[kind])
    before, after = Stored(base), merged(base, adapter, 1, out)
    assert after.tensor_types == before.tensor_types
    assert after.tensor_types["blk.0.ffn_up.weight"].name == kind
    kept, noise = kept_and_noise(adapter, before, after)
    assert kept == pytest.approx(1, abs=0.04)
    assert noise < most_noise * STEPS[kind]


@pytest.mark.parametrize(
    ("kind", "output_type"),
    [
        *((kind, kind.lower()) for kind in ("F16", "Q8_0", "Q6_K", "Q4_K", "Q4_0")),
        *(("Q4_0", output_type) for output_type in ("f16", "q8_0", "q6_k", "q4_k")),
        ("BF16", "f16"),
        ("F16", "q4_k"),
        ("Q8_0", "q4_0"),
    ],
)
def test_a_small_change_is_kept_in_each_output_type(bases, out, kind, output_type):
    """Q4_0's values lie close to the grids of other types too."""
    base, step = bases(kind), STEPS[output_type.upper()]
    adapter = adapter_of_size(base, 0.05 * step)
    after = merged(base, adapter, 1, out, output_type)
    converted = merged(base, adapter, 0, out, output_type)
    assert kept_and_noise(adapter, converted, after)[0] == pytest.approx(1, abs=0.08)
    assert kept_and_noise(adapter, Stored(base), after)[1] < 0.45 * step


@pytest.mark.parametrize("kind", STEPS)
def test_without_a_change_no_weight_is_rounded_again(bases, out, kind):
    base = bases(kind)
    before, after = Stored(base), merged(base, busy_adapter(base, TARGETS), 0, out)
    assert all(np.array_equal(after.weights[name], values) for name, values in before.weights.items())


@pytest.mark.parametrize(("kind", "output_type"), [("Q4_K", None), ("BF16", None), ("Q4_0", "q6_k")])
def test_the_file_is_the_same_on_any_number_of_threads(bases, out, kind, output_type):
    base = bases(kind)
    adapter = adapter_of_size(base, 0.1 * STEPS[kind])
    one, three = (merged(base, adapter, 1, out, output_type, threads).data for threads in (1, 3))
    assert one == three


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_blocks_of_zeros_take_their_change_and_blocks_that_overflow_are_refused(tmp_path, out):
    name = "blk.0.attn_q.weight"
    zeros = {name: np.zeros((64, 64), np.float32)}
    base = quantised(random_llama(tmp_path / "base.gguf", layers=1, tensors=zeros), "Q8_0")
    adapter = busy_adapter(base, ["attn_q"])
    a, b = adapter.factors[name]
    assert merged(base, adapter, 1, out).weights[name] == pytest.approx(adapter.gain * b.T @ a, abs=2e-4)
    with pytest.raises(keytune.TrainingError, match=r"attn_q\.weight overflows Q8_0"):
        merged(base, adapter, 1e30, out)


@pytest.mark.parametrize(("kind", "lr"), [("Q8_0", 1.5e-4), ("Q6_K", 3e-4), ("Q4_K", 1e-3), ("Q4_0", 1e-3)])
def test_llama_cpp_finds_the_adapters_gain_in_the_tuned_file(bases, out, kind, lr):
    base, lora, line = bases(kind), out.with_name("lora.gguf"), max(MESSAGES, key=len)
    settings = {"preset": "classic", "steps": 8, "batch": 1, "lr": lr, "warmup": 0, "targets": TARGETS}
    keytune.tune([line] * 8, model=base, output=out, adapter=lora, settings=settings)
    tokens = [BOS, *sentencepiece.SentencePieceProcessor(model_proto=TOKENIZER).encode(f"{line} ")]

    def loss(path, lora=None):
        logits = torch.tensor(llama_cpp_logits(path, tokens[:-1], lora))
        return torch.nn.functional.cross_entropy(logits, torch.tensor(tokens[1:])).item()

    untuned = loss(base)
    gain = untuned - loss(base, lora)
    assert gain > 0.05
    assert untuned - loss(out) == pytest.approx(gain, rel=0.1)

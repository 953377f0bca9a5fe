"""The mixes of types that llama.cpp has too, against its own quantiser."""

import gguf
import pytest

import keytune
from engine_driver import BOS, busy_adapter, our_logits
from factory import MESSAGES, quantised, random_llama
from foreign_models import hub_llama
from keytune.engine.adapter import Adapter
from keytune.export.compatibility import keyboard_problems
from keytune.export.merged_model import merged_size, write_merged
from keytune.model import open_model
from references import Stored, TorchLlama, llama_cpp_logits, relative_error

KINDS = gguf.GGMLQuantizationType
TOKENS = [BOS, *range(300, 316)]
THIN = {"width": 256, "heads": 2, "kv_heads": 1, "head_size": 16, "feed_forward": 32}
"""Its attn_v fills K-quants' blocks, and its ffn_down only those of 32."""
NARROW = {"width": 32, "heads": 2, "kv_heads": 1, "feed_forward": 256}
"""The other way round."""


def converted(base, out, output_type, adapter=None):
    adapter = adapter or Adapter(1, 1, {})
    with open_model(base) as model, out.open("wb") as file:
        write_merged(file, model, adapter, 1, {}, output_type, threads=1, check_cancel=lambda: None)
        assert file.tell() <= merged_size(model, adapter.changes("output.weight"), output_type)
    return out


def assert_stored_as_llama_cpp_does(path, floats, output_type):
    ours, theirs = Stored(path), Stored(quantised(floats, output_type.upper()))
    assert ours.tensor_types == theirs.tensor_types
    for key in "general.file_type", "general.quantization_version":
        assert ours.values[key] == theirs.values[key]


@pytest.mark.parametrize("output_type", ["q4_0", "q4_k_m"])
@pytest.mark.parametrize(
    "shape",
    [
        THIN | {"layers": 12},
        THIN | {"layers": 1, "tied": True},
        NARROW | {"layers": 30},
        NARROW | {"layers": 7, "tied": True},
        {"width": 36, "heads": 3, "kv_heads": 3, "head_size": 10, "feed_forward": 45},
    ],
    ids=["thin", "thin and tied", "narrow", "narrow and tied", "odd"],
)
def test_each_tensor_has_llama_cpps_type(tmp_path, out, shape, output_type):
    base = random_llama(tmp_path / "base.gguf", **shape)
    assert_stored_as_llama_cpp_does(converted(base, out, output_type), base, output_type)


@pytest.mark.parametrize(
    ("shape", "kind"),
    [(THIN, KINDS.Q5_K), (NARROW, KINDS.Q5_1), (THIN | {"kv_heads": 2}, KINDS.Q4_K)],
    ids=["grouped", "grouped and narrow", "not grouped"],
)
def test_eighty_layers_that_share_their_values_give_them_more_bits(tmp_path, out, shape, kind):
    base = random_llama(tmp_path / "base.gguf", **shape, layers=80)
    assert_stored_as_llama_cpp_does(converted(base, out, "q4_k_m"), base, "q4_k_m")
    assert Stored(out).tensor_types["blk.10.attn_v.weight"] == kind


@pytest.mark.parametrize("output_type", ["q4_0", "q4_k_m"])
def test_a_head_that_is_untied_no_longer_takes_the_embeddings_with_it(tmp_path, out, output_type):
    base = random_llama(tmp_path / "base.gguf", **THIN, tied=True)
    adapter = busy_adapter(base, ["output"])
    floats = converted(base, tmp_path / "floats.gguf", "f32", adapter)
    assert_stored_as_llama_cpp_does(converted(base, out, output_type, adapter), floats, output_type)
    types = Stored(out).tensor_types
    assert types["token_embd.weight"] != types["output.weight"] == KINDS.Q6_K


@pytest.mark.parametrize("output_type", ["q4_0", "q4_k_m"])
def test_a_pulled_model_has_llama_cpps_types(tmp_path, out, output_type):
    hub_llama(tmp_path / "hub")
    floats = keytune.pull(tmp_path / "hub", output=tmp_path / "floats.gguf", output_type="f32")
    keytune.pull(tmp_path / "hub", output=out, output_type=output_type)
    assert_stored_as_llama_cpp_does(out, floats, output_type)


@pytest.mark.parametrize("output_type", ["q4_0", "q4_k_m"])
@pytest.mark.parametrize("name", [pytest.param("wide", marks=pytest.mark.slow), "narrow"])
def test_llama_cpp_runs_a_tuned_model_as_it_is_judged(models, out, name, output_type):
    settings = {"preset": "classic", "steps": 2, "context": 16, "threads": 1, "output_type": output_type}
    keytune.tune(MESSAGES, model=models(name), output=out, settings=settings)
    assert Stored(out).tensor_types == Stored(models(f"{name}:{output_type.upper()}")).tensor_types
    theirs = llama_cpp_logits(out, TOKENS)
    assert relative_error(our_logits(out, TOKENS), theirs) < 0.04
    assert relative_error(TorchLlama(out).logits(TOKENS).numpy(), theirs) < 0.04
    with open_model(out) as tuned, open_model(models(name)) as base:
        assert keyboard_problems(tuned) == keyboard_problems(base)

"""What is written, as the gguf package and llama.cpp read it."""

import re
import time
from datetime import UTC, datetime, timedelta

import gguf
import numpy as np
import pytest

import keytune
from engine_driver import ALL_TARGETS, BOS, busy_adapter, merge, our_logits
from factory import MESSAGES, random_llama
from keytune.model import open_model
from references import Stored, TorchLlama, cosine, llama_cpp_logits, relative_error

QUICK = {
    "steps": 3,
    "batch": 2,
    "context": 32,
    "rank": 4,
    "alpha": 6,
    "lr": 0.02,
    "warmup": 0,
    "gate": False,
    "replay": 0,
}
TOKENS = [BOS, *range(300, 316)]
HISTORY_LINE = r"(.{19})Z: Fine-tuned on (\d+) examples \((\d+) tokens\), took \d+\.\d\d minutes"


@pytest.mark.parametrize("name", ["grouped", "tied", "odd"])
def test_the_merged_file_equals_base_plus_adapter(models, out, name):
    adapter = busy_adapter(models(name))
    merge(models(name), adapter, 1.0, out)
    merged = TorchLlama(out).logits(TOKENS).numpy()
    assert relative_error(merged, TorchLlama(models(name), adapter).logits(TOKENS).detach().numpy()) < 1e-5
    assert relative_error(merged, our_logits(models(name), TOKENS, adapter)) < 1e-5
    assert relative_error(merged, llama_cpp_logits(out, TOKENS)) < 2e-3
    assert relative_error(merged, our_logits(models(name), TOKENS)) > 0.1


@pytest.mark.parametrize(
    ("name", "rounding"),
    [("wide:F16", 1e-3), ("wide:Q8_0", 0.007), ("starter", 0.029), ("wide-grouped:Q4_K_M", 0.11)],
)
def test_a_quantised_merge_is_within_its_types_rounding_and_keeps_the_update(models, out, name, rounding):
    """Rounding that keeps a change of under half a step has up to √2 times the error of the nearest."""
    adapter = busy_adapter(models(name))
    merge(models(name), adapter, 0.75, out)
    base, merged = Stored(models(name)), Stored(out)
    assert merged.tensor_types == base.tensor_types
    for tensor, (a, b) in adapter.factors.items():
        update = 0.75 * adapter.alpha / adapter.rank * b.T @ a
        assert relative_error(merged.weights[tensor], base.weights[tensor] + update) < rounding
        change = merged.weights[tensor] - base.weights[tensor]
        assert cosine(change, update) > 0.5
        assert np.vdot(change, update) / np.vdot(update, update) == pytest.approx(1, abs=0.03)


def test_llama_cpp_gives_the_merged_model_from_base_and_adapter_file(models, out):
    base, lora = models("grouped"), out.with_name("lora.gguf")
    keytune.tune(
        MESSAGES,
        model=base,
        output=out,
        adapter=lora,
        settings=QUICK | {"scale": 0.5, "head_rank": 12, "lr": 0.1},
    )
    assert "output.weight.lora_b" in Stored(lora).weights
    with_lora = llama_cpp_logits(base, TOKENS, lora)
    assert relative_error(with_lora, llama_cpp_logits(out, TOKENS)) < 2e-3
    assert relative_error(with_lora, llama_cpp_logits(base, TOKENS)) > 0.05


@pytest.mark.parametrize(("version", "alignment"), [(2, None), (3, 128)])
def test_all_but_the_adapted_weights_count_and_history_is_kept(tmp_path, out, version, alignment):
    passengers = {"encoder.weight": np.ones((64, 2), np.float32), "encoder.bias": np.ones(3, np.float32)}
    strangers = {
        "other.numbers": ([1, -2], gguf.GGUFValueType.ARRAY, gguf.GGUFValueType.INT16),
        "other.flag": (True, gguf.GGUFValueType.BOOL),
    }
    path = random_llama(
        tmp_path / "base.gguf", version=version, alignment=alignment, tensors=passengers, metadata=strangers
    )
    before = path.read_bytes()
    keytune.tune(MESSAGES, model=path, output=out, settings=QUICK | {"targets": "attn_q,ffn_down"})

    base, merged = Stored(path), Stored(out)
    assert path.read_bytes() == before
    assert merged.values["GGUF.version"] == version
    assert list(merged.types.items()) == [*base.types.items(), ("keytune.run", [gguf.GGUFValueType.STRING])]
    changed = {key for key in base.values if merged.values[key] != base.values[key]}
    assert changed == {"keyboardlm.finetuning_count", "keyboardlm.history", "GGUF.kv_count"}
    assert list(merged.tensor_types.items()) == list(base.tensor_types.items())
    changed = {name for name in base.data if merged.data[name] != base.data[name]}
    assert changed == {f"blk.{layer}.{name}.weight" for layer in (0, 1) for name in ("attn_q", "ffn_down")}


@pytest.mark.slow
def test_a_tuned_model_tunes_again_and_its_history_grows_in_utc(out, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XYZ-9")
        time.tzset()
        again = out.with_name("again.gguf")
        keytune.tune(
            ["hello there", "", "how are you"], model=keytune.FIRST_STARTER, output=out, settings=QUICK
        )
        report = keytune.tune(MESSAGES, model=out, output=again, settings=QUICK)

    values = Stored(again).values
    created, first, second = values["keyboardlm.history"].split("\n")
    assert values["keyboardlm.finetuning_count"] == report.finetuning_count == 2
    assert (created, second) == ("2026-12-25: Model created", report.history_line)
    started, examples, tokens = re.fullmatch(HISTORY_LINE, first).groups()
    with open_model(keytune.FIRST_STARTER) as starter:
        assert int(tokens) == len(starter.tokenizer.encode("hello there how are you"))
    assert int(examples) == 2
    assert abs(datetime.fromisoformat(started + "Z") - datetime.now(UTC)) < timedelta(hours=1)
    assert np.isfinite(llama_cpp_logits(again, TOKENS)).all()


def test_a_base_without_count_or_history_gains_them(tmp_path, out):
    missing = {"keyboardlm.finetuning_count": None, "keyboardlm.history": None}
    keytune.tune(
        MESSAGES, model=random_llama(tmp_path / "base.gguf", metadata=missing), output=out, settings=QUICK
    )
    merged = Stored(out)
    assert merged.values["keyboardlm.finetuning_count"] == 1
    assert merged.types["keyboardlm.finetuning_count"] == [gguf.GGUFValueType.UINT32]


@pytest.mark.slow
def test_a_tied_head_stays_tied_unless_it_is_a_target_and_the_embeddings_never_change(models, out):
    base = Stored(models("wide-tied:Q4_K_M"))
    for settings, added in ((QUICK, set()), (QUICK | {"targets": ALL_TARGETS}, {"output.weight"})):
        keytune.tune(MESSAGES, model=models("wide-tied:Q4_K_M"), output=out, settings=settings, force=True)
        merged = Stored(out)
        assert merged.data.keys() - base.data.keys() == added
        assert merged.data["token_embd.weight"] == base.data["token_embd.weight"]


def test_weights_that_overflow_their_type_are_not_written(models, out):
    adapter = busy_adapter(models("wide:F16"))
    adapter.factors["blk.0.attn_k.weight"].b[:] = 1e9
    with pytest.raises(keytune.TrainingError, match=r"attn_k\.weight overflows F16"):
        merge(models("wide:F16"), adapter, 1.0, out)

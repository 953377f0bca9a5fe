"""Training whole tensors, against PyTorch, and what is then written."""

import weakref
from contextlib import closing

import gguf
import llama_cpp
import numpy as np
import pytest

import keytune
from engine_driver import (
    ALL_TARGETS,
    BOS,
    CONTEXT,
    ROWS,
    busy_adapter,
    loss_and_gradients,
    merge,
    moved_weights,
    random_rows,
    torch_gradients,
)
from factory import MESSAGES, STRING, random_llama
from jobs import Job, at_step
from kernel_builds import on_other_builds
from keytune.data.batch import Question
from keytune.engine.network import Network
from keytune.engine.tiled import Rounding
from keytune.files.architecture import LAYER_MAPS
from keytune.ggml.device import Device
from keytune.model import open_model
from references import Stored, TorchLlama, llama_cpp_logits, relative_error

EVERYTHING = *ALL_TARGETS, "token_embd"
QUICK = {"method": "full", "steps": 4, "batch": 2, "context": 32, "gate": False, "replay": 0}
KINDS = gguf.GGMLQuantizationType


def assert_matches_autograd(path, adapter, rows, context, recompute=False):
    loss, gradients = loss_and_gradients(path, adapter, rows, context, recompute)
    expected_loss, expected = torch_gradients(path, adapter, rows)
    assert rows[0][0].anchor or loss == pytest.approx(expected_loss, rel=1e-5)  # ours counts the token alone
    assert max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < 1e-4


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        *((name, EVERYTHING) for name in ("plain", "grouped", "odd", "wide:Q6_K")),
        ("tied", (*LAYER_MAPS, "token_embd")),
        ("tied", ALL_TARGETS),
        ("grouped", ["ffn_up"]),
    ],
)
def test_every_weights_gradient_matches_autograd(models, name, targets):
    adapter = moved_weights(models(name), targets)
    if targets == EVERYTHING:
        assert adapter.whole.keys() == Stored(models(name)).weights.keys()
    assert_matches_autograd(models(name), adapter, ROWS, CONTEXT)


def test_a_long_batch_on_wide_layers_matches_autograd(tmp_path):
    """Each side is more than one of the kernels' pieces, and no whole number of them."""
    path = random_llama(tmp_path / "wide.gguf", width=136, feed_forward=150, layers=1)
    assert_matches_autograd(path, moved_weights(path), random_rows([[90]] * 3), 90, recompute=True)


@on_other_builds
def test_gradients_on_the_other_builds(kernels, models, monkeypatch, tmp_path):
    monkeypatch.setattr("keytune.engine.targets._LARGE_VOCABULARY", 0)  # so the head is in pieces
    test_every_weights_gradient_matches_autograd(models, "odd", EVERYTHING)
    test_a_long_batch_on_wide_layers_matches_autograd(tmp_path)


def test_anchors_are_the_bases_and_a_repeated_token_sums_its_gradients(models):
    (window,), tokens = random_rows([[9]])[0], np.array([7, 7, 8], np.int32)
    offsets = np.random.default_rng(0).normal(0, 0.1, (3, 64)).astype(np.float32)
    rows = [[window._replace(anchor=0.4, questions=(Question(3, tokens, tokens, offsets),))]] * 2
    assert_matches_autograd(models("grouped"), moved_weights(models("grouped")), rows, CONTEXT)


def test_the_merge_scales_the_difference_from_the_base(models, out):
    path, adapter = models("tied"), moved_weights(models("tied"), ALL_TARGETS)
    merge(path, adapter, 0.25, out)
    base, merged = Stored(path).weights, Stored(out).weights
    base["output.weight"] = base["token_embd.weight"]
    for name in merged:
        expected = 0.75 * base[name] + 0.25 * adapter.whole.get(name, base[name])
        np.testing.assert_allclose(merged[name], expected, atol=1e-6)


@pytest.mark.slow
def test_a_judged_run_changes_all_but_the_embeddings_and_its_adapter_is_no_lora(out):
    kept, settings = out.with_name("kept.gguf"), {"method": "full", "steps": 24}
    report = keytune.tune(MESSAGES, model=keytune.FIRST_STARTER, output=out, adapter=kept, settings=settings)
    base, tuned = Stored(keytune.FIRST_STARTER), Stored(out)
    assert report.accepted, report.reason
    assert [name for name in base.data if tuned.data[name] == base.data[name]] == ["token_embd.weight"]
    assert "rank" not in report.settings
    record = keytune.inspect(out).run
    assert (record.verdict, record.figures, record.settings) == ("better", report.figures, report.settings)
    with closing(llama_cpp.Llama(str(keytune.FIRST_STARTER), n_ctx=32, verbose=False)) as llama:
        assert not llama_cpp.llama_adapter_lora_init(llama.model, bytes(kept))


def test_a_network_keeps_no_second_copy_of_the_weights_that_it_starts_from(models):
    adapter = moved_weights(models("wide"))
    given = weakref.ref(adapter.whole["output.weight"])
    with open_model(models("wide")) as model, Device(1) as device:
        network = Network(device, model.file, model.shape, adapter, rounding=Rounding.ALL)
        del adapter
        assert (given(), len(network.parameters) > 0) == (None, True)


@pytest.mark.parametrize(("adapter_of", "tolerance"), [(moved_weights, 0.2), (busy_adapter, 0.1)])
def test_gradients_in_int8_are_close_to_autograds(models, adapter_of, tolerance):
    """Full training rounds both sides of a third product, the one that gives the gradient."""
    path = models("wide")
    adapter = adapter_of(path)
    loss, gradients = loss_and_gradients(path, adapter, ROWS, CONTEXT, rounding=Rounding.ALL)
    expected_loss, expected = torch_gradients(path, adapter, ROWS)
    assert loss == pytest.approx(expected_loss, rel=3e-3)
    assert 1e-3 < max(relative_error(*pair) for pair in zip(gradients, expected, strict=True)) < tolerance


def test_float_weights_are_rounded_unless_the_run_is_exact(models, out):
    def first_loss(**settings):
        settings |= QUICK | {"preset": "classic", "steps": 1}
        return keytune.tune(
            MESSAGES, model=models("wide"), output=out, settings=settings, force=True
        ).first_loss

    rounded, exact = first_loss(), first_loss(exact=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEYTUNE_KERNELS", "portable")
        assert first_loss() == pytest.approx(exact, rel=1e-5)
    assert 1e-5 < abs(rounded / exact - 1) < 3e-3


@pytest.mark.slow
def test_a_run_that_was_cut_short_is_continued(models, out):
    kept, job = out.with_name("kept.gguf"), {"model": models("plain"), "output": out, "force": True}
    settings = QUICK | {"lr": 0.01, "warmup": 0, "steps": 12}
    first = keytune.tune(MESSAGES, adapter=kept, settings=settings, **job)
    kept.write_bytes(kept.read_bytes().replace(b'"cut_short":false', b'"cut_short":true '))
    second = keytune.tune(MESSAGES, adapter=kept, follows=out, follows_adapter=kept, settings=settings, **job)
    assert second.continued
    assert second.first_loss < first.first_loss - 1


@pytest.mark.slow
@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_stopped_run_ends_with_an_unbroken_ones_weights_and_counts_all_its_steps(
    tmp_path, models, optimiser
):
    job = Job(tmp_path, models("plain"), QUICK | {"optimiser": optimiser})
    unbroken = job.outcome(job.run())
    before = job.run(at_step(2))
    assert job.outcome(after := job.run()) == unbroken
    record = keytune.inspect(job.output).run
    assert record.steps == 4
    assert record.seconds > sum(event.step_ms for event in before + after if event.type == "step") / 1000


def test_an_adapters_options_are_refused(out):
    with pytest.raises(keytune.InputError, match="rank: full training has no adapter"):
        keytune.tune(MESSAGES, output=out, settings={"method": "full", "rank": 8})


@pytest.mark.parametrize(
    ("name", "output_type", "layers", "head", "rounding"),
    [
        ("wide:Q6_K", "f32", KINDS.F32, KINDS.F32, 0),
        ("wide:Q6_K", "f16", KINDS.F16, KINDS.F16, 1e-3),
        ("wide", "q8_0", KINDS.Q8_0, KINDS.Q8_0, 0.007),
        ("wide", "q6_k", KINDS.Q6_K, KINDS.Q6_K, 0.022),
        ("wide:F16", "q4_k", KINDS.Q4_K, KINDS.Q6_K, 0.08),
        ("narrow", "q4_k", KINDS.Q8_0, KINDS.Q8_0, 0.007),
        ("odd", "q6_k", KINDS.F16, KINDS.F16, 1e-3),
    ],
)
def test_each_output_type_is_the_same_model_within_its_rounding(
    models, out, name, output_type, layers, head, rounding
):
    exact, settings = out.with_name("exact.gguf"), {"preset": "classic", "steps": 2, "context": 16}
    keytune.tune(MESSAGES, model=models(name), output=exact, settings=settings | {"output_type": "f32"})
    with keytune.Trainer(
        model=models(name), output=out, settings=settings | {"output_type": output_type}
    ) as trainer:
        for message in MESSAGES:
            trainer.add_example(message)
        trainer.train()
        assert 0.8 * trainer.disk_needed < out.stat().st_size <= trainer.disk_needed
    written = Stored(out)
    for tensor, values in Stored(exact).weights.items():
        assert written.tensor_types[tensor] == (
            KINDS.F32 if values.ndim == 1 else head if tensor == "output.weight" else layers
        )
        assert relative_error(written.weights[tensor], values) <= rounding
    assert output_type.upper() in gguf.LlamaFileType(written.values["general.file_type"]).name
    tokens = [BOS, *range(300, 316)]
    assert relative_error(llama_cpp_logits(out, tokens), TorchLlama(out).logits(tokens).numpy()) < 0.04


@pytest.mark.parametrize("text", ["{", "[]", '{"steps": 1}', "x" * 5000])
def test_a_record_that_cannot_be_read_counts_as_none_and_is_replaced(tmp_path, out, text):
    path = random_llama(tmp_path / "base.gguf", metadata={"keytune.run": (text, STRING)})
    assert keytune.inspect(path).run is None
    report = keytune.tune(MESSAGES[:9], model=path, output=out, settings=QUICK)
    record = keytune.inspect(out).run
    assert (record.job, record.verdict, record.final_loss) == ("tune", "unjudged", report.last_loss)
    assert (record.tokens_per_s, record.device) == (report.tokens_per_s, f"CPU ({report.kernels})")

"""Every build of keytune's own operations, and ggml's stock ones, against PyTorch and each other."""

import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest

import engine_driver
import keytune
from engine_driver import ROWS, busy_adapter, loss_and_gradients
from kernel_builds import ARM, HERE, OWN, on
from keytune.engine.dense import RoundedDenseWeight
from keytune.engine.linear import Linear, LowRank
from keytune.engine.parameter import Parameter
from keytune.engine.tiled import TiledWeight
from keytune.files.container import TensorInfo, TensorType
from keytune.files.reader import GgufFile
from keytune.files.writer import write_gguf
from keytune.ggml import device
from keytune.ggml.formats import quantise
from keytune.ggml.fused import MAX_INT8_RANK, new_graph
from keytune.ggml.kernels import PORTABLE, chosen_kernels
from references import relative_error


def hard_weights(rng):
    """Rows at the top of their range, of either sign, would overflow a sum in 16 bits."""
    weights = rng.normal(0, 1, (75, 1280))
    weights[:8], weights[8:16], weights[16], weights[40:, 7] = 1, -1, 0, 4
    return weights.astype(np.float32)


def written(folder, weights, kind):
    """As the gguf package decodes them."""
    data = quantise(weights, kind)
    with (folder / "w.gguf").open("wb") as out:
        write_gguf(out, {}, [TensorInfo("w", kind, weights.shape)], lambda _: [data])
    return gguf.quants.dequantize(np.frombuffer(data, np.uint8), kind).reshape(weights.shape)


def products(folder, kind, x, dy, exact=None, threads=1):
    """x @ Wᵀ, dy @ W, and W."""
    weights = written(folder, hard_weights(np.random.default_rng(0)), kind)
    with GgufFile(folder / "w.gguf") as file, device.Device(threads) as cpu:
        weight, g = TiledWeight(cpu, file, "w", cpu.kernels.constant("weight_bits")), new_graph(cpu, 16)
        inputs = [cpu.tensor(x.shape), cpu.tensor(dy.shape), cpu.tensor((len(x),), TensorType.I32)]
        for tensor, values in zip(inputs, (x, dy, np.full(len(x), exact or 0, np.int32)), strict=True):
            tensor.write(values)
        y = g.output(weight.forward(g, inputs[0], None, None).y)
        dx = g.output(weight.backward(g, inputs[1], None, None, exact and inputs[2]).y)
        g.run()
        return y.read(), dx.read(), weights


@on(*OWN)
@pytest.mark.parametrize(("kind", "tolerance"), [(TensorType.Q6_K, 1e-5), (TensorType.Q8_0, 0.015)])
def test_the_int8_product_never_overflows_and_is_exact_on_q6_k(kernels, tmp_path, kind, tolerance):
    rng = np.random.default_rng(1)
    x, dy = rng.integers(-127, 128, (139, 1280)).astype("f4"), rng.normal(0, 1, (139, 75)).astype("f4")
    x[:, ::256], x[0], x[1], dy[0], dy[1], dy[2] = 127, 127, -127, 1, -1, 0  # so rounding x changes nothing
    y, dx, weights = products(tmp_path, kind, x, dy, threads=3)
    assert relative_error(y, x @ weights.T.astype("f8")) < tolerance
    assert relative_error(y[2:], x[2:] @ weights.T.astype("f8")) < tolerance
    assert max(relative_error(dx[rows], dy[rows] @ weights) for rows in (0, 1, slice(2, None))) < 0.03
    np.testing.assert_equal(products(tmp_path, kind, x, dy), (y, dx, weights))


@on(*OWN)
def test_a_huge_value_kept_apart_drowns_nothing_and_a_nan_is_not_lost(kernels, tmp_path):
    x, dy = np.ones((2, 1280), "f4"), np.random.default_rng(1).normal(0, 1, (2, 75)).astype("f4")
    dy[:, 33], dy[1, 5], x[1, 700] = 1e4, np.nan, np.inf
    y, dx, weights = products(tmp_path, TensorType.Q6_K, x, dy, exact=33)
    assert relative_error(dx[0] - 1e4 * weights[33], np.delete(dy[0], 33) @ np.delete(weights, 33, 0)) < 0.03
    assert (np.isfinite(y[0]).all(), np.isfinite(y[1]).any(), np.isfinite(dx[1]).any()) == (
        True,
        False,
        False,
    )


@on(*OWN)
def test_a_few_huge_activations_drown_nothing(kernels, tmp_path):
    """SmolLM2 has them. Rounded with the rest, they cost it 15 % in loss and turned gradients round."""
    rng, huge = np.random.default_rng(1), np.zeros((9, 1280), "f4")
    huge[np.arange(9)[:, None], rng.integers(1280, size=(9, 12))] = rng.choice([-2e3, 300, 5e3], (9, 12))
    x = np.where(huge, 0, rng.normal(0, 1, huge.shape)).astype("f4")
    y, _, weights = products(tmp_path, TensorType.Q6_K, x + huge, np.ones((9, 75), "f4"), threads=2)
    assert relative_error(y - huge @ weights.T.astype("f8"), x @ weights.T) < 0.02


def adapted_products(folder, a, b, x, dy, threads=1):
    """y and dx through the written weight and an adapter, and the gradients of its factors."""
    with GgufFile(folder / "w.gguf") as file, device.Device(threads) as cpu:
        lora, g = LowRank(Parameter.of(cpu, a), Parameter.of(cpu, b), 0.5), new_graph(cpu, 64)
        linear = Linear(TiledWeight(cpu, file, "w", cpu.kernels.constant("weight_bits")), lora)
        x, dy = cpu.holding(x), cpu.holding(dy)
        y = g.output(linear.forward(g, x))
        dx = g.output(linear.backward(g, dy, lambda: x))
        g.run()
        return y.read(), dx.read(), lora.a.gradient.read(), lora.b.gradient.read()


@on(*OWN)
@pytest.mark.parametrize("rank", [1, 5, 16, 96, MAX_INT8_RANK, MAX_INT8_RANK + 1])
def test_an_adapters_products_are_close_at_any_rank(kernels, tmp_path, rank):
    """The adapter outweighs the base, and some outputs have no weights, as unused tokens do."""
    rng = np.random.default_rng(1)
    shapes = (75, 512), (rank, 512), (rank, 75), (41, 512), (41, 75)
    w, a, b, x, dy = (rng.normal(0, 1, shape).astype("f4") for shape in shapes)
    w[:9] = 0
    whole = written(tmp_path, w / 10, TensorType.Q6_K) + 0.5 * b.T @ a
    expected = x @ whole.T, dy @ whole, 0.5 * b @ dy.T @ x, 0.5 * a @ x.T @ dy
    ours = adapted_products(tmp_path, a, b, x, dy, threads=3)
    assert max(relative_error(*pair) for pair in zip(ours, expected, strict=True)) < 0.05
    assert relative_error(ours[3][:, :9], expected[3][:, :9]) < 0.05
    np.testing.assert_equal(adapted_products(tmp_path, a, b, x, dy), ours)


@on(*OWN)
def test_a_token_of_huge_activations_drowns_no_other_in_an_adapters_gradients(kernels, tmp_path):
    """A text's first token has them in SmolLM2, and next to no gradient."""
    rng = np.random.default_rng(1)
    shapes = (75, 512), (16, 512), (16, 75), (41, 512), (41, 75)
    w, a, b, x, dy = (rng.normal(0, 1, shape).astype("f4") for shape in shapes)
    x[0, [3, 200]], dy[0] = 5e3, 1e-4 * dy[0]
    written(tmp_path, w, TensorType.Q6_K)
    *_, of_a, of_b = adapted_products(tmp_path, a, b, x, dy)
    assert relative_error(of_a, 0.5 * b @ dy.T @ x) < 0.05
    assert relative_error(of_b, 0.5 * a @ x.T @ dy) < 0.05


def trained_products(w, x, dy, exact=None, threads=1, live=None):
    """x @ wᵀ, dy @ w and 1 + dyᵀ @ x, for a weight that is trained."""
    with device.Device(threads) as cpu:
        weight, g = RoundedDenseWeight(Parameter.of(cpu, w)), new_graph(cpu, 16)
        weight.parameter.gradient.write(np.ones_like(w))
        columns, count = cpu.tensor((len(x),), TensorType.I32), device.Count(cpu)
        columns.write(np.full(len(x), exact or 0, np.int32))
        count.set(live or len(x))
        x, dy = cpu.holding(x), cpu.holding(dy)
        with g.first_rows(count):
            y = g.output(weight.forward(g, x, None, None).y)
            dx = g.output(weight.backward(g, dy, None, None, exact and columns).y)
            weight.add_gradient(g, dy, x, exact and columns)
        g.run()
        return y.read()[:live], dx.read()[:live], weight.parameter.gradient.read()


@on(*OWN)
def test_a_trained_weights_int8_products_are_close_and_never_overflow(kernels):
    rng = np.random.default_rng(1)
    w = hard_weights(rng)[:, :1077].copy()
    x, dy = rng.normal(0, 1, (270, 1077)).astype("f4"), rng.normal(0, 1, (270, 75)).astype("f4")
    x[0], x[1], x[2:, 5], dy[0], dy[1], dy[2:, 3] = 1, -1, 1, 1, -1, 1
    ours = trained_products(w, x, dy, threads=3)
    for found, expected in zip(ours, (x @ w.T, dy @ w, 1 + dy.T @ x), strict=True):
        assert max(relative_error(found[rows], expected[rows]) for rows in (0, 1, 3, slice(2, None))) < 0.04
    np.testing.assert_equal(trained_products(w, x, dy), ours)


@on(*OWN)
def test_a_trained_head_keeps_its_targets_apart_and_leaves_out_the_rows_past_the_last(kernels):
    rng = np.random.default_rng(1)
    w, x, dy = (rng.normal(0, 1, shape).astype("f4") for shape in ((75, 40), (30, 40), (30, 75)))
    dy[:, 33], x[21:], dy[21:] = 1e4, np.nan, np.nan
    _, dx, total = trained_products(w, x, dy, exact=33, threads=2, live=21)
    assert relative_error(dx - 1e4 * w[33], np.delete(dy[:21], 33, 1) @ np.delete(w, 33, 0)) < 0.04
    assert relative_error(total[33], 1 + 1e4 * x[:21].sum(0)) < 1e-5
    assert not any(np.isfinite(result).all() for result in trained_products(w, x, dy))


@on(*HERE)
def test_they_agree_with_ggmls_own_and_on_any_number_of_threads(kernels, models, monkeypatch, every_core):
    def gradients(threads):
        monkeypatch.setattr(engine_driver, "usable_threads", lambda: threads)
        return loss_and_gradients(models("grouped"), busy_adapter(models("grouped")), ROWS, 24)[1]

    np.testing.assert_equal(ours := gradients(1), gradients(3))
    monkeypatch.setenv("KEYTUNE_KERNELS", PORTABLE)
    assert max(relative_error(*pair) for pair in zip(ours, gradients(1), strict=True)) < 1e-4


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("build", "lacking", "having"),
    [("neon-dot", "cortex-a53", "cortex-a76"), ("neon-i8mm", "cortex-a76", "max")],
)
def test_an_arm_core_without_the_instruction_is_told_apart(built, build, lacking, having):
    codes = [
        subprocess.run([*ARM, "-cpu", core, *built(f"emulated-{build}")], input=b"").returncode
        for core in (lacking, having)
    ]
    assert codes == [1, 0]


def test_the_best_build_is_chosen_and_a_missing_one_is_named(monkeypatch):
    monkeypatch.delenv("KEYTUNE_KERNELS", raising=False)
    cpu = Path("/proc/cpuinfo").read_text().split()
    needs = {"avx512-vnni": "avx512_vnni", "avx512": "avx512bw", "avx2-vnni": "avx_vnni", "avx2": "avx2"}
    needs |= {"neon-i8mm": "i8mm", "neon-dot": "asimddp"}
    assert getattr(chosen_kernels(), "name", None) == next(
        (name for name in needs if needs[name] in cpu), None
    )
    monkeypatch.setenv("KEYTUNE_KERNELS", "quantum")
    with pytest.raises(keytune.InputError, match="portable, and not 'quantum'"):
        keytune.predict("hi")

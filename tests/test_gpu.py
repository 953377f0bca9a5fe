"""A real ggml GPU back end against the CPU. Opt in with KEYTUNE_TEST_DEVICE, such as Vulkan0.

Without a GPU, Mesa's software driver will do. It takes minutes to compile the shaders, once. On Debian:

    sudo apt install libvulkan-dev glslc spirv-headers mesa-vulkan-drivers
    make ggml CMAKE_ARGS=-DGGML_VULKAN=ON
    export GGML_VK_VISIBLE_DEVICES=0   # ggml hides a software driver otherwise

Debian 12's Vulkan headers are too old for ggml: add -DVulkan_INCLUDE_DIR=DIR with newer ones.
"""

import os
import signal

import numpy as np
import pytest

import keytune
from engine_driver import (
    CONTEXT,
    ROWS,
    busy_adapter,
    loss_and_gradients,
    moved_weights,
    random_rows,
    torch_gradients,
)
from factory import MESSAGES, random_llama
from jobs import weights_after
from keytune.data.batch import Question
from keytune.ggml.gpus import chosen_gpu
from references import cosine, relative_error

DEVICE = os.environ.get("KEYTUNE_TEST_DEVICE")
pytestmark = pytest.mark.skipif(not DEVICE, reason="KEYTUNE_TEST_DEVICE names no GPU")


def assert_agrees_with_the_cpu(path, adapter, rows, tolerance):
    loss, gradients = loss_and_gradients(path, adapter, rows, CONTEXT, device=DEVICE)
    expected_loss, expected = loss_and_gradients(path, adapter, rows, CONTEXT)
    worst = max(relative_error(*pair) for pair in zip(gradients, expected, strict=True))
    exact = max(map(relative_error, gradients, torch_gradients(path, adapter, rows)[1]))
    print(f"{path.name}: the worst gradient is {worst:.1e} from the CPU's and {exact:.1e} from autograd's")
    assert loss == pytest.approx(expected_loss, rel=min(tolerance / 10, 0.01))
    assert worst < tolerance
    assert exact < min(tolerance, 0.03)  # on quantised weights, the CPU rounds more coarsely


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        *((name, 0.01) for name in ("plain", "grouped", "tied", "odd", "wide:F16")),  # its inputs are float16
        # test_engine.py allows the CPU a cosine of 0.99 to autograd, which is this far.
        *((name, 0.14) for name in ("wide:Q6_K", "wide-grouped:Q8_0", "wide-tied:Q4_K_M", "wide-odd:Q8_0")),
    ],
)
def test_every_gradient_of_an_adapter_agrees(models, name, tolerance):
    assert_agrees_with_the_cpu(models(name), busy_adapter(models(name)), ROWS, tolerance)


def test_every_gradient_of_full_training_agrees_with_anchors_questions_and_scaled_rope(tmp_path):
    factors = {"rope_freqs.weight": np.arange(1, 9, dtype=np.float32)}
    path, tokens = (
        random_llama(tmp_path / "m.gguf", kv_heads=2, tensors=factors),
        np.array([7, 7, 8], np.int32),
    )
    (window,) = random_rows([[12]])[0]
    rows = [[window._replace(anchor=0.4, questions=(Question(3, tokens, tokens),))]] * 2
    assert_agrees_with_the_cpu(path, moved_weights(path), rows, 0.01)


@pytest.mark.parametrize(
    "options",
    [{"optimiser": "muon"}, {"optimiser": "adamw", "half_state": True, "l2": 1e-4}, {"method": "full"}],
    ids=str,
)
def test_steps_move_the_weights_as_the_cpus_do(models, out, options):
    moved, report = weights_after(models("grouped"), out, device=DEVICE, **options)
    assert (report.device.split()[0], report.notes) == (DEVICE, [])
    assert cosine(moved, weights_after(models("grouped"), out, device="cpu", exact=True, **options)[0]) > 0.99


def test_a_run_outlives_the_device(models, out, remotes):
    def fail(event):
        if event.type == "step" and event.step == 3:
            remotes[-1].process.send_signal(signal.SIGABRT)

    moved, report = weights_after(models("grouped"), out, fail, device=DEVICE)
    assert report.device.startswith(DEVICE)
    assert "then CPU" in report.device
    assert cosine(moved, weights_after(models("grouped"), out, device="cpu", exact=True)[0]) > 0.99


def test_the_default_run_passes_the_gate(out):
    report = keytune.tune(MESSAGES, model=keytune.FIRST_STARTER, output=out, settings={"device": DEVICE})
    assert (report.accepted, report.device.split()[0], report.notes) == (True, DEVICE, [])


def test_the_check_passes_and_auto_takes_no_software_driver():
    (found,) = (device for device in keytune.devices(check=True) if device.name == DEVICE)
    assert found.check.passed, found.check
    assert found.kind != "software" or chosen_gpu("auto") != chosen_gpu(DEVICE)

"""Choosing a device, and outliving it.

The stand-in for a GPU is ggml's CPU back end, in the real second process, which real signals end. The
weights must then be exactly those of a run on the CPU alone. test_gpu.py has a real back end.
"""

import json
import signal
import threading

import numpy as np
import pytest

import keytune
from commands import QUICK, invoke
from engine_driver import BOS, assert_matches_autograd, busy_adapter, moved_weights, network_of, random_rows
from factory import MESSAGES, MESSAGES_FILE
from jobs import STEPS, weights_after
from keytune import device_check
from keytune.data.batch import Batch, Question
from keytune.engine import offloaded, remote
from keytune.engine.learner import Learner, StepConfig
from keytune.engine.optimiser import Hyperparams
from keytune.engine.passes import GradientPass
from keytune.files.architecture import LAYER_MAPS
from keytune.ggml import gpus
from keytune.ggml.device import Device
from keytune.ggml.gpus import Gpu, chosen_gpu
from keytune.ggml.library import library
from keytune.training import clock

STAND_IN = Gpu("CPU", "a stand-in", integrated=True)
CARD = Gpu("CPU", "a stand-in with its own memory")


@pytest.fixture
def stand_in(monkeypatch, remotes):
    monkeypatch.setattr(gpus, "find_gpus", lambda: [STAND_IN])
    monkeypatch.setattr(offloaded, "_TIMED_STEPS", -1)  # it is no faster than the CPU
    return remotes


@pytest.fixture(scope="module")
def on_the_cpu(models, tmp_path_factory):
    return weights_after(models("grouped"), tmp_path_factory.mktemp("cpu") / "out.gguf", device="cpu")[0]


def test_auto_prefers_a_card_and_never_takes_a_software_driver(monkeypatch):
    software, built_in = Gpu("Vulkan0", "llvmpipe (LLVM 15.0.6, 256 bits)"), Gpu("Vulkan1", "Iris Xe", True)
    card, apple = Gpu("CUDA0", "H100"), Gpu("MTL0", "M2")
    for found, wanted, expected in [
        ([], "auto", None),
        ([software], "auto", None),
        ([software, built_in], "auto", built_in),
        ([software, built_in, card], "auto", card),
        ([card], "CPU", None),
        ([software, card], "vulkan0", software),
        ([software, card], "cuda", card),
        ([apple], "Metal", apple),
    ]:
        monkeypatch.setattr(gpus, "find_gpus", found.copy)
        assert chosen_gpu(wanted) == expected


def test_a_missing_gpu_is_an_event_and_a_senseless_name_is_an_error(out):
    result = invoke("tune", MESSAGES_FILE, "-o", out, *QUICK, "--json", "--device", "CUDA99")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    (notice,) = (event["message"] for event in events if event["type"] == "notice")
    assert notice == "CUDA99 cannot be used (ggml does not find it). Training is on the CPU."
    assert (result.returncode, events[-1]["report"]["notes"]) == (0, [notice])
    with pytest.raises(keytune.InputError, match="device: choose one of auto, cpu"):
        keytune.Trainer(output=out, settings={"device": "abacus"})


@pytest.mark.slow
def test_the_service_passes_the_notice_on(server):
    session = server.session(MESSAGES[:20])
    events = session.follow(session.train(**STEPS, device="CUDA99"))
    assert [event["type"] for event in events].count("notice") == 1
    assert events[-1]["status"] == "succeeded"


@pytest.mark.slow
def test_a_judged_run_elsewhere_equals_one_here(models, out, stand_in):
    """Its checks, best step, scale and second stage all read or write the weights between steps."""
    options = {"gate": True, "steps": None, "epochs": 1, "batch": 8, "replay": 0.2}
    there, report = weights_after(models("plain"), out, **options)
    assert (report.device, "CPU" in "".join(report.notes), len(stand_in)) == (STAND_IN.label, False, 1)
    assert keytune.inspect(out).run.device == STAND_IN.label
    np.testing.assert_array_equal(there, weights_after(models("plain"), out, device="cpu", **options)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "end", "cause"),
    [
        (3, signal.SIGABRT, "died of SIGABRT)"),
        (6, signal.SIGKILL, "died of SIGKILL)"),
        (4, signal.SIGSTOP, "no answer"),
    ],
    ids=["abort", "after the last step", "hang"],
)
def test_the_cpu_goes_on_from_the_last_good_step(
    models, out, stand_in, on_the_cpu, monkeypatch, step, end, cause
):
    events = []
    monkeypatch.setattr(offloaded, "_MIN_SECONDS", 1e9)  # so the CPU's copy is some steps behind

    def fail(event):
        events.append(event)
        if event.type == "step" and event.step == step:
            if end == signal.SIGSTOP:
                monkeypatch.setattr(remote, "LATER_SECONDS", 0)
            stand_in[0].process.send_signal(end)

    moved, report = weights_after(models("grouped"), out, fail)
    np.testing.assert_array_equal(moved, on_the_cpu)
    told = [
        event.step if event.type == "step" else "!" for event in events if event.type in ("step", "notice")
    ]
    assert told == [*range(1, step + 1), "!", *range(step + 1, 7)]
    assert cause in report.notes[0]
    assert report.device.startswith(f"{STAND_IN.label}, then CPU")


@pytest.mark.slow
def test_a_device_that_cannot_start_leaves_it_all_to_the_cpu(models, out, remotes, on_the_cpu, monkeypatch):
    monkeypatch.setattr(gpus, "find_gpus", lambda: [Gpu("CUDA99", "unplugged")])
    moved, report = weights_after(models("grouped"), out)
    np.testing.assert_array_equal(moved, on_the_cpu)
    assert report.notes[:1] == [
        "CUDA99 cannot be used (ggml cannot start the device CUDA99). Training is on the CPU."
    ]
    assert report.device.startswith("CPU")


@pytest.mark.slow
def test_a_run_that_was_stopped_on_one_device_goes_on_on_another(models, out, stand_in, on_the_cpu):
    cancel, kept, steps = threading.Event(), out.with_name("state.gguf"), []
    with pytest.raises(keytune.Cancelled):
        weights_after(
            models("grouped"), out, lambda e: e.type == "step" and e.step == 3 and cancel.set(), cancel, kept
        )
    moved, _ = weights_after(models("grouped"), out, steps.append, checkpoint=kept, device="cpu")
    assert [event.step for event in steps if event.type == "step"] == [4, 5, 6]
    np.testing.assert_array_equal(moved, on_the_cpu)


@pytest.mark.slow
def test_cancel_lands_while_the_device_hangs_and_loses_no_step(
    models, out, stand_in, on_the_cpu, monkeypatch
):
    monkeypatch.setattr(offloaded, "_MIN_SECONDS", 1e9)
    monkeypatch.setattr(remote, "LATER_SECONDS", 1e9)
    monkeypatch.setattr(remote, "_GRACE_SECONDS", 0)
    cancel, kept, events, call = threading.Event(), out.with_name("state.gguf"), [], remote.Remote.call

    def hang_in_the_fourth_step(self, name, *arguments, **options):
        if name == "step" and events and events[-1].type == "step" and events[-1].step == 3:
            self.process.send_signal(signal.SIGSTOP)
            cancel.set()
        return call(self, name, *arguments, **options)

    monkeypatch.setattr(remote.Remote, "call", hang_in_the_fourth_step)
    with pytest.raises(keytune.Cancelled):
        weights_after(models("grouped"), out, events.append, cancel, kept)
    moved, _ = weights_after(models("grouped"), out, events.append, checkpoint=kept, device="cpu")
    assert [event.step for event in events if event.type == "step"] == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(moved, on_the_cpu)


@pytest.mark.slow
@pytest.mark.parametrize("stand_in_is_slower", [False, True])
def test_auto_leaves_a_device_that_is_slower_and_loses_no_step(
    models, out, stand_in, on_the_cpu, monkeypatch, stand_in_is_slower
):
    monkeypatch.setattr(offloaded, "_TIMED_STEPS", 2)
    trial = offloaded.OffloadedLearner._seconds_here
    factor = 1e-9 if stand_in_is_slower else 1e9
    monkeypatch.setattr(offloaded.OffloadedLearner, "_seconds_here", lambda *given: factor * trial(*given))
    moved, report = weights_after(models("grouped"), out)
    np.testing.assert_array_equal(moved, on_the_cpu)
    assert ("is slower than the CPU" in " ".join(report.notes)) == stand_in_is_slower
    assert report.device.startswith(f"{STAND_IN.label}, then CPU") == stand_in_is_slower


def start_as_a_card(network, adapter):
    where = "CPU", 1, network.file.path, network.file.sha256
    return remote.Start(*where, adapter, StepConfig(1, 24), network.rounding, CARD.pass_places)


@pytest.mark.parametrize(("room", "heights"), [(99, [7]), (4, [7, 3, 3, 3]), (1, [7, 3, *[1] * 7])])
def test_a_card_takes_a_step_in_as_few_passes_as_fit(models, monkeypatch, room, heights):
    path = models("plain")
    adapter = busy_adapter(path)
    asked = Question(2, np.int32([5, 6]), np.int32([7]), np.full((2, 64), 0.1, np.float32))
    rows = [[line._replace(questions=(asked,))] for [line] in random_rows([[9 + n] for n in range(7)])]
    batches = [Batch.of([row], 24, BOS) for row in rows]
    tried = []
    run = GradientPass.run

    def run_if_it_fits(self, batch):
        tried.append(len(batch.tokens))
        if tried[-1] > room:
            raise keytune.MemoryShortage("")
        return run(self, batch)

    with network_of(path, adapter) as network:
        expected = Learner(network, StepConfig(1, 24)).step(batches, Hyperparams(1e-3))
        start = start_as_a_card(network, adapter)
    monkeypatch.setattr(GradientPass, "run", run_if_it_fits)
    host = remote._Host()
    host.start(start)
    assert host.step(batches, Hyperparams(1e-3)) == pytest.approx(expected, rel=1e-4)
    assert tried == heights


def test_a_card_joins_passes_after_a_short_step_and_retries_a_step_whose_update_did_not_fit(
    models, monkeypatch
):
    path, rate = models("plain"), Hyperparams(1e-3)
    adapter = busy_adapter(path)
    batches = [Batch.of([row], 24, BOS) for row in random_rows([[9 + n] for n in range(4)])]
    with network_of(path, adapter) as network:
        learner = Learner(network, StepConfig(1, 24))
        expected = [learner.step(some, rate) for some in (batches[:1], batches, batches)]
        start = start_as_a_card(network, adapter)
    host = remote._Host()
    host.start(start)
    host.step(batches[:1], rate)
    update = host._learner._optimiser._update
    heights, run_update = [], update.run

    def update_if_it_fits():
        heights.append(host._learner._passes.rows)
        if heights[-1] > 2:
            raise keytune.MemoryShortage("")
        run_update()

    monkeypatch.setattr(update, "run", update_if_it_fits)
    for wanted in expected[1:]:
        assert host.step(batches, rate) == pytest.approx(wanted, rel=1e-4)
    assert (heights, host._learner.updates) == ([4, 2, 2], 3)


@pytest.mark.slow
def test_a_device_is_kept_if_the_cpu_has_no_memory_to_compete(models, out, stand_in, monkeypatch):
    def too_large(*_):
        raise keytune.MemoryShortage("")

    monkeypatch.setattr(offloaded, "_TIMED_STEPS", 2)
    monkeypatch.setattr(GradientPass, "run", too_large)
    assert weights_after(models("grouped"), out)[1].device == STAND_IN.label


def test_a_run_that_diverges_on_the_device_gets_the_cpus_advice(models, out, stand_in):
    with pytest.raises(keytune.TrainingError, match="Lower the learning rate"):
        weights_after(models("grouped"), out, lr=1, alpha=1024, steps=50, clip=0, optimiser="adamw")
    assert (len(stand_in), out.exists()) == (1, False)


@pytest.mark.slow
def test_the_devices_time_earns_rest_and_its_process_counts_as_memory(models, out, stand_in, monkeypatch):
    rests, cancel = [], threading.Event()
    monkeypatch.setattr(cancel, "wait", rests.append)
    monkeypatch.setattr(clock.time, "process_time", lambda: 0)  # as if this process only waited
    weights_after(models("grouped"), out, cancel=cancel, cpu_share=0.1, steps=3)
    assert rests
    needs = []
    for device in ("cpu", "auto"):
        with keytune.Trainer(output=out.with_name("other.gguf"), settings={"device": device}) as trainer:
            needs.append(trainer.memory_needed >> 20)
    assert needs[1] > needs[0] + 80


def test_a_loop_of_ones_own_sees_what_the_device_learned(models, stand_in):
    losses = {}
    for device in ("auto", "cpu"):
        settings = {"device": device, "exact": True}
        with keytune.ManualTrainer(model=models("plain"), settings=settings) as trainer:
            losses[device] = [
                (trainer.train_step(MESSAGES[:4]).loss, trainer.loss(MESSAGES[:4])) for _ in range(3)
            ]
    assert (losses["auto"], len(stand_in)) == (losses["cpu"], 1)


def refusing(monkeypatch, condition):
    """The second process's device refuses the operations whose `name` and `x_precision` meet it."""
    start = remote.start_python
    preamble = f"""if True:
        import ctypes
        from keytune.ggml.device import Device, library
        from keytune.ggml.providers import bundled_ggml
        precision_of = bundled_ggml().ggml_prec_get_src
        def supports(_, operation):
            name = library().ggml_op_desc(operation.pointer).decode()
            x_precision = precision_of(ctypes.c_void_p(operation.pointer), 1)
            return not ({condition})
        Device.supports = supports\n"""
    monkeypatch.setenv("KEYTUNE_KERNELS", "portable")
    monkeypatch.setattr(
        remote, "start_python", lambda flag, code, **more: start(flag, preamble + code, **more)
    )


@pytest.mark.slow
def test_a_device_without_the_backward_operations_makes_no_step(models, out, stand_in, monkeypatch):
    refusing(monkeypatch, "name.endswith('_BACK')")  # as OpenCL and WebGPU
    _, report = weights_after(models("grouped"), out)
    assert "cannot be used (The device lacks ggml's operation silu_back)" in report.notes[0]
    assert STAND_IN.label not in report.device


@pytest.mark.slow
def test_a_device_that_rounds_its_products_trains_all_but_an_exact_run(models, out, stand_in, monkeypatch):
    refusing(monkeypatch, "x_precision == 10")  # GGML_PREC_F32, as Vulkan, Metal and CUDA with TF32
    moved, report = weights_after(models("grouped"), out, exact=True)
    assert "cannot be used (It multiplies in less than float32" in report.notes[0]
    np.testing.assert_array_equal(moved, weights_after(models("grouped"), out, exact=True, device="cpu")[0])
    assert weights_after(models("grouped"), out)[1].device == STAND_IN.label
    with keytune.ManualTrainer(model=models("grouped"), settings={"context": 24}) as trainer:
        trainer.train_step(MESSAGES[:4])
        assert trainer.save(out.with_name("manual.gguf")).device == STAND_IN.label


def lacking(monkeypatch, *operations):
    monkeypatch.setenv("KEYTUNE_KERNELS", "portable")
    asked = set()

    def supports(_, operation):
        asked.add(name := library().ggml_op_desc(operation.pointer).decode())
        return name not in operations

    monkeypatch.setattr(Device, "supports", supports)
    return asked


def test_what_metal_lacks_is_composed_of_other_operations(models, monkeypatch):
    missing = {"OUT_PROD", "RMS_NORM_BACK", "SOFT_MAX_BACK", "REPEAT_BACK"}
    asked = lacking(monkeypatch, *missing, "GET_ROWS_BACK")
    assert_matches_autograd(models("grouped"), busy_adapter(models("grouped")))
    assert_matches_autograd(models("odd"), moved_weights(models("odd"), LAYER_MAPS))
    assert asked >= missing
    with pytest.raises(keytune.TrainingError, match="lacks ggml's operation get_rows_back"):
        assert_matches_autograd(models("odd"), moved_weights(models("odd")))


def test_the_check_proves_the_cpu():
    result = invoke("devices", "--check", "--json")
    cpu = json.loads(result.stdout)[0]
    assert (result.returncode, cpu["name"], cpu["check"]["passed"]) == (0, "CPU", True)
    assert cpu["check"]["last_loss"] < 1 < cpu["check"]["first_loss"]


@pytest.mark.slow
def test_the_check_fails_a_device_that_is_gone_and_one_that_computes_wrongly(monkeypatch):
    for module in (gpus, device_check):
        monkeypatch.setattr(module, "find_gpus", lambda: [Gpu("CUDA99", "unplugged")])
    overfit = device_check._overfit
    monkeypatch.setattr(
        device_check, "_overfit", lambda name, stock=False: overfit(name) * (1, 1 + stock / 5)
    )
    cpu, gpu = (device.check for device in keytune.devices(check=True))
    assert (cpu.passed, cpu.problem) == (False, "Its first steps differ from the CPU's by 17%.")
    assert (gpu.passed, "cannot start" in gpu.problem) == (False, True)

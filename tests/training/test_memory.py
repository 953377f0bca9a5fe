"""The cores and memory that a run takes, and its estimate of the memory."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import keytune
from factory import MESSAGES, MESSAGES_FILE, quantised, random_llama
from keytune import machine
from keytune_service import predicting
from keytune_service.environment import Limits
from keytune_service.home import Home
from keytune_service.store.store import open_store
from live_server import eventually
from paths import CASES
from references import Stored

JOB = """
import json, re, sys, keytune
with keytune.Trainer(model=sys.argv[1], output=sys.argv[2], **json.loads(sys.argv[3])) as trainer:
    for example in keytune.read_examples(sys.argv[4]):
        trainer.add_example(example)
    assert not trainer.train().words_only
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    print(trainer.memory_needed >> 20, int(peak) >> 10)
"""
CLASSIC = {"preset": "classic", "steps": 2}


def estimate_and_peak(model, out, settings, text=MESSAGES_FILE, **lists):
    out.unlink(missing_ok=True)
    command = [sys.executable, "-c", JOB, model, out, json.dumps({"settings": settings} | lists), text]
    return [*map(int, subprocess.check_output(command).split())]


@pytest.mark.slow
def test_a_limit_makes_a_run_recompute_and_changes_no_weight(tmp_path, out):
    deep = quantised(random_llama(tmp_path / "deep.gguf", width=128, feed_forward=768, layers=24), "Q8_0")
    estimate, peak = estimate_and_peak(deep, out, CLASSIC)
    weights = Stored(out).data
    lower, lower_peak = estimate_and_peak(deep, out, CLASSIC | {"max_memory": f"{estimate - 1}MiB"})
    assert peak <= estimate < 1.3 * peak
    assert lower_peak <= lower < peak - 10
    assert Stored(out).data == weights


@pytest.mark.slow
def test_one_long_line_takes_no_more_memory_than_the_same_text_in_short_ones(models, out, tmp_path):
    peaks = []
    for separator in "\n ":
        (text := tmp_path / "text.txt").write_text(separator.join(MESSAGES * 20))
        peaks.append(estimate_and_peak(models("plain"), out, CLASSIC, text)[1])
    assert peaks[1] < peaks[0] + 10


@pytest.mark.slow
def test_the_estimate_covers_a_judged_run(out):
    estimate, peak = estimate_and_peak(keytune.STARTER, out, {"steps": 12})
    assert peak <= estimate < 1.5 * peak


@pytest.mark.slow
def test_full_lists_pass_the_gate_within_the_estimate(out):
    teach, block = json.loads((CASES / "long-word-lists.json").read_text("utf-8"))
    estimate, peak = estimate_and_peak(keytune.STARTER, out, {}, teach=teach, block=block)
    assert out.exists()
    assert peak <= estimate


def test_the_suggesters_libraries_are_not_loaded_before_they_are_used():
    script = "import sys, keytune; print({'regex', 'spellchecker'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_step_in_several_passes_has_the_mean_of_all_its_rows(models, out):
    def first_step(**settings):
        settings |= {"exact": True}  # a tree rounds a shared node's gradient once, and rows each on their own
        events = []
        out.unlink(missing_ok=True)
        keytune.tune(
            MESSAGES, model=models("plain"), output=out, settings=CLASSIC | settings, on_event=events.append
        )
        return next((e.tokens, e.loss, e.grad_norm) for e in events if e.type == "step")

    in_two = first_step(batch=7, accumulate=1)  # of four rows, one of them empty
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("keytune.training.recipe.PASS_TOKENS", 7 * 64)
        assert in_two == pytest.approx(first_step(batch=7, accumulate=1), rel=1e-4)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "7000"}),
        (
            "4:cpu,cpuacct:/outside\n3:memory:/outside\n0::/",
            {
                "cpu/cpu.cfs_quota_us": "300",
                "cpu/cpu.cfs_period_us": "100",
                "memory/memory.limit_in_bytes": "7000",
            },
        ),
    ],
    ids=["v2", "v1"],
)
def test_a_containers_limits_are_seen(tmp_path, monkeypatch, own, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    assert machine.usable_threads() == 8
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (machine.usable_threads(), machine.usable_threads(2), machine.usable_memory()) == (3, 2, 7000)


@pytest.mark.parametrize(("performance_cores", "threads"), [(4, 4), (12, 8), (None, 8)])
def test_a_macs_efficiency_cores_are_used_only_if_asked_for(
    tmp_path, monkeypatch, performance_cores, threads
):
    known = f"[ \"$*\" = '-n hw.perflevel0.logicalcpu' ] && echo {performance_cores}"
    (sysctl := tmp_path / "sysctl").write_text(f"#!/bin/sh\n{known if performance_cores else 'exit 1'}\n")
    sysctl.chmod(0o700)
    monkeypatch.setattr(machine, "_SYSCTL", sysctl)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "none")
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="darwin"))
    assert (machine.usable_threads(), machine.usable_threads(14)) == (threads, 14)


def test_the_service_keeps_a_model_between_predictions_and_then_lets_it_go(tmp_path, monkeypatch):
    with open_store(Home(tmp_path / "home"), Limits()) as store:
        session, service = store.sessions.create("starter-3", None).id, predicting.Predicting(store)

        def loaded_after_a_prediction():
            assert service.submit(
                session, None, lambda loaded: loaded.predict("see you")
            ).result() == keytune.predict("see you")
            return [*service._loaded.values()]

        assert loaded_after_a_prediction() == loaded_after_a_prediction() != []
        monkeypatch.setattr(predicting, "_KEPT_SECONDS", 0.05)
        loaded_after_a_prediction()
        eventually(lambda: not service._loaded)

"""The memory that is free now, and what a run does when there is too little of it."""

import os
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

import keytune
from factory import MESSAGES
from keytune import machine
from keytune.model import open_model
from keytune.training import memory
from keytune.tuning.tasks import named_task
from live_server import ENDLESS, QUICK, eventually, serving

MIB = 1 << 20
TINY = {"language": "en", "size": "tiny", "vocabulary": 700}
TINY["settings"] = {"steps": 4, "batch": 2, "context": 32}


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files of a Linux system: `meminfo`, `own` for the process's groups, and the groups' own."""
    root = tmp_path / "system"
    monkeypatch.setattr(machine, "_GROUPS", root)
    monkeypatch.setattr(machine, "_OWN_GROUPS", root / "own")
    monkeypatch.setattr(machine, "_MEMINFO", root / "meminfo", raising=False)

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")

    return write


def free(mebibytes):
    return {"meminfo": f"MemFree:  12 kB\nMemAvailable:  {mebibytes << 10} kB\nHugePages_Total:  0"}


VERSION_2 = {
    "own": "0::/a/b",
    "a/b/memory.max": "max",
    "a/b/memory.current": 100,
    "a/memory.max": 7000,
    "a/memory.current": 6000,
    "a/memory.stat": "file 900\nshmem 600\nactive_file 100\ninactive_file 200\nslab_reclaimable 30",
}
VERSION_1 = {
    "own": "3:memory:/outside\n0::/",
    "memory/memory.limit_in_bytes": 7000,
    "memory/memory.usage_in_bytes": 6000,
    "memory/memory.stat": "active_file 1\ntotal_cache 900\ntotal_active_file 100\ntotal_inactive_file 200",
}


@pytest.mark.parametrize(
    ("files", "available"),
    [
        ({}, 3 * MIB),
        (VERSION_2, 1330),
        (VERSION_2 | {"a/b/memory.max": 500}, 400),
        (VERSION_2 | {"a/memory.current": 9000}, 0),
        (VERSION_2 | {"a/memory.max": 1 << 40}, 3 * MIB),
        (VERSION_1, 1300),
        (VERSION_1 | {"memory/memory.limit_in_bytes": 9223372036854771712}, 3 * MIB),
    ],
    ids=["no container", "v2", "v2 inner limit", "v2 overdrawn", "v2 on a full machine", "v1", "v1 no limit"],
)
def test_the_least_of_the_machines_and_each_containers_free_memory_is_available(system, files, available):
    system(free(3) | files)
    assert machine.available_memory() == available


def test_a_system_that_does_not_tell_is_taken_to_have_all_its_memory_free(system):
    assert machine.available_memory() == os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@pytest.mark.parametrize(
    ("platform", "available"), [("win32", 5 * MIB), ("darwin", 5 * MIB), ("android", 3 * MIB)]
)
def test_psutil_is_asked_only_on_windows_and_macos(system, monkeypatch, platform, available):
    system(free(3))
    psutil = SimpleNamespace(virtual_memory=lambda: SimpleNamespace(available=5 * MIB))
    monkeypatch.setattr(machine, "psutil", psutil, raising=False)
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform=platform))
    assert machine.available_memory() == available


def test_a_run_needs_only_what_it_does_not_hold_yet_and_recomputes_before_it_gives_up(system):
    with open_model(keytune.STARTER) as model:
        task = named_task(model, keytune.Settings())
        recipe = task.recipe
        recomputing = replace(recipe, recompute=True)
        most, least = (task.memory.needed(each) // MIB - 126 for each in (recipe, recomputing))
        system(free(most + 1))
        assert memory.AvailableMemory(task.memory).fit(recipe) == recipe
        system(free(least + 1))
        assert memory.AvailableMemory(task.memory).fit(recipe) == recomputing
        system(free(least - 2))
        with pytest.raises(keytune.MemoryShortage, match=f"only {least - 2} MiB of the .* is free. Close"):
            memory.AvailableMemory(task.memory).fit(recipe)


def test_a_loop_of_ones_own_does_not_start_without_free_memory(system):
    system(free(1))
    with pytest.raises(keytune.TrainingError, match="only 1 MiB"):
        keytune.ManualTrainer()


def test_a_run_can_be_checked_while_another_holds_the_memory(system, out):
    system(free(0))
    with keytune.Trainer(output=out) as waiting:
        assert waiting.disk_needed > 0


def test_a_lasting_limit_is_named(system, out):
    with pytest.raises(keytune.InputError, match="the limit is 50 MiB, set by max_memory"):
        keytune.Trainer(output=out, settings={"max_memory": "50MiB"})
    system({"own": "0::/", "memory.max": 60 * MIB})
    with pytest.raises(keytune.InputError, match="the limit is 60 MiB, all that this machine or container"):
        keytune.Trainer(output=out, settings={"max_memory": "1GiB"})


@pytest.mark.slow
def test_pretraining_keeps_its_checkpoint_through_a_shortage(system, tmp_path, out, monkeypatch):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join(MESSAGES), "utf-8")
    files = {"output": out, "checkpoint": tmp_path / "checkpoint"}
    cancel = threading.Event()

    def stop_at_step_two(event):
        if event.type == "step" and event.step == 2:
            cancel.set()

    with pytest.raises(keytune.Cancelled):
        keytune.pretrain(corpus, cancel=cancel, on_event=stop_at_step_two, **files, **TINY)
    system(free(1))
    with pytest.raises(keytune.TrainingError, match="only 1 MiB"):
        keytune.pretrain(corpus, **files, **TINY)

    # The run's own weights then take all that was free, which its second check must not hold against it.
    system(free(4096))
    monkeypatch.setattr(memory, "available_memory", iter([4096 * MIB, 0]).__next__)
    events = []
    keytune.pretrain(corpus, on_event=events.append, **files, **TINY)
    assert [event.step for event in events if event.type == "step"] == [3, 4]


def test_tuning_does_not_start_without_free_memory(system, out):
    system(free(1))
    with pytest.raises(keytune.TrainingError, match="only 1 MiB"):
        keytune.tune(MESSAGES, output=out, settings=QUICK)
    assert not any(out.parent.iterdir())


WITH_MEMINFO = """
import pathlib, sys
from keytune import machine
from keytune_service.cli.entry import main
machine._MEMINFO = pathlib.Path(sys.argv.pop(1))
main()
"""


@pytest.mark.slow
def test_in_a_shortage_the_service_queues_a_run_and_pauses_one_that_has_begun(system, tmp_path):
    system(free(4096))
    program = [sys.executable, "-c", WITH_MEMINFO, machine._MEMINFO]
    with serving(tmp_path / "home", program=program) as server:
        first, second = server.session(MESSAGES), server.session(MESSAGES)
        first.follow(running := first.train(**ENDLESS), until="step")
        system(free(1))
        waiting = second.train(**QUICK)
        system(free(4096))
        first.run(running, "pause")
        assert second.follow(waiting)[-1]["status"] == "succeeded"

        system(free(1))
        assert "only 1 MiB" in second.follow(second.train(**QUICK))[-1]["error"]
        first.run(running, "resume")
        notice = first.follow(running, until="notice")[-1]
        assert "only 1 MiB" in notice["message"]
        eventually(lambda: first.run(running)["status"] == "paused")

        system(free(4096))
        first.run(running, "resume")
        events = first.follow(running, until="step", after=notice["seq"])
        assert "resuming" in [event.get("phase") for event in events]

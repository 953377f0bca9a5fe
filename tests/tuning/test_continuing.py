"""What one run leaves for the next: forgotten phrases, what it has learned, and a model with its adapter."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
from statistics import fmean

import pytest

import keytune
from commands import QUICK, invoke
from factory import MESSAGES, MESSAGES_FILE
from jobs import NO_HEAD, STEPS, TINY, Killed
from keytune.export.spans import Spans
from references import Stored

FORGOTTEN = {"forgotten": sum("allotment" in line for line in MESSAGES)}
HURRIED = STEPS | NO_HEAD | {"steps": None, "time_budget": 40}
JUDGED = TINY | NO_HEAD | {"steps": 12}
REJECTED = "--gate", "--lr=1e-9"
KILLED_AT_A_RENAME = """
import os, signal, sys
from keytune_service.cli.entry import main
left, replace = int(sys.argv.pop(1)), os.replace

def die_or_replace(source, target):
    global left
    left -= "checkpoint" not in str(target)
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)

os.replace = die_or_replace
main()
"""


@pytest.fixture
def arguments(models, out):
    return ["tune", MESSAGES_FILE, "-o", out, "--json", "--model", models("plain"), *QUICK, "--force"]


@pytest.fixture
def command(arguments):
    """Runs `keytune tune`, and gives the report with what was said beside it."""

    def run(*flags):
        result = invoke(*arguments, *flags)
        assert result.stdout, result.stderr
        return json.loads(result.stdout.splitlines()[-1])["report"] | {"said": result.stderr}

    return run


@pytest.fixture
def tune(models, out):
    """The library's, with an adapter. Once there is an output, it is followed."""

    def run(examples=MESSAGES, settings=STEPS, **options):
        lora = out.with_name("lora.gguf")
        if out.exists():
            options = {"follows": out, "follows_adapter": lora} | options
        return keytune.tune(
            examples,
            model=models("plain"),
            output=out,
            adapter=lora,
            settings=settings,
            force=True,
            **options,
        )

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("own_adapter", [False, True])
def test_a_forgotten_phrase_outlasts_continue(command, out, own_home, own_adapter):
    keep = f"--adapter={out.with_name('lora.gguf')}" if own_adapter else "--time-budget=1e6"
    reports = [
        command(keep, "--forget=allotment"),
        command(keep, "--continue"),
        command(keep, "--continue", "--forget=ALLOTMENT"),
        command(keep, "--continue"),
    ]
    assert [report["left_out"] for report in reports] == [FORGOTTEN] * 4
    assert [report["finetuning_count"] for report in reports] == [1, 2, 3, 4]
    (adapter,) = [*out.parent.glob("lora.gguf"), *own_home.glob("tune/*.lora.gguf")]
    stored = Stored(adapter).values["keytune.bookmark"]
    assert (stored.count("blake2b"), "allotment" in stored.lower()) == (1, False)


@pytest.mark.slow
def test_a_new_phrase_starts_again_from_the_base_and_keeps_the_old_ones(command, out):
    afresh = command("--forget=allotment", "--forget=choir", "-o", out.with_name("afresh.gguf"))
    expected = Stored(out.with_name("afresh.gguf")).data
    command("--time-budget=1e6", "--forget=allotment")
    report = command("--continue", "--forget=choir")
    assert "starts again from the base" in report["notes"][0]
    assert (report["finetuning_count"], Stored(out).data) == (1, expected)
    assert command("--continue")["left_out"] == report["left_out"] == afresh["left_out"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--continue",), ("--time-budget=1e6",)], ids=str)
def test_a_rejected_run_leaves_no_adapter_that_knows_its_phrase(command, own_home, flags):
    command("--time-budget=1e6")
    report = command("--forget=allotment", *REJECTED, *flags)
    assert (report["accepted"], [*own_home.glob("tune/*.gguf")]) == (False, [])
    assert "may know what was to be forgotten" in report["said"]


def test_a_rejected_run_keeps_an_adapter_that_never_knew_its_phrase(command, own_home):
    command("--time-budget=1e6", "--forget=allotment")
    kept = contents(own_home / "tune")
    assert not command("--continue", "--forget=allotment", *REJECTED)["accepted"]
    assert contents(own_home / "tune") == kept != {}


def test_a_damaged_adapter_in_the_state_folder_holds_up_no_new_run(command, arguments, own_home):
    command("--time-budget=1e6")
    for kept in own_home.glob("tune/*"):
        kept.write_bytes(kept.read_bytes()[:100])
    assert "no earlier run" in invoke(*arguments, "--continue").stderr
    assert command("--time-budget=1e6", "--forget=allotment")["accepted"]


def test_the_library_remembers_a_phrase_and_builds_on_no_adapter_that_knows_one(tune, machine):
    assert tune(settings=HURRIED, forget="allotment").cut_short
    report = tune(settings=HURRIED)
    assert (report.continued, report.left_out) == (True, FORGOTTEN)
    assert not tune(settings=HURRIED, forget=["choir"]).continued


def test_an_adapter_of_another_model_is_not_built_on(tune, machine, out):
    tune(settings=HURRIED)
    older = out.with_name("older.gguf")
    older.write_bytes(out.with_name("lora.gguf").read_bytes())
    assert tune(settings=HURRIED).continued
    assert not tune(settings=HURRIED, follows_adapter=older).continued


@pytest.mark.slow
def test_a_full_disk_replaces_neither_the_model_nor_its_adapter(tune, out):
    tune(MESSAGES[:100], STEPS | NO_HEAD | {"steps": 1})
    before = contents(out.parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))  # room for the adapter alone
    try:
        with pytest.raises(keytune.WriteError):
            tune(settings=JUDGED)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(out.parent) == before
    assert tune(settings=JUDGED).accepted


@pytest.mark.parametrize(
    ("renames", "error", "runs"), [(0, Killed, 2), (1, Killed, 2), (2, Killed, 3), (1, OSError, 2)]
)
def test_a_model_and_its_adapter_change_together(tune, machine, out, monkeypatch, renames, error, runs):
    tune(settings=HURRIED)
    done, replace = [], os.replace

    def stop_or_replace(source, target):
        if len(done) == renames:
            raise error
        done.append(replace(source, target))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", stop_or_replace)
        with pytest.raises((Killed, keytune.WriteError)):
            tune(settings=HURRIED)
    report = tune(settings=HURRIED)
    assert (report.continued, report.finetuning_count) == (True, runs)
    assert json.loads(Stored(out.with_name("lora.gguf")).values["keytune.bookmark"])["runs"] == runs
    assert contents(out.parent).keys() == {"tuned.gguf", "lora.gguf"}


@pytest.mark.slow
@pytest.mark.parametrize(("renames", "runs"), [(0, 2), (1, 2), (2, 3)])
def test_continue_goes_on_after_a_kill_as_it_published(command, arguments, out, own_home, renames, runs):
    command("--time-budget=1e6", "--forget=allotment")
    script = [sys.executable, "-c", KILLED_AT_A_RENAME, str(renames)]
    killed = subprocess.run([*script, *arguments, "--continue"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    report = command("--continue")
    assert (report["finetuning_count"], report["left_out"]) == (runs, FORGOTTEN)
    assert ([*out.parent.iterdir()], len([*own_home.glob("tune/*.gguf")])) == ([out], 1)


def timed(newest):
    return [keytune.Example(text, time=2 if n in newest else 1) for n, text in enumerate(MESSAGES[:150])]


def between_the_stages(events, report):
    """A limit on general loss that lies between what the two stages of that run cost."""
    *_, first = (event for event in events if event.type == "eval")
    return fmean(each.figures["general_loss"].relative for each in (first, report))


@pytest.mark.slow
def test_examples_whose_stage_was_dropped_stay_unlearned(out):
    examples, events = timed([*range(50, 75), *range(125, 150)]), []
    settings = NO_HEAD | {"steps": 12, "replay": 0, "scale": 0.5, "lr": 0.02, "max_general_loss": 0.5}
    files = {"output": out, "adapter": out.with_name("lora.gguf")}
    whole = keytune.tune(examples, output=out.with_stem("whole"), settings=settings, on_event=events.append)
    settings["max_general_loss"] = between_the_stages(events, whole)
    report = keytune.tune(examples, settings=settings, **files)
    assert (whole.learned, whole.unlearned) == ((0, 150), [])
    assert "last steps were dropped, as they did harm. Its loss on general text" in report.reason
    assert (report.accepted, report.learned, report.unlearned) == (True, (0, 125), [(50, 75)])
    assert "50 of the 100" in keytune.tune(examples, settings=settings, **files).reason


@pytest.mark.slow
def test_words_whose_drills_were_dropped_are_named_as_not_learned(out):
    settings = {"steps": 12, "replay": 0, "scale": 0.5, "lr": 0.003, "max_general_loss": 0.5}
    events = []

    def trained(output):
        with keytune.Trainer(output=output, settings=settings, on_event=events.append) as trainer:
            for number, text in enumerate(MESSAGES[:150]):
                trainer.add_example(text if number % 10 else f"{text} with flumbrix")
            return trainer, trainer.train()

    _, whole = trained(out.with_stem("whole"))
    settings["max_general_loss"] = between_the_stages(events, whole)
    trainer, report = trained(out)
    assert (report.accepted, report.learned, trainer.new_words) == (True, (0, 100), [])
    assert "last steps, which drill it, were dropped" in trainer.passed_over["flumbrix"]
    assert any("were dropped" in note for note in report.notes)


@pytest.mark.slow
@pytest.mark.parametrize(("newest", "learned"), [(range(100, 150), (0, 100)), (range(50), (50, 150))])
def test_a_run_of_one_step_has_not_learned_what_it_held_out(out, newest, learned):
    settings = NO_HEAD | {"steps": 1, "warmup": 0, "batch": 16, "lr": 0.05, "scale": 0.5}
    report = keytune.tune(timed(newest), output=out, settings=settings)
    assert report.accepted, report.reason
    assert (report.learned, report.unlearned) == (learned, [])


def test_spans_hold_exactly_the_examples_that_were_learned():
    rng = random.Random(0)
    for _ in range(300):
        used = rng.sample(range(20), rng.randint(1, 20))
        learned = set(rng.sample(used, rng.randint(1, len(used))))
        spans = Spans.of(learned, used, 20)
        assert {number for number in used if number in spans} == learned
        assert (-1 in spans, 20 in spans) == (False, False)

"""`time_budget`, `cpu_share` and going on from an adapter, on a simulated clock."""

import random

import numpy as np
import pytest

import keytune
from factory import MESSAGES
from jobs import NO_HEAD, Job, at_step, damaged
from keytune.engine.learner import Learner
from references import Stored

PLAIN = {"batch": 1, "context": 32, "gate": False, "replay": 0, "rank": 4} | NO_HEAD
HISTORY = [f"{message} {number}" for number in range(5) for message in MESSAGES[:200]]


@pytest.fixture
def tune(models, out, machine):
    def run(settings, examples=MESSAGES, **arguments):
        arguments = {
            "model": models("plain"),
            "adapter": out.with_name("lora.gguf"),
            "force": True,
        } | arguments
        return keytune.tune(examples, output=out, settings=settings, cancel=machine, **arguments)

    return run


@pytest.fixture
def going_on(out):
    return {"follows": out, "follows_adapter": out.with_name("lora.gguf")}


@pytest.mark.parametrize("share", [None, 0.5])
def test_a_budget_is_filled_and_the_rate_still_runs_down(tune, machine, share):
    events = []
    report = tune(PLAIN | {"time_budget": 200, "cpu_share": share}, on_event=events.append)
    steps = [event for event in events if event.type == "step"]
    assert machine.now() == pytest.approx(200, rel=0.1)
    assert (report.accepted, report.cut_short, steps[-1].progress) == (True, True, 1)
    assert steps[-1].lr < 0.1 * max(step.lr for step in steps)


def test_a_run_with_distillation_reaches_the_text_that_it_planned_to_learn(tune, machine, monkeypatch):
    """The pass of the base must count when a step is timed."""
    step = Learner.step

    def slower_if_anchored(learner, batches, hyperparams):
        batches = list(batches)
        machine.worked += 3 * any(batch.anchors.any() for batch in batches)
        return step(learner, batches, hyperparams)

    monkeypatch.setattr(Learner, "step", slower_if_anchored)
    epoch = tune(PLAIN | {"epochs": 1}).steps
    report = tune(PLAIN | {"time_budget": 400})
    assert report.steps < epoch
    assert report.examples_learned / len(MESSAGES) == pytest.approx(report.steps / epoch, rel=0.15)


def test_a_machine_that_slows_down_makes_fewer_steps(tune, machine):
    def throttle(event):
        if event.type == "step" and event.step == 10:
            machine.slowness = 3

    steady = tune(PLAIN | {"time_budget": 200}).steps
    start, slowed = machine.now(), tune(PLAIN | {"time_budget": 200}, on_event=throttle).steps
    assert machine.now() - start == pytest.approx(200, rel=0.1)
    assert slowed < 0.6 * steady


@pytest.mark.slow
def test_the_verdict_is_inside_the_budget(tune, machine):
    report = tune({"time_budget": 1200, "steps": 2000}, model=keytune.STARTER)  # so it cannot stop early
    assert (report.cut_short, keytune.Metric.LOSS in report.figures) == (True, True)
    assert machine.now() == pytest.approx(1200, rel=0.1)


def test_a_budget_too_short_for_a_verdict_writes_nothing(tune, machine, out):
    report = tune({"time_budget": 20})
    assert (report.accepted, report.cut_short, "too short" in report.reason) == (False, True, True)
    assert machine.now() <= 22
    assert not any(out.parent.iterdir())


@pytest.mark.slow
def test_an_ample_budget_changes_no_weight(tune, out):
    settings = PLAIN | {"targets": None}
    assert tune(settings, MESSAGES[:30]).new_words
    free = Stored(out).data
    assert not tune(settings | {"time_budget": 1e6}, MESSAGES[:30]).cut_short
    assert Stored(out).data == free


def test_a_pause_is_not_charged_to_the_budget(tmp_path, models, machine):
    job = Job(tmp_path, models("plain"), PLAIN | {"time_budget": 100}, MESSAGES)
    job.run(at_step(10))
    machine.rested += 1000
    assert job.run()[-1].report.seconds == pytest.approx(100, rel=0.1)
    assert machine.worked == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_share_of_the_time_is_worked(tune, machine, share):
    tune(PLAIN | {"steps": 20, "cpu_share": share})
    assert machine.worked / machine.now() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("share", "busy"), [(0.25, 0.5), (0.5, 1), (0.75, 1)])
def test_a_thread_that_is_idle_counts_as_resting(tune, machine, every_core, share, busy):
    machine.busy_cores = 1
    tune(PLAIN | {"steps": 20, "cpu_share": share, "threads": 2})
    assert machine.worked / machine.now() == pytest.approx(busy, abs=0.03)


@pytest.mark.slow
def test_short_runs_take_the_newest_text_first_and_go_on_from_there(tune, out, going_on):
    settings = PLAIN | {"time_budget": 100}
    reports = [tune(settings)]
    while reports[-1].learned[0]:
        reports.append(tune(settings, **going_on))
        assert reports[-1].learned[0] < reports[-2].learned[0]
    assert {report.learned[1] for report in reports} == {len(MESSAGES)}
    assert [report.continued for report in reports] == [False] + [True] * (len(reports) - 1)
    assert reports[-1].finetuning_count == len(reports) > 2
    assert reports[-1].first_loss < reports[0].first_loss


def test_new_examples_come_before_the_old_ones_that_were_left(tune, going_on):
    settings = PLAIN | {"time_budget": 100}
    start, _ = tune(settings, MESSAGES[:200]).learned
    further, stop = tune(settings, MESSAGES[:210], **going_on).learned
    assert (0 < further < start, stop) == (True, 210)
    longer = PLAIN | {"time_budget": 200}  # for the 50, but not for all that is left
    assert tune(longer, MESSAGES[:210] + MESSAGES[:50], **going_on).learned == (further, 260)


def test_the_time_that_new_examples_leave_goes_to_the_old_ones(tune, machine, going_on):
    start, _ = tune(PLAIN | {"time_budget": 100}, HISTORY).learned
    before = machine.now()
    report = tune(PLAIN | {"time_budget": 600}, HISTORY + MESSAGES[:50], **going_on)
    assert machine.now() - before == pytest.approx(600, rel=0.15)
    assert (0 < report.learned[0] < start, report.learned[1], report.cut_short) == (True, 1050, True)


def test_a_few_new_examples_are_learned_among_as_many_old_ones_as_fit(tune, machine, going_on):
    tune(PLAIN | {"steps": 2}, HISTORY)
    before = machine.now()
    report = tune(PLAIN | {"time_budget": 600}, HISTORY + MESSAGES[:20], **going_on)
    assert (report.continued, report.cut_short, report.learned) == (True, False, (0, 1020))
    assert 450 < machine.now() - before < 600


def test_a_run_that_goes_on_starts_from_the_last_weights(tune, out, going_on):
    tune(PLAIN | {"time_budget": 60})
    before = Stored(out).weights
    assert tune(PLAIN | {"steps": 1, "lr": 1e-9}, **going_on).continued
    for name, weight in Stored(out).weights.items():
        np.testing.assert_allclose(weight, before[name], atol=1e-6)


@pytest.mark.slow
def test_a_run_starts_afresh_with_time_to_spare_or_another_rank(tune, going_on):
    tune(PLAIN | {"steps": 2})
    assert not tune(PLAIN | {"steps": 2}, **going_on).continued
    assert tune(PLAIN | {"time_budget": 40}, [*MESSAGES, *MESSAGES], **going_on).continued
    assert not tune(PLAIN | {"time_budget": 40, "rank": 2}, **going_on).continued


@pytest.mark.slow
def test_a_damaged_adapter_ends_in_a_result_or_a_clear_error(tune, out, going_on):
    tune(PLAIN | {"time_budget": 20}, MESSAGES[:9])
    sound, rng, endings = going_on["follows_adapter"].read_bytes(), random.Random(0), set()
    for _ in range(40):
        (bad := out.with_name("bad.gguf")).write_bytes(damaged(sound, rng))
        try:
            endings.add(tune(PLAIN | {"steps": 1}, MESSAGES[:9], follows=out, follows_adapter=bad).continued)
        except keytune.KeytuneError:
            endings.add("error")
    assert endings >= {True, "error"}

"""A run that is stopped and started again ends with the weights of an unbroken one."""

import json
import os
import random
import shutil

import numpy as np
import pytest

import keytune
from factory import MESSAGES
from jobs import FEW, TINY, Job, at_step, damaged, steps_of
from keytune.files.sealed import open_sealed, write_sealed
from keytune.keyboard.rows import dataset
from keytune.training import checkpoint

SMALL = {"steps": 6, "batch": 2, "context": 32, "rank": 4, "gate": False, "replay": 0}


@pytest.mark.parametrize("kill", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(SMALL | {"replay": 0.5, "accumulate": 2}, marks=pytest.mark.slow),
        SMALL | {"preset": "classic"},
    ],
    ids=["muon", "adamw"],
)
def test_a_run_stopped_at_every_step(tmp_path, models, monkeypatch, settings, kill):
    monkeypatch.setattr(dataset, "_BLOCK", 8)  # so that it crosses blocks and epochs
    monkeypatch.setattr(checkpoint.Checkpoint, "due", True)
    job = Job(tmp_path, models("plain"), settings)
    unbroken = job.outcome(job.run())
    job.output.unlink()
    for step in range(1, 6):
        # A killed run loses the step that it was in.
        assert steps_of(job.run(at_step(step + kill), kill)) == [step, step + 1][: 1 + kill]
        assert not job.output.exists()
    assert job.checkpoint.stat().st_mode & 0o077 == 0
    assert job.outcome(events := job.run()) == unbroken
    assert (events[0].phase, steps_of(events), job.checkpoint.exists()) == ("resuming", [6], False)


@pytest.mark.slow
def test_a_judged_run_stopped_in_each_of_its_parts(tmp_path, models):
    job = Job(tmp_path, models("plain"), TINY | {"steps": 12}, MESSAGES[:150])
    unbroken = job.outcome(whole := job.run())
    assert "not learned" in unbroken[0]["notes"][0]  # so the second stage had drills
    assert_resumes_in_each_part(job, whole, unbroken)


@pytest.mark.slow
def test_a_judged_run_whose_drills_are_kept_stopped_in_each_of_its_parts(tmp_path):
    """The gate may rightly drop a random model's second stage, whose weights are then not compared."""
    job = Job(tmp_path, keytune.STARTER, {"steps": 12}, MESSAGES[:150])
    unbroken = job.outcome(whole := job.run())
    assert (unbroken[0]["learned"], unbroken[0]["new_words"] > 0) == ((0, 150), True)
    assert_resumes_in_each_part(job, whole, unbroken)


def assert_resumes_in_each_part(job, whole, unbroken):
    job.output.unlink()
    judging = lambda event: getattr(event, "phase", None) == "judging"  # noqa: E731
    made = [
        *steps_of(job.run(lambda event: event.type == "eval")),
        *steps_of(job.run(judging, kill=True)),
        *steps_of(job.run(at_step(11))),
        *steps_of(job.run(judging)),
    ]
    assert not job.output.exists()
    assert job.outcome(last := job.run()) == unbroken
    assert made + steps_of(last) == steps_of(whole)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["text", "settings", "model"])
def test_another_jobs_checkpoint_is_not_used(tmp_path, models, change):
    job = Job(tmp_path, models("plain"), SMALL)
    job.run(at_step(2))
    other = {"text": FEW[1:], "settings": SMALL | {"seed": 1}, "model": models("grouped")}[change]
    setattr(job, "examples" if change == "text" else change, other)
    assert steps_of(job.run()) == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
def test_a_run_may_go_on_at_another_pace(tmp_path, models, every_core):
    job = Job(tmp_path, models("wide:Q6_K"), SMALL | {"threads": 2})
    weights = job.outcome(job.run())[1]
    job.run(at_step(4))
    job.settings = SMALL | {"threads": 1, "cpu_share": 0.9}
    assert steps_of(events := job.run()) == [5, 6]
    assert job.outcome(events)[1] == weights


def test_a_checkpoint_holds_none_of_the_text(tmp_path, models):
    job = Job(tmp_path, models("plain"), SMALL, ["zyzzyva quokka"] * 9)
    job.run(at_step(2))
    assert b"zyzzyva" not in job.checkpoint.read_bytes()


@pytest.fixture
def stopped(tmp_path, models):
    """A job two steps from its end, and a copy of its checkpoint."""
    job = Job(tmp_path, models("plain"), SMALL | {"rank": 1, "replay": 0.1, "targets": ["attn_v"]})
    job.run(at_step(4))
    return job, shutil.copy(job.checkpoint, tmp_path / "copy.gguf")


def read_sealed(path):
    text, vectors = open_sealed(path)
    return text, {name: np.concatenate([*vector.pieces([vector.size])]) for name, vector in vectors.items()}


def test_a_damaged_checkpoint_is_never_believed(stopped):
    (job, copy), rng = stopped, random.Random(0)
    unbroken, (text, vectors) = job.outcome(job.run()), read_sealed(copy)
    refused = 0
    for _ in range(500):
        job.checkpoint.write_bytes(damaged(copy.read_bytes(), rng))
        try:
            read = read_sealed(job.checkpoint)
        except keytune.ModelError:
            refused += 1
        else:  # only padding was hit
            assert read[0] == text
            np.testing.assert_equal(read[1], vectors)
    assert refused > 450
    job.checkpoint.write_bytes(copy.read_bytes()[:-100])
    assert job.outcome(job.run()) == unbroken


def leaves(value):
    for key in list(value) if isinstance(value, dict) else range(min(len(value), 2)):
        yield from leaves(value[key]) if isinstance(value[key], dict | list) else [(value, key)]


@pytest.mark.slow
def test_a_forged_checkpoint_ends_in_a_result_or_a_clear_error(stopped):
    """Its digest is right, so only the checks on its values stand before the engine."""
    (job, copy), rng = stopped, random.Random(0)
    values = [0, 1, 2, -1, 7, 2**31 - 1, 2**64, 1e-300, 1e300, None, True, "", [], "0001-01-01T00:00:00Z"]
    endings = set()
    for _ in range(int(os.environ.get("KEYTUNE_FUZZ_CASES", "50"))):
        text, vectors = read_sealed(copy)
        header, name = json.loads(text), rng.choice(list(vectors))
        if rng.random() < 0.7:
            holder, key = rng.choice(list(leaves(header["progress"])))
            holder[key] = rng.choice(values)
        else:
            vector = vectors[name]
            fill = rng.choice([-1, 2**31 - 1] if name == "lines" else [np.nan, np.inf, -1, 3e38])
            vectors[name] = rng.choice(
                [vector[1:], vector[:0], vector.astype("f8"), np.full_like(vector, fill)]
            )
        write_sealed(job.checkpoint, json.dumps(header), {name: [v] for name, v in vectors.items()})
        try:
            endings.add(job.run(lambda event: event.type == "step" and event.step > 8)[0].phase)
        except keytune.TrainingError:
            endings.add("error")
    assert endings == {"resuming", "preparing", "error"}

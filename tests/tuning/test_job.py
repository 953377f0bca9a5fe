"""`tune` and `Trainer`, as a Python user calls them."""

import math
import resource
import shutil
import threading
from pathlib import Path

import pytest

import keytune
from factory import MESSAGES, random_llama
from jobs import NO_HEAD
from keytune import Example, InputError, Settings
from keytune.data.batch import Window
from keytune.ggml.device import Device
from keytune.model import open_model
from keytune.tuning.tasks import PRESETS
from references import Stored, TorchLlama, pieces_of

QUICK = {"steps": 4, "batch": 2, "context": 32, "gate": False, "replay": 0} | NO_HEAD
WITH_HEAD = {"targets": None}


@pytest.fixture
def tune(models, out):
    """Tunes a tiny model, and gives the events."""

    def run(examples=MESSAGES[:60], *, settings=QUICK, **arguments):
        events = []
        arguments = {"model": models("plain"), "output": out, "on_event": events.append} | arguments
        keytune.tune(examples, settings=settings, **arguments)
        return events

    return run


def steps_of(events):
    return [event for event in events if event.type == "step"]


@pytest.mark.slow
def test_classic_lowers_the_written_models_loss_on_unseen_messages(out):
    keytune.tune(MESSAGES[:200], output=out, settings=Settings(preset="classic"))
    with open_model(keytune.STARTER) as starter:
        unseen = [Window(starter.tokenizer.encode(line)) for line in MESSAGES[200:]]
    assert TorchLlama(out).loss(unseen) < 0.9 * TorchLlama(keytune.STARTER).loss(unseen)


def test_events_tell_the_whole_run(tune):
    events = tune(MESSAGES[:30], settings=QUICK | WITH_HEAD | {"accumulate": 3})
    order = [getattr(event, "phase", event.type) for event in events if not getattr(event, "share", 0)]
    assert order == ["preparing", "training", *["step"] * 4, "merging", "done"]
    steps, done = steps_of(events), events[-1]
    assert [(step.step, step.progress) for step in steps] == [(1, 0.25), (2, 0.5), (3, 0.75), (4, 1)]
    assert all(64 < step.tokens <= 192 for step in steps)
    assert (done.status, done.report.steps, done.report.first_loss) == ("succeeded", 4, steps[0].loss)
    assert (done.report.new_words, "still did not suggest" in done.report.notes[0]) == (0, True)


@pytest.mark.slow
def test_a_seed_makes_a_run_repeatable(tune, out):
    def weights(seed):
        tune(MESSAGES[:30], settings=QUICK | WITH_HEAD | {"seed": seed}, force=True)
        return Stored(out).data

    assert weights(7) == weights(7) != weights(8)


def test_trainer_is_the_same_job_in_steps(tune, models, out):
    tune(MESSAGES)
    in_steps = out.with_name("in-steps.gguf")
    with keytune.Trainer(output=in_steps, model=models("plain"), settings=Settings(**QUICK)) as trainer:
        for message in MESSAGES:
            trainer.add_example(message)
        assert trainer.train().examples == len(MESSAGES)
    assert Stored(in_steps).data == Stored(out).data
    with pytest.raises(InputError, match="closed"):
        trainer.train()


def test_classic_has_the_keyboards_settings(tune):
    events = tune(MESSAGES * 6, settings={"preset": "classic"})
    expected = {"rank": 16, "alpha": 16, "lr": 1e-3, "weight_decay": 0.1, "clip": 1, "scale": 0.75}
    expected |= {"steps": 128, "batch": 2, "accumulate": 2, "context": 64}
    settings = events[-1].report.settings
    assert {name: settings[name] for name in expected} == expected
    assert len(settings["targets"]) == 7
    assert all(0.9 * 256 < step.tokens <= 256 for step in steps_of(events))
    assert [step.lr for step in steps_of(events)[:10]] == pytest.approx([n * 1e-4 for n in range(1, 11)])
    rates = [PRESETS["classic"].scheduled_lr(1e-3, step, 2000) for step in (505, 1000, 2000)]
    assert rates == pytest.approx([0.55e-3, 1e-4, 1e-4])


@pytest.mark.parametrize(("flags", "steps"), [({}, 3), ({"epochs": 2}, 5), ({"steps": 9}, 9)])
def test_classic_stops_after_one_epoch_unless_told_otherwise(tune, flags, steps):
    assert len(steps_of(tune(MESSAGES[:10], settings={"preset": "classic"} | flags))) == steps


@pytest.mark.parametrize(("rows", "steps"), [(1, 4), (9, 12), (30, 20), (1000, 500)])
def test_auto_runs_two_epochs_but_stretches_a_short_text(rows, steps):
    assert PRESETS["auto"].steps_for(rows) == steps


def test_autos_rate_warms_up_and_then_falls_toward_zero(tune):
    rates = [step.lr for step in steps_of(tune(settings=QUICK | {"steps": 5, "warmup": 2, "lr": 0.01}))]
    assert rates == pytest.approx([0.005, 0.01, 0.0075, 0.005, 0.0025])


def test_autos_own_rate_is_lower_in_a_long_run():
    assert PRESETS["auto"].peak_lr(8000) == pytest.approx(PRESETS["auto"].peak_lr(300) / 2)


@pytest.mark.slow
def test_one_very_long_example_is_learned_to_its_end(tune, out):
    tune(
        [" ".join([*MESSAGES[:30], "purple walrus dancing " * 8])],
        model=keytune.STARTER,
        settings={"steps": 25, "lr": 0.007},
    )
    context, word = map(pieces_of(out).encode, ("purple walrus dancing purple ", "walrus "))
    likeliest = TorchLlama(out).logits([1, *context, *word[:-1]]).argmax(-1)
    assert likeliest[-len(word) :].tolist() == word


def test_blank_and_foreign_examples_are_skipped(tune):
    examples = ["hi", " ", Example("hallo", "de"), Example("hey", "EN_us"), Example("yo", "en-GB")]
    report = tune(examples)[-1].report
    assert (report.examples, report.skipped) == (3, 2)


@pytest.mark.parametrize(
    ("examples", "settings", "cause"),
    [
        ([], {}, "no examples to train on"),
        (["", " "], {}, "all 2 are blank"),
        ("one string", {}, "list of strings"),
        ({"text": "hello"}, {}, "not dict"),
        (Path("messages.txt"), {}, "use read_examples"),
        ([b"bytes"], {}, "must be a string, not bytes"),
        (MESSAGES, {"rank": 0}, "rank: Input should be greater than or equal to 1"),
        (MESSAGES, {"lr": math.nan}, "lr: Input should be a finite number"),
        (MESSAGES, {"targets": ["embedding"]}, "targets.0: Input should be 'attn_q'"),
        (MESSAGES, {"rnak": 4}, "rnak: Extra inputs"),
        (MESSAGES, {"context": 512}, "this model's limit of 256"),
        (MESSAGES, {"max_memory": "50MiB"}, "the limit is 50 MiB"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_one_done_event(tune, out, examples, settings, cause):
    events = []
    with pytest.raises(InputError, match=cause) as refusal:
        tune(examples, settings=settings, on_event=events.append)
    assert events == [keytune.DoneEvent(status="failed", error=str(refusal.value))]
    assert not any(out.parent.iterdir())


def test_destinations_are_checked_before_training(tmp_path, out, models, monkeypatch):
    base = random_llama(tmp_path / "base.gguf")
    (link := tmp_path / "link.gguf").symlink_to(base)
    for arguments, cause in [
        ({"output": tmp_path / "missing" / "out.gguf"}, "No such file or directory"),
        ({"output": out, "adapter": tmp_path / "missing" / "lora.gguf"}, "No such file or directory"),
        ({"output": tmp_path}, "is a folder"),
        ({"output": link}, "is the base model"),
        ({"output": out, "adapter": base}, "is the base model"),
        ({"output": out, "adapter": out}, "different paths"),
    ]:
        with pytest.raises(InputError, match=cause):
            keytune.Trainer(model=base, **arguments)
    with pytest.raises(InputError, match="head is tied"):
        keytune.Trainer(
            model=models("tied"),
            output=out,
            adapter=out.with_name("lora.gguf"),
            settings={"targets": "output"},
        )
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(keytune.DestinationError, match="1,000 are free"):
        keytune.Trainer(output=out)


def test_a_write_that_fails_keeps_the_old_file_and_saves_the_adapter(tune, models, out):
    out.write_bytes(b"GGUF, the old model")
    lora, limits = out.with_name("lora.gguf"), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(event):
        if getattr(event, "phase", None) == "merging":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))

    try:
        with pytest.raises(keytune.WriteError, match="File too large"):
            tune(adapter=lora, force=True, on_event=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_bytes() == b"GGUF, the old model"
    assert set(out.parent.iterdir()) == {out, lora}
    assert Stored(lora).weights["blk.0.attn_v.weight.lora_b"].any()


def test_a_run_whose_adapter_cannot_be_saved_does_not_replace_the_model(tune, tmp_path, out):
    (folder := tmp_path / "adapters").mkdir()
    with pytest.raises(keytune.WriteError, match="lora"):
        tune(adapter=folder / "lora.gguf", on_event=lambda _: shutil.rmtree(folder, ignore_errors=True))
    assert not any(out.parent.iterdir())


def test_a_step_that_needs_more_memory_than_there_is_never_starts(tune, monkeypatch):
    monkeypatch.setattr(Device, "free_memory", lambda _: 4 << 20)
    settings = QUICK | {"preset": "classic", "targets": None}
    assert tune(settings=settings)[-1].status == "succeeded"
    with pytest.raises(keytune.TrainingError, match="Lower the context"):
        tune(settings=settings | {"context": 256}, force=True)


def test_the_report_warns_of_a_model_that_the_keyboard_cannot_load(tune, models):
    assert tune(model=models("tied"))[-1].report.keyboard_problems == ["it has no output.weight"]


@pytest.mark.parametrize("when", ["preparing", "step", "merging"])
def test_cancel_lands_before_another_step_and_writes_nothing(tune, out, when):
    cancel, after = threading.Event(), []

    def on_event(event):
        if cancel.is_set():
            after.append((event.type, getattr(event, "status", None)))
        if getattr(event, "phase", event.type) == when:
            cancel.set()

    with pytest.raises(keytune.Cancelled):
        tune(adapter=out.with_name("lora.gguf"), on_event=on_event, cancel=cancel)
    assert after == [("done", "cancelled")]
    assert not any(out.parent.iterdir())


def test_a_run_that_diverges_stops_with_advice_and_writes_nothing(tune, out):
    with pytest.raises(keytune.TrainingError, match=r"not finite\. Lower the learning rate"):
        tune(model=None, settings=QUICK | WITH_HEAD | {"steps": 50, "lr": 1, "alpha": 1024, "clip": 0})
    assert not any(out.parent.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs Linux's /proc")
def test_run_fifty_behaves_as_run_one(tune):
    def run():
        losses = [
            step.loss
            for step in steps_of(tune(MESSAGES[:9], settings=QUICK | WITH_HEAD | {"steps": 2}, force=True))
        ]
        return losses, len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

    def resident_mib():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() >> 20

    first, before = run(), resident_mib()
    assert all(run() == first for _ in range(49))
    assert resident_mib() - before < 40  # a run allocates about 8 MiB

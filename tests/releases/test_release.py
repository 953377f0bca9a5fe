"""What a release stored opens whole, and the runs that it left unfinished go on from their step.

`record_release.py` wrote each archive with that release's own `keytune`. The archives never change.
"""

import hashlib
import json
import os
import sqlite3
import tarfile
import threading
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import sentencepiece
from safetensors.numpy import load_file

import keytune
from commands import QUICK as QUICK_FLAGS
from commands import invoke
from factory import MESSAGES, made_up, starter_under
from live_server import PATIENCE, QUICK, Session, serving
from paths import RECORDED_IN, RELEASES
from references import Stored, TorchLlama, relative_error

VERSIONS = sorted(path.parent.name for path in RELEASES.glob("*/state.tar.xz"))


def only(*versions):
    return pytest.mark.parametrize("version", versions)


every_release = only(*VERSIONS)


@pytest.fixture
def answers(version, tmp_path, monkeypatch):
    """What the release said of its state, which is unpacked into the working folder."""
    with tarfile.open(RELEASES / version / "state.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEYTUNE_HOME", str(tmp_path / "home"))
    return json.loads(Path("answers.json").read_text())


def kept_name(output):
    return hashlib.sha256(os.fsencode(output)).hexdigest()[:24]


def move_kept_files(output):
    """The files in `tune/` are named for their output's whole path, which is another one here."""
    then, now = kept_name(RECORDED_IN / output), kept_name(Path(output).resolve())
    kept = list(Path("home/tune").glob(f"{then}.*"))
    assert kept
    for path in kept:
        path.rename(path.with_name(path.name.replace(then, now))).touch()


def events_of(*command):
    return [json.loads(line) for line in invoke(*command).stdout.splitlines()]


def checkpoint_for(output):
    (checkpoint,) = Path("home/tune").glob(f"{kept_name(RECORDED_IN / output)}.*")
    return checkpoint


def events_until(kind, output, text, options, **arguments):
    """Of the library's run from the checkpoint that the command left for that output. It is then stopped."""
    events, cancel = [], threading.Event()

    def on_event(event):
        events.append(event)
        if event.type == kind:
            cancel.set()

    with pytest.raises(keytune.Cancelled):
        keytune.tune(
            keytune.read_examples(text),
            model="base.gguf",
            output=output,
            settings={"batch": 2, "rank": 2, "steps": 120} | options,
            checkpoint=checkpoint_for(output),
            cancel=cancel,
            on_event=on_event,
            **arguments,
        )
    return events


def first_phase(output, text, options, **arguments):
    return events_until("status", output, text, options, **arguments)[0].phase


def without_additions(now, then):
    """`now`, less the fields that `then` did not have."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now.get(key, "missing"), then[key]) for key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def assert_finishes(losses, events):
    """`losses` are those of the release's steps, and `events` what followed."""
    steps = [event for event in events if event["type"] == "step"]
    assert "resuming" in [event.get("phase") for event in events]
    assert [step["step"] for step in steps] == list(range(len(losses) + 1, steps[-1]["steps"] + 1))
    report = events[-1]["report"]
    assert report["accepted"], report["reason"]
    assert (report["steps"], report["first_loss"]) == (steps[-1]["step"], losses[0])


def assert_goes_on(losses, events):
    """On rows like the release's, so that the losses can be compared."""
    assert_finishes(losses, events)
    later = [event["loss"] for event in events if event["type"] == "step"]
    start, stop = fmean(losses[:3]), fmean(losses[-8:])
    assert fmean(later[:4]) < (start + stop) / 2, "what it had learned is lost"
    of_its_stage = takewhile(lambda event: event.get("phase") != "merging", events)  # the next has drills
    rest = [event["loss"] for event in of_its_stage if event["type"] == "step"]
    if len(rest) > len(losses):
        assert fmean(rest[-20:]) < stop


def loss_by_torch(model):
    """Of a keyboard's model, on messages like those that it has learned."""
    path = Path(model)
    tokenizer = bytes(Stored(path).values["keyboardlm.ext_tokenizer_data"])
    pieces, network = sentencepiece.SentencePieceProcessor(model_proto=tokenizer), TorchLlama(path)
    lines = ([1, *pieces.encode(f"{line} ")] for line in made_up(20, seed=9))
    return np.concatenate([network.losses(ids[:-1], ids[1:], anchor=0) for ids in lines]).mean()


@every_release
def test_a_server_opens_its_state(answers, tmp_path):
    recorded = answers["service"]
    with serving(tmp_path / "home") as server:
        session = Session(server, **recorded["session"])
        for path, answer in recorded["got"].items():
            now = session.get(path).json()
            if path == "/v1/models":  # a starter has been added
                now = [model for model in now if model["id"] in [known["id"] for known in answer]]
            assert without_additions(now, answer) == answer
        with session.subscribe() as socket:
            events = [json.loads(socket.recv(PATIENCE)) for _ in recorded["events"]]
        assert without_additions(events, recorded["events"]) == recorded["events"]
        for version in recorded["got"]["/versions"]:
            model = session.get("/model", params={"version": version["version"]}).content
            assert hashlib.sha256(model).hexdigest() == version["sha256"]
            assert session.get("/adapter", params={"version": version["version"]}).content[:4] == b"GGUF"
        receipt = session.add([f"off to {recorded['forgotten']}", {"id": "first", "text": "sent twice"}])
        assert (receipt["added"], receipt["private"]) == (0, {"forgotten": 1})
        session.run(recorded["paused"], "cancel")
        assert session.post("/rollback", json={"version": 1}).json()["current_version"] == 1


@pytest.mark.slow
@every_release
def test_a_servers_paused_run_goes_on(answers, tmp_path):
    recorded = answers["service"]
    run, earlier = recorded["paused"], recorded["events"]
    with serving(tmp_path / "home") as server:
        session = Session(server, **recorded["session"])
        Path("before.gguf").write_bytes(session.get("/model").content)
        session.run(run, "resume")
        events = session.follow(run, after=earlier[-1]["seq"])
        Path("after.gguf").write_bytes(session.get("/model").content)
    assert_goes_on([each["loss"] for each in earlier if (each["run"], each["type"]) == (run, "step")], events)
    report = events[-1]["report"]
    assert (report["examples"], report["finetuning_count"]) == (recorded["got"][""]["example_count"], 3)
    assert loss_by_torch("after.gguf") < loss_by_torch("before.gguf") - 0.5


@pytest.mark.slow
@every_release
def test_a_stored_session_on_the_first_starter_trains_on_the_same_bytes_and_then_moves(answers, tmp_path):
    recorded = answers["service"]
    (starter,) = (model for model in recorded["got"]["/v1/models"] if model["id"] == "starter")
    with closing(sqlite3.connect("home/keytune.sqlite3")) as db, db:  # as the release's PATCH would
        db.execute("UPDATE sessions SET model = 'starter', current_version = 0")
    with serving(tmp_path / "home") as server:
        session = Session(server, **recorded["session"])
        session.run(recorded["paused"], "cancel")
        assert hashlib.sha256(session.get("/model").content).hexdigest() == starter["sha256"]
        Path("first.gguf").write_bytes(session.tuned(**QUICK))
        session.request("PATCH", json={"model": "starter-3"})
        Path("moved.gguf").write_bytes(session.tuned(**QUICK))
        versions = session.get("/versions").json()[-2:]
    count = recorded["got"][""]["example_count"]
    assert [(version["model"], version["report"]["examples"]) for version in versions] == [
        ("starter", count),
        ("starter-3", count),
    ]
    assert (starter_under("first.gguf"), starter_under("moved.gguf")) == (
        keytune.FIRST_STARTER,
        keytune.STARTER,
    )


@every_release
@pytest.mark.parametrize("name", [pytest.param("first-stage", marks=pytest.mark.slow), "classic"])
def test_a_stopped_tune_goes_on(answers, name):
    stopped = answers["stopped"][name]
    move_kept_files(f"{name}.gguf")
    assert_goes_on(stopped["losses"], events_of(*stopped["command"]))
    assert loss_by_torch(f"{name}.gguf") < loss_by_torch("base.gguf") - 0.5


@every_release
def test_a_tune_that_was_stopped_in_its_second_stage_keeps_that_stage(answers):
    """Its rows now have drills, whose losses are not like the release's. The written model is checked."""
    stopped = answers["stopped"]["second-stage"]
    move_kept_files("second-stage.gguf")
    events = events_of(*stopped["command"])
    assert_finishes(stopped["losses"], events)
    assert events[-1]["report"]["trial_figures"], events[-1]["report"]["reason"]
    assert loss_by_torch("second-stage.gguf") < loss_by_torch("base.gguf") - 1


@every_release
@pytest.mark.parametrize("name", ["first-stage", "second-stage"])
def test_a_stopped_tunes_next_step_starts_from_its_weights(answers, name):
    """One step moves them by some 4 %. From a fresh start, they would differ by over half."""
    checkpoint = checkpoint_for(f"{name}.gguf")
    before = np.frombuffer(Stored(checkpoint).data["learner"], np.float32)
    events_until("step", f"{name}.gguf", "some.txt", {})
    after = np.frombuffer(Stored(checkpoint).data["learner"], np.float32)
    assert 0 < relative_error(after, before) < 0.1


@only("0.1.0")
@pytest.mark.parametrize(
    ("options", "arguments", "phase"),
    [
        ({}, {}, "resuming"),
        ({"lr": 4.5e-3}, {}, "preparing"),  # its default, but a rate that is given is not fitted to the run
        ({"anchor": 0.2}, {}, "preparing"),
        ({"exact": True}, {}, "preparing"),
        ({"max_general_loss": 0.5}, {}, "preparing"),
        ({}, {"teach": ["Wexcombury"]}, "preparing"),
        ({}, {"dictionary": ["Wexcombury"]}, "preparing"),
        ({}, {"forget": ["allotment"]}, "preparing"),
    ],
)
def test_a_stopped_tune_is_not_taken_for_another_job(answers, options, arguments, phase):
    assert first_phase("first-stage.gguf", "some.txt", options, **arguments) == phase


@only("0.1.0")
def test_a_stopped_tune_that_has_learned_copies_of_its_test_starts_again(answers):
    assert first_phase("twice.gguf", "twice.txt", {}) == "preparing"


@only("0.1.1")
def test_a_stopped_run_on_chats_goes_on(answers):
    stopped = answers["stopped"]["chat"]
    move_kept_files("chat.gguf")
    assert_goes_on(stopped["losses"], events_of(*stopped["command"]))
    answer = keytune.generate("is the gym or the shop today", model="chat.gguf", chat=True, temperature=0)
    assert answer.text.split() == ["yes", "see", "you"]


@only("0.1.1")
def test_a_stopped_pretraining_goes_on(answers, monkeypatch):
    stopped = answers["stopped"]["pretraining"]
    move_kept_files("pretraining.gguf")
    real = os.path.realpath  # it knows its two inputs by their whole paths too
    then = {name: str(RECORDED_IN / name) for name in ("corpus.txt", "blank.gguf")}
    monkeypatch.setattr(os.path, "realpath", lambda path, **how: then.get(str(path)) or real(path, **how))
    assert_goes_on(stopped["losses"], events_of(*stopped["command"]))
    assert loss_by_torch("pretraining.gguf") < fmean(stopped["losses"][-8:])


@only("0.1.0")
def test_a_checkpoint_that_names_no_base_means_the_first_starter(answers):
    move_kept_files("classic.gguf")
    result = invoke("tune", "few.txt", "-o", "classic.gguf", *QUICK_FLAGS)
    assert (result.returncode, starter_under("classic.gguf")) == (0, keytune.FIRST_STARTER)
    assert "with --model starter-3" in result.stderr


@pytest.mark.slow
@every_release
def test_a_run_that_its_budget_cut_short_is_continued(answers):
    recorded = answers["cut_short"]
    move_kept_files("cut-short.gguf")
    before = loss_by_torch("cut-short.gguf")
    events = events_of(*recorded["command"], "--continue", "--force", "--no-gate", "--steps=200")
    report, losses = events[-1]["report"], [event["loss"] for event in events if event["type"] == "step"]
    assert (report["accepted"], report["continued"], report["finetuning_count"]) == (True, True, 2), report
    assert fmean(losses[:4]) < recorded["report"]["first_loss"] - 0.5
    assert loss_by_torch("cut-short.gguf") < before


@every_release
def test_a_models_record_is_read_whole(answers):
    stored = json.loads(Stored(Path("cut-short.gguf")).values["keytune.run"])
    assert stored["steps"] == answers["cut_short"]["report"]["steps"]
    assert without_additions(keytune.inspect("cut-short.gguf").run.model_dump(mode="json"), stored) == stored


@every_release
def test_an_adapter_is_exported_with_its_weights(answers):
    keytune.export_adapter("few-lora.gguf", model="base.gguf", output="peft")
    exported = load_file("peft/adapter_model.safetensors")
    a, b = (exported[f"base_model.model.model.layers.0.self_attn.v_proj.lora_{f}.weight"] for f in "AB")
    config = json.loads(Path("peft/adapter_config.json").read_text())
    stored = Stored(Path("few-lora.gguf"))
    old_a, old_b = (stored.weights[f"blk.0.attn_v.weight.lora_{f}"] for f in "ab")
    change = stored.values["adapter.lora.alpha"] / len(old_a) * old_b @ old_a
    assert relative_error(config["lora_alpha"] / config["r"] * b @ a, change) < 1e-5


@only("0.1.1")
def test_an_adapter_without_digests_passes_on_its_phrases_and_shows_a_shorter_file(answers):
    def report(*flags):
        return events_of(*answers["adapter"]["command"], "--force", *flags)[-1]["report"]

    Path("few.txt").write_text("\n".join(MESSAGES[:38]))
    shorter = report("--continue")
    assert (shorter["against"], shorter["left_out"].keys()) == ("base", {"forgotten"})
    assert report()["left_out"] == shorter["left_out"]


@only("0.1.1")
def test_a_version_that_learned_deleted_text_is_known_as_such(answers, tmp_path):
    with serving(tmp_path / "home") as server:
        whole, outdated = (Session(server, **session) for session in answers["deletion"])
        assert [each.get("/versions").json()[0]["holds_deleted"] for each in (whole, outdated)] == [
            False,
            True,
        ]
        assert outdated.follow(outdated.train(**QUICK))[-1]["report"]["against"] == "base"
        (listed,) = whole.get("/imports").json()
        assert whole.request("DELETE", f"/imports/{listed['id']}").json()["deleted"] == 1
        assert whole.get().json()["holds_deleted"]


@pytest.mark.slow
@only("0.1.1")
def test_a_version_with_no_record_of_its_words_is_taken_to_know_them(answers, tmp_path):
    whole = answers["deletion"][0]
    with closing(sqlite3.connect(tmp_path / "home" / "keytune.sqlite3")) as db, db:
        db.execute("REPLACE INTO word_lists VALUES (?, ?)", (whole["id"], '{"teach": ["Wexcombury"]}'))
        db.execute("UPDATE sessions SET knows_deleted = 1")  # as after a word was taken off a list
    with serving(tmp_path / "home") as server:
        session = Session(server, **whole)
        lists = session.get("/versions").json()[0]["lists"]
        assert lists == {"teach": [], "block": [], "still_offered": [], "dropped": 0}
        session.tuned(**QUICK)
        typo = session.post("/forget", json={"phrase": "zzzqqq"}).json()
        assert (typo["versions_deleted"], typo["versions_may_know"]) == (0, [1, 2])
        purging = session.post("/forget?dry_run=true", json={"phrase": "zzzqqq", "purge": True}).json()
        assert (purging["versions_deleted"], session.get().json()["holds_deleted"]) == (2, False)
        session.request("PUT", "/words", json={})
        assert [each["holds_deleted"] for each in session.get("/versions").json()] == [True, True]

"""Programs that were written against a release keep working, and what it stored opens whole.

`record_release.py` wrote the files under `releases/`, with that release installed. They never change.
"""

import hashlib
import json
import os
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

import keytune
from commands import QUICK as QUICK_FLAGS
from commands import invoke
from factory import MESSAGES, starter_under
from live_server import QUICK, Session, serving
from surface import breaks, current_surface

NEW_DEFAULTS = {
    # A new session that names no model gets the newest starter.
    "schema SessionRequest.model default": "starter-2",
    "schema InvitationRequest.model default": "starter-2",
    "keytune_service.client.Client.create_session(model) default": "None",
    # A list that is not given differs from an empty one, which takes its words back.
    "keytune.Trainer.__init__(teach) default": "None",
    "keytune.Trainer.__init__(block) default": "None",
    "keytune.tune(teach) default": "None",
    "keytune.tune(block) default": "None",
    # Forgetting always spares the versions that cannot know the phrase.
    "schema ForgetRequest.spare default": True,
}
"""The changes that are meant."""
RELEASES = Path(__file__).parent


def only(name):
    return pytest.mark.parametrize("release", [RELEASES / name], ids=[name], indirect=True)


@pytest.fixture(
    params=sorted(path.parent for path in RELEASES.glob("*/state.tar.xz")), ids=lambda path: path.name
)
def release(request):
    return request.param


@pytest.fixture
def answers(release, tmp_path, monkeypatch):
    """What the release said of its state, which is unpacked into the working folder."""
    with tarfile.open(release / "state.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEYTUNE_HOME", str(tmp_path / "home"))
    return json.loads(Path("answers.json").read_text())


def move_kept_file(suffix, output):
    """A file in `tune/` is named for its output's whole path, which is another one here."""
    (kept,) = Path("home/tune").glob(f"*{suffix}")
    name = hashlib.sha256(os.fsencode(os.path.realpath(output))).hexdigest()[:24]
    kept.rename(kept.with_name(name + suffix)).touch()


def without_additions(now, then):
    """`now`, less the fields that `then` did not have."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def test_the_public_surface_is_kept(release):
    released = json.loads((release / "surface.json").read_text())
    assert breaks(released | NEW_DEFAULTS, current_surface()) == []


@pytest.mark.parametrize(
    ("key", "value", "is_a_break"),
    [
        ("keytune.tune(forget) exists", None, True),
        ("keytune.predict(typed) default", "'x'", True),
        ("keytune.tune requires", ["examples", "output", "more"], True),
        ("keytune tune --output names", ["--output"], True),
        ("keytune.Settings.rank maximum", 8, True),
        ("keytune.Report.steps maximum", 8, True),
        ("schema Run promises", ["id"], True),
        ("POST /v1/pair statuses", None, True),
        ("keytune.Settings.rank maximum", 1024, False),
        ("keytune.tune requires", ["examples"], False),
        ("keytune.tune(more) exists", True, False),
    ],
)
def test_a_break_is_told_from_an_addition(key, value, is_a_break):
    released = current_surface()
    changed = {name: fact for name, fact in (released | {key: value}).items() if fact is not None}
    assert len(breaks(released, changed)) == is_a_break


def test_a_server_opens_its_state_and_finishes_its_paused_run(answers, tmp_path):
    recorded = answers["service"]
    with serving(tmp_path / "home") as server:
        session = Session(server, **recorded["session"])
        for path, answer in recorded["got"].items():
            now = session.get(path).json()
            if path == "/v1/models":  # a starter has been added
                now = [model for model in now if model["id"] in [known["id"] for known in answer]]
            assert without_additions(now, answer) == answer
        events = session.follow(recorded["paused"], until="step")
        assert without_additions(events, recorded["events"]) == recorded["events"]
        for version in recorded["got"]["/versions"]:
            model = session.get("/model", params={"version": version["version"]}).content
            assert hashlib.sha256(model).hexdigest() == version["sha256"]
            assert session.get("/adapter", params={"version": version["version"]}).content[:4] == b"GGUF"
        receipt = session.add([f"off to {recorded['forgotten']}", {"id": "first", "text": "sent twice"}])
        assert (receipt["added"], receipt["private"]) == (0, {"forgotten": 1})

        session.run(recorded["paused"], "resume")
        report = session.follow(recorded["paused"])[-1]["report"]
        assert report["examples"] == recorded["got"][""]["example_count"]
        assert (report["accepted"], report["finetuning_count"]) == (True, 3)
        assert session.post("/rollback", json={"version": 1}).json()["current_version"] == 1


@pytest.mark.slow
def test_a_stored_session_on_starter_trains_on_the_same_bytes_and_then_moves(answers, tmp_path):
    recorded = answers["service"]
    (starter,) = (model for model in recorded["got"]["/v1/models"] if model["id"] == "starter")
    with closing(sqlite3.connect("home/keytune.sqlite3")) as db, db:  # as the release's PATCH would
        db.execute("UPDATE sessions SET model = 'starter', current_version = 0")
    with serving(tmp_path / "home") as server:
        session = Session(server, **recorded["session"])
        session.run(recorded["paused"], "cancel")
        assert hashlib.sha256(session.get("/model").content).hexdigest() == starter["sha256"]
        Path("first.gguf").write_bytes(session.tuned(**QUICK))
        session.request("PATCH", json={"model": "starter-2"})
        Path("moved.gguf").write_bytes(session.tuned(**QUICK))
        versions = session.get("/versions").json()[-2:]
    count = recorded["got"][""]["example_count"]
    assert [(version["model"], version["report"]["examples"]) for version in versions] == [
        ("starter", count),
        ("starter-2", count),
    ]
    assert (starter_under("first.gguf"), starter_under("moved.gguf")) == (
        keytune.FIRST_STARTER,
        keytune.STARTER,
    )


@only("a49e99f")
def test_a_checkpoint_that_names_no_base_means_the_first_starter(answers):
    move_kept_file(".checkpoint.gguf", "interrupted.gguf")
    Path("few.txt").write_text("\n".join(MESSAGES[:20]))
    result = invoke("tune", "few.txt", "-o", "interrupted.gguf", *QUICK_FLAGS)
    assert (result.returncode, starter_under("interrupted.gguf")) == (0, keytune.FIRST_STARTER)
    assert "with --model starter-2" in result.stderr


@pytest.mark.slow
def test_a_run_that_its_budget_cut_short_is_continued(answers):
    recorded = answers["commands"]
    record = keytune.inspect("tuned.gguf").run
    assert (record.verdict, record.steps) == ("better", recorded["report"]["steps"])
    move_kept_file(".lora.gguf", "tuned.gguf")
    with Path("messages.txt").open("a") as text:
        text.write("\n" + "\n".join(MESSAGES))
    result = invoke(*recorded["tune"], "-o", "tuned.gguf", "--continue", "--steps=100")
    report = json.loads(result.stdout.splitlines()[-1])["report"]
    assert (report["accepted"], report["continued"], report["finetuning_count"]) == (True, True, 2), report
    if recorded["report"]["steps"] > 1:  # one step leaves no mark on a batch's loss
        assert report["first_loss"] < recorded["report"]["first_loss"] - 0.5


@pytest.mark.slow
@only("a49e99f")
def test_an_interrupted_run_of_an_older_recipe_starts_again_and_succeeds(answers):
    move_kept_file(".checkpoint.gguf", "interrupted.gguf")
    result = invoke(*answers["commands"]["interrupted"])
    events = [json.loads(line) for line in result.stdout.splitlines()]
    steps = [event["step"] for event in events if event["type"] == "step"]
    assert (result.returncode, events[0]["phase"]) == (0, "preparing")
    assert (steps[0], steps[-1], events[-1]["status"]) == (1, 60, "succeeded")


@pytest.mark.slow
@only("d9f032c")
def test_an_interrupted_run_goes_on(answers):
    move_kept_file(".checkpoint.gguf", "interrupted.gguf")
    events = [json.loads(line) for line in invoke(*answers["commands"]["interrupted"]).stdout.splitlines()]
    assert (events[0]["phase"], events[-1]["status"]) == ("resuming", "succeeded")


@only("d9f032c")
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


@only("d9f032c")
def test_a_version_with_no_record_of_its_words_is_taken_to_know_them(answers, tmp_path):
    whole = answers["deletion"][0]
    with closing(sqlite3.connect(tmp_path / "home" / "keytune.sqlite3")) as db, db:
        db.execute("REPLACE INTO word_lists VALUES (?, ?)", (whole["id"], '{"teach": ["Wexcombury"]}'))
        db.execute("UPDATE sessions SET knows_deleted = 1")  # as after a word was taken off a list
    with serving(tmp_path / "home") as server:
        session = Session(server, **whole)
        session.tuned(**QUICK)
        typo = session.post("/forget", json={"phrase": "zzzqqq"}).json()
        assert (typo["versions_deleted"], typo["versions_may_know"]) == (0, [1, 2])
        purging = session.post("/forget?dry_run=true", json={"phrase": "zzzqqq", "purge": True}).json()
        assert (purging["versions_deleted"], session.get().json()["holds_deleted"]) == (2, False)
        session.request("PUT", "/words", json={})
        assert [each["holds_deleted"] for each in session.get("/versions").json()] == [True, True]


@only("d9f032c")
def test_an_adapter_without_digests_passes_on_its_phrases_and_shows_a_shorter_file(answers):
    def report(*flags):
        return json.loads(invoke(*answers["adapter"], "--force", *flags).stdout.splitlines()[-1])["report"]

    Path("few.txt").write_text("\n".join(MESSAGES[:38]))
    shorter = report("--continue")
    assert (shorter["against"], shorter["left_out"].keys()) == ("base", {"forgotten"})
    assert report()["left_out"] == shorter["left_out"]

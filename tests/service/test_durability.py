"""Stopping, killing, pausing and a full disk cost nobody their text or their run."""

import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

import keytune_service.store
from factory import MESSAGES
from live_server import ENDLESS, QUICK, Session, assert_problem, eventually, files_of, read_until, serving
from references import Stored
from small_disk import fill_disk, small_disk

LONG = QUICK | {"steps": 60, "targets": ["attn_v", "ffn_down"]}
SLOW = LONG | {"cpu_share": 0.15}


def weights(session, folder):
    (path := folder / "download.gguf").write_bytes(session.get("/model").content)
    return Stored(path).data


def steps_of(events, run):
    return [event["step"] for event in events if (event["type"], event["run"]) == ("step", run)]


def follow_to_step(session, run, step):
    with session.subscribe() as socket:
        events = read_until(socket, run, "step")
        while events[-1]["step"] < step:
            events += read_until(socket, run, "step")
    return events


@pytest.fixture(scope="module")
def unbroken(shared_server, tmp_path_factory):
    (session := shared_server.session(MESSAGES)).tuned(**LONG)
    return weights(session, tmp_path_factory.mktemp("unbroken"))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_a_run_outlives_the_server_and_ends_with_the_same_weights(tmp_path, unbroken, how):
    with serving(home := tmp_path / "home") as server:
        session, waiting = server.session(MESSAGES), server.session(MESSAGES)
        run, queued = session.train(**SLOW), waiting.train(**QUICK)
        seen = follow_to_step(session, run, 5)
        assert session.add(["too late for this run"])["added"] == 1
        server.stop(how)
    assert (home / "gguf" / f"{run}.checkpoint.gguf").exists()
    (stray := home / "gguf" / ".keytune-half-written.tmp").touch()
    (not_ours := stray.with_name("my-export.gguf")).touch()

    with serving(home) as server:
        session, waiting = server.again(session), server.again(waiting)
        events = seen + session.follow(run, after=seen[-1]["seq"])
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert steps_of(events, run) == list(range(1, 61))
        assert "resuming" in [event.get("phase") for event in events]
        assert weights(session, tmp_path) == unbroken
        assert waiting.follow(queued)[-1]["status"] == "succeeded"
        assert session.get().json()["new_examples"] == 1
        assert (stray.exists(), not_ours.exists()) == (False, True)
        eventually(lambda: not any("checkpoint" in file.name for file in files_of(server)))


@pytest.mark.slow
def test_a_paused_run_frees_the_worker_and_stays_paused(tmp_path, unbroken):
    with serving(tmp_path / "home") as server:
        session, other = server.session(MESSAGES), server.session(MESSAGES)
        session.follow(run := session.train(**SLOW), until="step")
        eventually(lambda: session.run(run, "pause")["status"] == "paused")
        paused = session.run(run)
        other.tuned(**QUICK)
        server.stop()
    with serving(tmp_path / "home") as server:
        session = server.again(session)
        server.again(other).tuned(**QUICK)
        assert (session.run(run), session.train()) == (paused, run)
        session.run(run, "resume")
        assert steps_of(session.follow(run), run) == list(range(1, 61))
        assert weights(session, tmp_path) == unbroken
        assert_problem(session.post(f"/v1/runs/{run}/pause"), 409, "ended")


def test_a_queued_run_can_be_paused_and_a_paused_one_cancelled(server, small):
    first, second, before = small(MESSAGES), small(MESSAGES), files_of(server)
    first.follow(running := first.train(**ENDLESS), until="step")
    assert second.run(queued := second.train(**QUICK), "pause")["status"] == "paused"
    eventually(lambda: first.run(running, "pause")["status"] == "paused")
    assert first.run(running, "cancel")["status"] == second.run(queued, "cancel")["status"] == "cancelled"
    assert files_of(server) == before


@pytest.mark.slow
def test_five_deaths_at_one_checkpoint_fail_a_run_and_sigterm_is_none(tmp_path):
    with serving(tmp_path / "home") as server:
        session = server.session(MESSAGES)
        run = session.train(**QUICK | {"batch": 64, "context": 256, "accumulate": 1024})  # no step ever ends
    for how in ("kill", "kill", "kill", "kill", "terminate", "kill"):
        with serving(tmp_path / "home") as server:
            again = server.again(session)
            eventually(lambda: again.run(run)["status"] != "queued")  # noqa: B023
            assert again.run(run)["status"] == "running"
            eventually(lambda: again.run(run)["phase"] == "preparing")  # noqa: B023
            server.stop(how)
    with serving(tmp_path / "home") as server:
        assert "died 5 times" in server.again(session).follow(run)[-1]["error"]
        server.again(session).tuned(**QUICK)


@pytest.mark.slow
def test_a_long_run_takes_turns_with_those_that_wait(tmp_path):
    with serving(tmp_path / "home", turn_s=0.1) as server:
        greedy, other = server.session(MESSAGES), server.session(MESSAGES)
        greedy.follow(run := greedy.train(**ENDLESS), until="step")
        other.tuned(**QUICK)
        progress = greedy.run(run)["progress"]
        eventually(lambda: greedy.run(run)["progress"] > progress)


@pytest.mark.slow
def test_a_run_that_loses_examples_while_paused_is_seen_to_start_again(small):
    session = small([*MESSAGES, {"text": "long ago", "time": "2001-01-01"}])
    follow_to_step(session, run := session.train(**SLOW), 3)
    session.run(run, "pause")
    assert session.request("DELETE", "/examples?to=2002-01-01").json()["deleted"] == 1
    session.run(run, "resume")
    steps = steps_of(session.follow(run), run)
    assert (steps[:3], steps[3:][-60:]) == ([1, 2, 3], list(range(1, 61)))


@pytest.fixture
def cramped(tmp_path):
    with small_disk(tmp_path / "home") as server:
        yield server


@pytest.mark.slow
def test_a_wipe_that_has_no_room_takes_none(cramped):
    session, doomed = cramped.session(["la " * 30_000] * 100), cramped.session(["hi"])
    cramped.session().request("DELETE")  # which empties the log
    fill_disk(cramped, but=5 << 20)
    assert_problem(doomed.request("DELETE"), 507, "It is deleted")
    assert session.add(["there is still room for this"])["added"] == 1


@pytest.mark.slow
def test_a_full_disk_fails_the_run_and_loses_nothing(cramped):
    session, doomed = cramped.session(MESSAGES), cramped.session(MESSAGES)
    model = session.tuned(**QUICK)
    session.follow(run := session.train(**ENDLESS), until="step")
    filler = fill_disk(cramped)
    done = session.follow(run)[-1]
    assert (done["status"], "space" in done["error"]) == ("failed", True)
    assert_problem(session.post("/train"), 507)
    assert (session.get("/model").content, session.get().json()["example_count"]) == (
        model,
        len(MESSAGES),
    )
    assert doomed.request("DELETE").status_code == 204
    filler.unlink()
    assert session.tuned(**QUICK) != model


def test_a_database_of_the_first_schema_is_brought_up_to_date(tmp_path):
    (home := tmp_path / "home").mkdir()
    schema = Path(keytune_service.store.__file__).with_name("migrations") / "0001_initial.sql"
    with closing(sqlite3.connect(home / "keytune.sqlite3")) as db:
        db.executescript(f"""{schema.read_text()} PRAGMA user_version = 1;
            INSERT INTO sessions (id, token_sha256, created, model)
            VALUES ('old', '{sha256(b"its-token").hexdigest()}', '2026-01-01T00:00:00+00:00', 'starter');
            INSERT INTO examples (session, arrived, text, typed, committed, taps, importance)
            VALUES ('old', 1, 'see you', NULL, NULL, NULL, NULL),
                ('old', 2, 'so', 'i', 'I', '[[0.7, 0.1]]', 0);
        """)
    with serving(home) as server:
        session = Session(server, "old", "its-token")
        assert session.follow(session.train(**QUICK))[-1]["report"]["examples"] == 2
        session.request("DELETE", "/examples")
        assert session.get().json()["bytes_used"] == session.get("/versions").json()[0]["bytes"]
        assert {file.stat().st_mode & 0o077 for file in home.rglob("*")} == {0}

"""FUTO Keyboard's settings backup, in one request."""

import hashlib
from contextlib import suppress
from pathlib import Path

import pytest

from dictionaries import COPIED, FUTO_WORDS, datastore, futo_backup
from factory import MESSAGES
from live_server import ENDLESS, QUICK, assert_problem, eventually, files_of, on_disk

SETTINGS = datastore(suggestionBlacklist=["ducking", "Ducking", "oh my", "Zara"])


def send(session, **models):
    return session.post("/backup", content=futo_backup(models=models, settings=SETTINGS)).json()


def test_it_supplies_the_model_the_dictionary_and_the_blacklist(server, models):
    session, model = server.session(), models("plain").read_bytes()
    session.request("PUT", "/words", json={"teach": ["Zara"], "block": ["ugh"]})
    receipt = send(session, mine=model)
    assert (receipt["model"]["file_name"], receipt["dictionary"]["added"], receipt["blocked"]) == (
        "mine.gguf",
        2,
        1,
    )
    assert [note.split()[0] for note in receipt["notes"]] == ["“oh", "“Zara”"]
    words = {"teach": ["Zara"], "block": ["ugh", "ducking"], "dictionary": FUTO_WORDS}
    assert (session.get("/words").json(), session.get("/model").content) == (words, model)
    assert not on_disk(server, COPIED)

    session.request("PUT", "/words", json={})
    session.add(MESSAGES[:20])
    tuned = session.tuned(**QUICK)
    before = files_of(server)
    assert send(session, mine=model)["model"]["id"] == receipt["model"]["id"]
    assert "is version 1, which keytune has already" in send(session, mine=tuned)["notes"][0]
    assert (session.get().json()["current_version"], files_of(server)) == (1, before)


@pytest.mark.parametrize(("held", "cause"), [({}, "has no model"), ({"mine": b"<html>" * 9}, "GGUF")])
def test_without_a_usable_model_it_gives_the_rest(server, held, cause):
    session = server.session()
    before = session.get().json()["model"], files_of(server)
    receipt = send(session, **held)
    assert (receipt["model"], receipt["blocked"], cause in receipt["notes"][0]) == (None, 2, True)
    assert (session.get().json()["model"], files_of(server)) == before


def test_during_a_run_its_model_is_not_stored(server, models):
    session = server.session(MESSAGES[:20])
    run = session.train(**ENDLESS)
    receipt = send(session, mine=models("plain").read_bytes())
    session.run(run, "cancel")
    assert (receipt["model"], "A run is in progress" in receipt["notes"][0]) == (None, True)
    assert not [model for model in server.owner.get("/v1/models").json() if model["session"] == session.id]


def test_its_model_waits_for_an_upload_or_the_two_could_pass_the_quota(server, models):
    session, model, receipts = server.session(), models("plain").read_bytes(), []
    before = files_of(server)

    def body():
        yield model[:100]
        eventually(lambda: files_of(server) != before)
        receipts.append(send(session, mine=model))
        yield model[100:]

    uploaded = session.post("/v1/models", content=body()).json()
    (receipt,) = receipts
    assert (receipt["model"], receipt["blocked"]) == (None, 2)
    assert "uploading another model" in receipt["notes"][0]
    assert send(session, mine=model)["model"] == uploaded
    assert uploaded["sha256"] == hashlib.sha256(model).hexdigest()


def test_a_bad_one_changes_nothing(server):
    session = server.session()
    assert_problem(session.post("/backup", content=futo_backup(settings=SETTINGS[:-2])), 422, "damaged")
    assert_problem(session.post("/backup", content=b"hello"), 422, "Export configuration")
    assert session.get("/words").json()["dictionary"] == []
    assert server.session().post(f"/v1/sessions/{session.id}/backup").status_code == 404


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="finds a file without a name in /proc")
def test_a_large_one_waits_on_the_disk_unreadable_and_is_then_gone(server):
    content, seen = futo_backup(20 << 20), []

    def spooled():
        found = []
        for link in Path(f"/proc/{server.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                target = str(link.readlink())
                found += [link] if target.startswith(str(server.home)) and "(deleted)" in target else []
        return found

    def body():
        yield content[:-100]
        eventually(lambda: any(link.stat().st_size > 16 << 20 for link in spooled()))
        seen.append(spooled()[0].read_bytes())
        yield content[-100:]

    assert server.session().post("/backup", content=body()).json()["dictionary"]["added"] == 2
    assert (COPIED.encode() in content, COPIED.encode() in seen[0], spooled()) == (True, False, [])

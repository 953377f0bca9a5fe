"""However text is deleted, no later version is built on it, and nothing else is lost with it."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

import keytune
from browser import button, session_of
from exported import timed_chat
from factory import MESSAGES, made_up
from jobs import NO_HEAD, TINY
from keytune_service.client import Client
from live_server import ENDLESS, QUICK, Session, eventually, files_of, on_disk
from references import Stored

OLD = made_up(150, seed=0)
PRIVATE = [f"my therapist is Wexcombury, day {day}" for day in range(6)]
JUDGED = TINY | NO_HEAD | {"steps": 24}
HOPELESS = JUDGED | {"lr": 1e-9, "steps": 2}


@pytest.fixture
def small(server, models):
    """Makes a session on a model that trains in a moment."""
    model = server.owner.post("/v1/models", content=models("plain").read_bytes()).json()["id"]
    return lambda examples=(): server.session(examples, model=model)


def imported(session, content):
    return session.post(
        "/imports", content=content if isinstance(content, str) else "\n".join(content)
    ).json()


def undo(session, receipt):
    return session.request("DELETE", f"/imports/{receipt['id']}").json()


def stored(session):
    """From the first to arrive."""
    return session.get("/examples?limit=200").json()["examples"][::-1]


def remove(session, text):
    number = next(example["number"] for example in stored(session) if example["text"] == text)
    session.request("DELETE", f"/examples/{number}").raise_for_status()


def holding(session):
    return [version["version"] for version in session.get("/versions").json() if version["holds_deleted"]]


def report_of(session, **settings):
    return session.follow(session.train(**settings))[-1]["report"]


def expire(session):
    with closing(sqlite3.connect(session.server.home / "keytune.sqlite3")) as db, db:
        query = "UPDATE examples SET arrived = arrived - 1e6 WHERE session = ? AND text LIKE '%Wexcombury%'"
        db.execute(query, (session.id,))
    session.request("PATCH", json={"keep_days": 1})
    eventually(lambda: session.get().json()["example_count"] == len(OLD))


WAYS = {
    "undo": lambda session: undo(session, session.get("/imports").json()[0]),
    "remove": lambda session: [remove(session, text) for text in PRIVATE],
    "by time": lambda session: session.request("DELETE", "/examples", params={"to": "2026-02-01T00:00"}),
    "expiry": expire,
}


@pytest.mark.parametrize("way", WAYS)
def test_after_a_deletion_the_next_run_starts_from_the_base_and_has_only_to_beat_it(small, tmp_path, way):
    session = small(OLD)
    imported(session, timed_chat(PRIVATE))
    session.tuned(**JUDGED)
    WAYS[way](session)
    assert (holding(session), session.get().json()["holds_deleted"]) == ([1], True)
    report = report_of(session, **JUDGED)
    assert (report["accepted"], report["against"], holding(session)) == (True, "base", [1])
    (tmp_path / "again.gguf").write_bytes(session.get("/model").content)
    (tmp_path / "fresh.gguf").write_bytes(small(OLD).tuned(**JUDGED))
    assert Stored(tmp_path / "again.gguf").data == Stored(tmp_path / "fresh.gguf").data


@pytest.mark.slow
def test_the_starter_stops_suggesting_a_name_that_was_taken_back(server):
    def offered():
        answer = session.post("/predict", json={"context": "my therapist is", "typed": "Wex"}).json()
        return [each["word"] for each in answer["suggestions"]]

    session = server.session()
    receipt = imported(session, PRIVATE)
    session.add(MESSAGES[:144])
    session.tuned()
    assert "Wexcombury" in offered()
    undo(session, receipt)
    session.tuned()
    assert "Wexcombury" not in offered()


@pytest.mark.parametrize("left", [OLD, []], ids=["no better", "nothing left"])
def test_if_it_cannot_beat_the_base_then_the_base_is_served(small, models, left):
    session = small(left)
    receipt = imported(session, PRIVATE)
    session.tuned(**QUICK)
    undo(session, receipt)
    assert not report_of(session, **HOPELESS)["accepted"]
    assert (session.get("/model").content, holding(session)) == (models("plain").read_bytes(), [1])


def test_text_that_no_version_has_read_goes_without_a_cost(small):
    session = small(OLD)
    model = session.tuned(**QUICK)
    undo(session, imported(session, PRIVATE))
    assert "0 of the 100" in report_of(session)["reason"]
    assert (holding(session), session.get("/model").content) == ([], model)


def test_a_version_knows_its_text_when_that_comes_back(small):
    session = small()
    receipt = imported(session, OLD)
    session.tuned(**QUICK)
    undo(session, receipt)
    imported(session, OLD[:-1])
    assert holding(session) == [1]
    session.add([OLD[-1], "something new"])
    assert (holding(session), session.get().json()["new_examples"]) == ([], 1)
    assert "1 of the 100" in report_of(session)["reason"]
    remove(session, OLD[0])
    assert holding(session) == [1]


def test_purging_deletes_just_the_versions_that_hold_deleted_text(server, small):
    session = small(OLD[:20])
    session.tuned(**QUICK)
    first = files_of(server)
    receipt = imported(session, PRIVATE)
    for _ in range(2):
        session.tuned(**QUICK)
    undo(session, receipt)
    with Client(server.url, session.token) as client:
        assert client.purge(session.id).model_dump() == {"versions": [2, 3], "current_version": 0}
        assert [version.version for version in client.versions(session.id)] == [1]
    assert files_of(server) <= first
    with closing(sqlite3.connect(server.home / "keytune.sqlite3")) as db:
        query = "SELECT count(*) FROM lost JOIN runs ON id = run WHERE session = ?"
        assert db.execute(query, (session.id,)).fetchone() == (0,)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_pending_run_starts_again_without_what_is_deleted(server, small, is_paused):
    session = small(OLD[:20])
    receipt = imported(session, PRIVATE)
    seen = session.follow(run := session.train(**ENDLESS), "step")[-1]["seq"]
    checkpoint = server.home / "gguf" / f"{run}.checkpoint.gguf"
    if is_paused:
        assert (session.run(run, "pause")["status"], checkpoint.exists()) == ("paused", True)
    undo(session, receipt)
    if is_paused:
        assert not checkpoint.exists()
        session.run(run, "resume")
    phase = None
    while phase not in ("preparing", "resuming"):
        event = session.follow(run, "status", after=seen)[-1]
        phase, seen = event["phase"], event["seq"]
    session.run(run, "cancel")
    assert phase == "preparing"


@pytest.mark.parametrize("body", [{}, {"spare": False}, {"spare": True}], ids=str)
def test_forgetting_spares_every_version_that_cannot_know_the_phrase(small, body):
    def forget(phrase, **params):
        return session.post("/forget", json={"phrase": phrase} | body, params=params).json()

    session = small(OLD[:20])
    session.tuned(**QUICK)
    session.add(PRIVATE)
    model = session.tuned(**QUICK)
    assert forget("Wexcomburry") == {"deleted": 0, "total": 26, "versions_deleted": 0, "run": None}
    assert session.get("/model").content == model
    assert forget("Wexcombury", dry_run=True)["versions_deleted"] == 1
    session.post("/rollback", json={"version": 1})
    assert forget("Wexcombury") == {"deleted": 6, "total": 20, "versions_deleted": 1, "run": None}
    assert [(each["version"], each["current"]) for each in session.get("/versions").json()] == [(1, True)]


@pytest.mark.parametrize("start", ["2026-01-02 22:50", "2026-01-03 04:20"], ids=["same zone", "another"])
def test_taking_back_an_import_leaves_what_a_later_one_holds(server, start):
    session = server.session()
    first = imported(session, timed_chat(OLD[:10]))
    second = imported(session, timed_chat(OLD[:14], start).split("\n", 2)[2])
    third = imported(session, timed_chat(OLD[:15], start).split("\n", 8)[8])
    assert [(each["examples"], each["shared"]) for each in session.get("/imports").json()] == [
        (1, 0),
        (4, 4),
        (10, 8),
    ]
    assert undo(session, first) == {"deleted": 2, "total": 13}
    assert undo(session, second) == {"deleted": 6, "total": 7}
    assert [example["text"] for example in stored(session)] == OLD[8:15]
    assert (undo(session, third), session.get("/imports").json()) == ({"deleted": 7, "total": 0}, [])


@pytest.mark.parametrize("start", ["2026-01-02 22:50", "2026-01-03 04:20"], ids=["same zone", "another"])
def test_a_removed_message_stays_out_of_the_next_export(server, start):
    private = f"my flumphberry is at {start[-5:]} on the dot"
    session, said = server.session(), [OLD[0], "ok", private, OLD[1], "fine"]
    imported(session, timed_chat(said))
    remove(session, private)
    remove(session, "ok")
    receipt = imported(session, timed_chat([*said, "ok"], start))
    assert [each["index"] for each in receipt["skipped"] if "removed" in each["reason"]] == [1, 2]
    assert imported(session, [private])["added"] == 0
    assert [example["text"] for example in stored(session)] == [OLD[0], OLD[1], "fine", "ok"]
    assert not on_disk(server, private)
    assert session.post("/allow", json={"phrase": private}).json()["was_forgotten"]
    assert imported(session, timed_chat(said))["added"] == 1


def test_a_resent_queue_brings_nothing_back_but_the_owner_can_type_it_again(server):
    queue = [{"id": str(n), "text": text, "time": 1e9 + n} for n, text in enumerate(OLD[:4])]
    session = server.session(queue)
    remove(session, OLD[0])
    session.request("DELETE", "/examples", params={"from": 1e9 + 3})
    assert (session.add(queue)["added"], session.add([OLD[0]])["added"]) == (0, 1)


def test_the_page_names_the_versions_that_hold_deleted_text_and_deletes_them(page, server):
    session = session_of(page, server)
    session.add(OLD[:20])
    session.tuned(**QUICK)
    imported(session, PRIVATE)
    session.tuned(**QUICK)
    expect(button(page, "Train again")).to_be_disabled()
    button(page, "Undo Pasted text").click()
    button(page, "Take it back").click()
    notice = page.locator("#messages-deleted")
    expect(notice).to_contain_text("Version 2 still holds text that is now deleted.")
    expect(button(page, "Train again")).to_be_enabled()
    notice.get_by_role("button", name="Delete version 2").click()
    button(page, "Delete").click()
    expect(notice).to_be_empty()
    assert [version["version"] for version in session.get("/versions").json()] == [1]
    assert session.get("/model").content == keytune.FIRST_STARTER.read_bytes()


def test_delete_everything_leaves_nothing_that_was_typed_on_the_page(page, server):
    session = session_of(page, server)
    session.add(OLD[:20])
    session.tuned(**QUICK)
    page.get_by_text("Search your stored messages").click()
    boxes = page.locator("#steps").locator("textarea, input:not([type=radio], [type=checkbox], [type=file])")
    expect(page.locator("#try")).to_be_visible()
    page.fill("#forget-phrase", "Wexcombury")
    button(page, "Forget").click()
    button(page, "Keep it").click()
    for box in boxes.filter(visible=True).all():
        box.fill("Wexcombury")
    button(page, "Delete everything").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete everything").click()
    expect(page.locator("#undo-status")).to_contain_text("Everything is deleted.")
    assert {box.input_value() for box in boxes.all()} == {""}
    assert "Wexcombury" not in page.content()


def test_browsers_stay_signed_in_until_the_session_is_revoked(server):
    def sign_in():
        code = server.owner.post("/v1/invitations", json={"page": True}).json()["code"]
        answer = server.owner.post("/v1/pair", json={"code": code}).json()
        return Session(server, answer["id"], answer["token"])

    desktop, phone = sign_in(), sign_in()
    phone.post("/clear")
    assert (desktop.id, desktop.get().status_code, phone.get().status_code) == (phone.id, 200, 200)
    server.owner.post(f"/v1/sessions/{desktop.id}/revoke")
    assert (desktop.get().status_code, phone.get().status_code) == (401, 401)
    assert (sign_in().get().json()["revoked"], phone.get().status_code) == (False, 401)

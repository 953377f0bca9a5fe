"""However text is deleted, no later version is built on it, and nothing else is lost with it."""

import sqlite3
from contextlib import closing

import pytest

import live_server
from exported import timed_chat, zipped
from factory import brief
from jobs import NO_HEAD, TINY
from keytune_service.client import Client
from live_server import Session, download, eventually, files_of, on_disk
from references import Stored

OLD = brief(150)
PRIVATE = [f"my therapist is Wexcombury, day {day}" for day in range(6)]
ONE_THREAD = {"threads": 1}  # on a busy machine, several would mostly wait for each other
QUICK = live_server.QUICK | ONE_THREAD
ENDLESS = live_server.ENDLESS | ONE_THREAD
JUDGED = TINY | NO_HEAD | ONE_THREAD | {"steps": 24}
HOPELESS = JUDGED | {"lr": 1e-9, "steps": 2}


def imported(session, content, name=""):
    return session.post(
        "/imports", params={"name": name}, content=content if isinstance(content, str) else "\n".join(content)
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


def put_words(session, **words):
    session.request("PUT", "/words", json=words).raise_for_status()


def forget(session, phrase, **body):
    """Without the rebuild. The dry run must have said the same."""
    look, done = (
        session.post("/forget", json={"phrase": phrase} | body, params={"dry_run": is_dry}).json()
        for is_dry in (True, False)
    )
    if done["run"]:
        session.run(done["run"]["id"], "cancel")
    said, outcome = ((each["versions_deleted"], each.get("versions_may_know", [])) for each in (look, done))
    assert said == outcome
    return outcome


def listed(session):
    return [(each["name"], each["examples"], each["repeated"]) for each in session.get("/imports").json()]


def expire(session):
    with closing(sqlite3.connect(session.server.home / "keytune.sqlite3")) as db, db:
        query = "UPDATE examples SET arrived = arrived - 1e6 WHERE session = ? AND text LIKE '%Wexcombury%'"
        db.execute(query, (session.id,))
    session.request("PATCH", json={"keep_days": 1})
    eventually(lambda: not session.get("/examples?q=Wexcombury").json()["examples"])


WAYS = {
    "undo": lambda session: undo(session, session.get("/imports").json()[0]),
    "remove": lambda session: [remove(session, text) for text in PRIVATE],
    "by time": lambda session: session.request("DELETE", "/examples", params={"to": "2026-02-01T00:00"}),
    "expiry": expire,
}


@pytest.mark.parametrize("way", WAYS)
def test_after_any_deletion_the_version_is_marked_and_a_typo_still_spares_it(small, way):
    session = small(OLD[:20])
    imported(session, timed_chat(PRIVATE))
    model = session.tuned(**QUICK)
    WAYS[way](session)
    assert (holding(session), session.get().json()["holds_deleted"]) == ([1], True)
    assert (forget(session, "zzzqqq"), session.get("/model").content) == ((0, [1]), model)
    assert report_of(session, **QUICK)["against"] == "base"
    assert (forget(session, "Wexcombury", purge=True), holding(session)) == ((1, []), [])
    assert session.get().json()["current_version"] == 2


@pytest.fixture(scope="module")
def never_told(shared_server, models, tmp_path_factory):
    """The weights of a session that never had the private text."""
    model = shared_server.owner.post("/v1/models", content=models("plain").read_bytes()).json()["id"]
    session = shared_server.session(OLD, model=model)
    session.tuned(**JUDGED)
    return Stored(download(session, "/model", tmp_path_factory.mktemp("never-told"))).data


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_after_a_deletion_the_next_run_starts_from_the_base_and_has_only_to_beat_it(
    small, never_told, tmp_path, way
):
    session = small(OLD)
    imported(session, timed_chat(PRIVATE))
    session.tuned(**JUDGED, gate=False)
    WAYS[way](session)
    assert (holding(session), session.get().json()["holds_deleted"]) == ([1], True)
    report = report_of(session, **JUDGED)
    assert (report["accepted"], report["against"], holding(session)) == (True, "base", [1])
    assert Stored(download(session, "/model", tmp_path)).data == never_told


@pytest.mark.slow
def test_the_starter_stops_completing_a_word_that_was_taken_off_the_list(server):
    def offered():
        answer = session.post("/predict", json={"context": "see you in", "typed": "Wex"}).json()
        return [each["word"] for each in answer["suggestions"]]

    session = server.session()
    put_words(session, teach=["Wexcombury"])
    session.tuned(**ONE_THREAD)
    assert "Wexcombury" in offered()
    put_words(session)
    assert (report_of(session)["against"], session.get().json()["current_version"]) == ("base", 0)
    assert ("Wexcombury" in offered(), session.post("/purge").json()["versions"]) == (False, [1])


@pytest.mark.parametrize(
    "left", [pytest.param(OLD, marks=pytest.mark.slow), []], ids=["no better", "nothing left"]
)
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


@pytest.mark.parametrize("is_word", [False, True], ids=["examples", "a word"])
@pytest.mark.parametrize("is_paused", [False, True])
def test_a_pending_run_starts_again_without_what_is_deleted(server, small, is_paused, is_word):
    session = small(OLD[:20])
    put_words(session, teach=["Snorkelwood"])
    receipt = imported(session, PRIVATE)
    seen = session.follow(run := session.train(**ENDLESS), "step")[-1]["seq"]
    checkpoint = server.home / "gguf" / f"{run}.checkpoint.gguf"
    if is_paused:
        assert (session.run(run, "pause")["status"], checkpoint.exists()) == ("paused", True)
    if is_word:
        put_words(session)
    else:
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


def test_a_phrase_that_is_known_to_be_no_typo_takes_the_versions_in_doubt(small):
    for phrase, staying in ((PRIVATE[0], []), ("Wexcombury", ["ask Wexcombury"])):
        session = small([*OLD[:20], PRIVATE[0]])
        session.tuned(**QUICK)
        remove(session, PRIVATE[0])
        session.add(staying)
        assert forget(session, phrase) == (1, [])


def test_forgetting_finds_a_version_whose_text_was_stored_anew(small):
    session = small(OLD[:20])
    receipt = imported(session, PRIVATE)
    session.tuned(**QUICK)
    undo(session, receipt)
    imported(session, PRIVATE)
    assert (holding(session), forget(session, "Wexcombury")) == ([], (1, []))


def test_words_that_no_version_has_learned_go_without_a_cost(small):
    session = small(OLD[:20])
    put_words(session, dictionary=["Zyzzyva"], block=["wombatine"])
    session.tuned(**QUICK)
    put_words(session, teach=["Fooo", "Barr"])
    put_words(session, teach=["Barr"])
    assert holding(session) == []
    assert [forget(session, phrase) for phrase in ("zzzqqq", "Fooo", "Barr")] == [(0, [])] * 3


def test_a_word_off_the_lists_is_deleted_text(server, small):
    session = small(OLD[:20])
    session.tuned(**QUICK)
    put_words(session, teach=["Plimberwick"])
    session.tuned(**QUICK)
    put_words(session, block=["plimberwick"])
    session.tuned(**QUICK)
    assert holding(session) == []
    put_words(session)
    assert (holding(session), on_disk(server, "plimberwick")) == ([2, 3], False)
    put_words(session, teach=["plimberwick"])
    assert holding(session) == []
    put_words(session)
    assert (report_of(session, **QUICK)["against"], holding(session)) == ("base", [2, 3])
    assert session.post("/purge").json() == {"versions": [2, 3], "current_version": 4}


@pytest.mark.parametrize("still_listed", [[], ["Wexcombury"]], ids=["taken off", "listed"])
def test_forgetting_a_taught_word_deletes_just_the_versions_that_had_it(small, still_listed):
    session = small(OLD[:20])
    session.tuned(**QUICK)
    put_words(session, teach=["Wexcombury"])
    session.tuned(**QUICK)
    put_words(session, teach=still_listed)
    assert (forget(session, "zzzqqq")[0], forget(session, "WEXCOMBURY")) == (0, (1, []))
    assert [version["version"] for version in session.get("/versions").json()] == [1]


def test_an_import_that_adds_nothing_still_keeps_its_messages(server):
    session = server.session()
    everything = imported(session, OLD[:100], "all.txt")
    wanted = imported(session, OLD[:50], "wanted.txt")
    for lines, name in ((OLD[:100], "all.txt"), (OLD[:50], "wanted.txt")):
        assert imported(session, lines, name)["id"] is None
    assert (wanted["added"], listed(session)) == (0, [("wanted.txt", 0, 50), ("all.txt", 100, 0)])
    assert undo(session, imported(session, OLD[:3], "all.txt")) == {"deleted": 0, "total": 100}
    assert undo(session, everything) == {"deleted": 50, "total": 50}
    assert (listed(session), imported(session, OLD[:50], "wanted.txt")["id"]) == (
        [("wanted.txt", 50, 0)],
        None,
    )
    assert (undo(session, wanted), listed(session)) == ({"deleted": 50, "total": 0}, [])


def test_a_chat_outlasts_a_zip_that_held_nothing_else(server):
    session, chat = server.session(), timed_chat(OLD[:5])
    packed = session.post("/imports?name=chats.zip", content=zipped({"chat.txt": chat})).json()
    imported(session, chat, "chat.txt")
    assert (undo(session, packed), listed(session)) == ({"deleted": 0, "total": 5}, [("chat.txt", 5, 0)])


def test_an_import_is_listed_until_the_last_message_that_it_holds_goes(server):
    session = server.session()
    imported(session, OLD[:3], "first.txt")
    imported(session, OLD[2:4], "Quorndonia.txt")
    remove(session, OLD[3])
    assert listed(session) == [("Quorndonia.txt", 0, 1), ("first.txt", 3, 0)]
    remove(session, OLD[2])
    assert (listed(session), on_disk(server, "quorndonia")) == ([("first.txt", 2, 0)], False)


@pytest.mark.parametrize(
    ("first", "then"), [(timed_chat, list), (list, timed_chat)], ids=["timed", "untimed"]
)
def test_without_times_a_removed_short_message_stays_out_and_its_like_come_in(server, first, then):
    session = server.session()
    imported(session, first(["fine", "it is Wex", "ok"]))
    remove(session, "it is Wex")
    remove(session, "ok")
    for _ in range(2):
        receipt = imported(session, then(["it is Wex", "ok", "sure", "ok"]))
        assert [each["index"] for each in receipt["skipped"] if "removed" in each["reason"]] == [0, 1]
    assert [example["text"] for example in stored(session)] == ["fine", "sure", "ok"]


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
    first, second = "heading to the shed, back in a bit", "put the kettle on when you are home"
    session, said = server.session(), [first, "ok", private, second, "fine"]
    imported(session, timed_chat(said))
    remove(session, private)
    remove(session, "ok")
    receipt = imported(session, timed_chat([*said, "ok"], start))
    assert [each["index"] for each in receipt["skipped"] if "removed" in each["reason"]] == [1, 2]
    assert imported(session, [private])["added"] == 0
    assert [example["text"] for example in stored(session)] == [first, second, "fine", "ok"]
    assert not on_disk(server, private)
    assert session.post("/allow", json={"phrase": private}).json()["was_forgotten"]
    assert imported(session, timed_chat(said))["added"] == 1


def test_a_resent_queue_brings_nothing_back_but_the_owner_can_type_it_again(server):
    queue = [{"id": str(n), "text": text, "time": 1e9 + n} for n, text in enumerate(OLD[:4])]
    session = server.session(queue)
    remove(session, OLD[0])
    session.request("DELETE", "/examples", params={"from": 1e9 + 3})
    assert (session.add(queue)["added"], session.add([OLD[0]])["added"]) == (0, 1)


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

"""Imports that overlap, taking one back, and looking through what is stored, over real sockets."""

import pytest

from exported import chat, sms_backup, timed_chat, zipped
from keytune.sources import MAX_FILE_BYTES
from live_server import assert_problem, on_disk
from paths import CASES

SAID = ["ok", "shall we get soup later on", "ok", "fine", "see you", "ok"]


def imported(session, content, **params):
    return session.post("/imports", content=content, params=params).json()


def stored(session, **params):
    return [example["text"] for example in session.get("/examples", params=params).json()["examples"]]


@pytest.mark.parametrize("start", ["2026-01-02 17:50", "2026-01-03 04:20", "2026-01-03 11:35"])
def test_the_same_chat_from_another_time_zone_adds_only_what_is_new(server, start):
    session = server.session()
    imported(session, timed_chat(SAID))
    assert imported(session, timed_chat([*SAID, "ok", "bye"], start))["added"] == 2


def test_a_longer_export_that_turns_day_and_month_round_adds_only_what_is_new(server):
    session = server.session()
    short = timed_chat(SAID, style="%m/%d/%y, %H:%M")
    imported(session, short)
    assert session.get("/examples").json()["examples"][0]["time"].startswith("2026-02-01")
    assert imported(session, f"{short}\n01/20/26, 10:00 - Ada: ok")["added"] == 1


def test_the_short_words_of_another_chat_or_day_are_kept(server):
    session = server.session()
    imported(session, timed_chat(SAID))
    assert (
        imported(session, timed_chat(["ok", "hello", "bye", "fine"], "2026-01-02 20:50", apart=11))["added"]
        == 4
    )
    assert imported(session, timed_chat(SAID, start="2026-01-03 22:50"))["added"] == len(SAID)


def test_a_zip_takes_several_senders_and_its_overlapping_files_count_once(server):
    session = server.session()
    files = {
        "a.txt": chat("Ada: one", "Bo: his"),
        "a again.txt": chat("Ada: one"),
        "b.txt": chat("A. L.: two"),
    }
    receipt = imported(session, zipped(files), sender=["Ada", "A. L."], name="chats.zip")
    assert ([file["used"] for file in receipt["files"]], stored(session)) == ([1, 0, 1], ["two", "one"])


def test_a_word_said_again_in_a_longer_copy_is_stored_again(server):
    session = server.session()
    files = {"a.txt": timed_chat(["ok"], apart=0), "b.txt": timed_chat(["ok", "ok"], apart=0)}
    assert [imported(session, zipped(files))["added"] for _ in range(2)] == [2, 0]


def test_a_dry_run_says_in_which_file_a_name_is_unclear(server):
    session, data = server.session(), (CASES / "two-sams.zip").read_bytes()
    names = ["Sam", "Samantha"]
    assert_problem(session.post("/imports", content=data, params={"sender": names}), 422, "not clear who")
    offer = imported(session, data, sender=names, dry_run=True)
    assert (offer["format"], [file["chosen"] for file in offer["files"]]) == (None, [[], ["Sam"]])
    assert imported(session, data, sender=[*names, f"Samantha in {offer['files'][0]['name']}"])["added"] == 3


def test_an_import_is_listed_and_taken_back_without_a_trace(server):
    session, other = server.session(["posted"]), server.session()
    first = imported(session, chat("Ada: flumphberry", "Ada: jam"), name="Chat with Quorndon.txt")["id"]
    second = imported(session, '"one"\n"two, three"', name="mine.csv")["id"]
    assert imported(session, '"one"\n"two, three"', name="mine.csv")["id"] is None
    listed = [
        [item[key] for key in ("id", "name", "senders", "examples")]
        for item in session.get("/imports").json()
    ]
    assert listed == [[second, "mine.csv", [], 2], [first, "Chat with Quorndon.txt", ["Ada"], 2]]

    assert_problem(other.request("DELETE", f"/imports/{first}"), 404)
    assert session.request("DELETE", f"/imports/{first}").json() == {"deleted": 2, "total": 3}
    assert (on_disk(server, "flumphberry"), on_disk(server, "quorndon")) == (False, False)
    assert stored(session) == ["two, three", "one", "posted"]
    assert imported(session, chat("Ada: flumphberry"))["id"] not in (first, second)
    assert_problem(session.request("DELETE", f"/imports/{first}"), 404)
    session.post("/clear")
    assert (session.get("/imports").json(), on_disk(server, "mine.csv")) == ([], False)


def test_a_forgotten_phrase_leaves_the_names_of_files_too(server):
    session = server.session()
    imported(session, "one", name="Chat with Zorblax.txt")
    session.post("/forget", json={"phrase": "zorblax"})
    imported(session, chat("Zorblax: two"), name="zorblax_2.txt")
    assert [(item["name"], item["senders"]) for item in session.get("/imports").json()] == [("", [])] * 2
    assert not on_disk(server, "zorblax")


def test_stored_examples_are_searched_paged_and_removed(server):
    correction = {"context": "in der", "typed": "strase", "committed": "Straße"}
    session = server.session(
        ["STRASSE 100%", "grixmald", correction, {"text": "x", "time": "0001-01-01T00:00+05:00"}]
    )
    other = server.session(["strasse"])
    assert (stored(session, q="straße"), stored(session, q="%")) == (
        ["in der Straße", "STRASSE 100%"],
        ["STRASSE 100%"],
    )
    first = session.get("/examples?limit=2").json()
    last = session.get("/examples", params={"limit": 2, "before": first["next"]}).json()
    assert ([example["text"] for example in last["examples"]], last["next"]) == (
        ["grixmald", "STRASSE 100%"],
        None,
    )

    path = f"/examples/{last['examples'][0]['number']}"
    assert_problem(other.request("DELETE", path), 404)
    assert session.request("DELETE", path).json() == {"deleted": 1, "total": 3}
    assert not on_disk(server, "grixmald")


@pytest.mark.slow
def test_a_backups_pictures_do_not_count_toward_the_limit(server):
    session = server.session()
    assert imported(session, sms_backup(2 * MAX_FILE_BYTES), name="sms-20260102.XML")["added"] == 2
    assert_problem(session.post("/imports?name=a.xml", content=iter([b" " * 2**20] * 65)), 413, "64 MiB")

"""How text gets into the service and out of it again, over real sockets."""

import json
import random
import time

import pytest

import keytune
from factory import MESSAGES
from keytune import Correction, Example
from keytune_service.environment import Limits
from keytune_service.home import Home
from keytune_service.store.store import open_store
from live_server import ENDLESS, QUICK, Session, assert_problem, files_of, on_disk, read_until, serving

CORRECTION = {"context": "see you at", "typed": "teh", "committed": "the"}
SECRETS = {
    "password": "my password is Xk9#mQ2vLp",
    "card": "use 4111 1111 1111 1111",
    "email": "ada@example.org",
}
CHAT = [
    "31/01/2026, 18:04 - Ada: ok",
    "31/01/2026, 18:04 - Ada: ok",
    "31/01/2026, 18:05 - Bo: shall we climb at Quillfeather",
    "31/01/2026, 18:06 - Ada: meet me by the snorkelwood",
    "31/01/2026, 18:07 - Ada: write to ada@example.org",
]


def skipped(receipt):
    return {item["index"]: item["reason"] for item in receipt["skipped"]}


def test_one_bad_example_never_fails_a_batch_and_resending_is_safe(server):
    session = server.session()
    good = [
        "plain",
        {"id": "a", "text": "x'); DROP TABLE examples; --", "time": 1_800_000_000, "locale": "en"},
    ]
    good.append({"id": 7, "text": "nul \0 inside", "time": "2026-01-31T18:04:05"})
    bad = [
        " ",
        None,
        5,
        ["list"],
        {"text": "secret", "time": "soon"},
        "half \ud83d",
        {"id": "a", "text": "again"},
    ]
    request = {
        "content": json.dumps({"examples": good + bad}),
        "headers": {"Content-Type": "application/json"},
    }
    first, second = (session.post("/examples", **request).json() for _ in range(2))
    assert (first["added"], first["total"], [item["index"] for item in first["skipped"]]) == (
        3,
        3,
        [*range(3, 10)],
    )
    assert (second["added"], second["total"]) == (1, 4)
    assert first["skipped"][4]["reason"].startswith("time: ")
    assert "secret" not in json.dumps(first)


def test_a_bad_correction_is_skipped_with_its_cause_and_the_rest_are_trained_on(server):
    faults = [
        ("committed", {"committed": " "}),
        ("typed", {"typed": "x" * 65}),
        ("context", {"context": None}),
        ("importance", {"importance": 4}),
        ("taps", {"taps": [[0.5, 0.5]] * 2}),
        ("taps", {"taps": [[0.5, 1.5]] * 3}),
        ("taps", {"taps": [[0.5]] * 3}),
    ]
    good = [{"typed": ""}, {"taps": []}, {"typed": "it's", "taps": [[0, 1]] * 4}]
    session = server.session()
    receipt = session.add([CORRECTION | item for item in [*(item for _, item in faults), *good]])
    assert receipt["added"] == len(good)
    for (cause, _), reason in zip(faults, skipped(receipt).values(), strict=True):
        assert cause in reason
    assert session.follow(session.train(**QUICK))[-1]["report"]["examples"] == len(good)


@pytest.mark.slow
def test_examples_come_back_from_the_store_as_they_were_posted(tmp_path):
    details = {"taps": [[0, 1], [0.25, 0.5], [1, 0]], "importance": 1, "locale": "en", "time": 1e9}
    with serving(tmp_path / "home") as server:
        session = server.session(
            [{"text": "hi", "time": "1970-01-01T01:00"}, CORRECTION, CORRECTION | details]
        )
    with open_store(Home(server.home), Limits()) as store:
        assert [example for _, example in store.examples.up_to(session.id, 3)] == [
            Example("hi", time=3600),
            Correction("see you at", "teh", "the"),
            Correction("see you at", "teh", "the", ((0, 1), (0.25, 0.5), (1, 0)), 1, "en", 1e9),
        ]


def test_secrets_are_counted_and_never_stored_unless_asked_for(server, small):
    session = small()
    typed = {"context": "my password is", "typed": "Xk9#mQ2vLp", "committed": "Xk9#mQ2vLp"}
    receipt = session.add([*SECRETS.values(), typed, "nothing to hide"])
    assert (receipt["added"], receipt["private"]) == (1, {"password": 2, "card": 1, "email": 1})
    assert list(skipped(receipt).values()) == [f"private: {kind}" for kind in [*SECRETS, "password"]]
    assert not any(on_disk(server, secret) for secret in [*SECRETS.values(), "Xk9#mQ2vLp"])
    assert session.add([SECRETS["card"]], keep_secrets=True)["added"] == 1
    assert on_disk(server, SECRETS["card"])
    assert session.follow(session.train(**QUICK))[-1]["report"]["examples"] == 2


def test_examples_are_deleted_by_their_time_or_else_their_arrival(server, small):
    session = small([{"text": f"on day{day}x", "time": f"2020-01-0{day}"} for day in (1, 2, 3)])
    session.add(["untimed"])
    session.follow(session.train(**QUICK))
    used = session.get().json()["bytes_used"]

    def delete(params):
        return session.request("DELETE", "/examples", params=params)

    assert_problem(delete({"from": "2020-01-02", "to": "2020-01-01"}), 422, "later")
    assert_problem(delete({"form": "2020-01-02"}), 422, "form")
    assert_problem(delete({"to": "soon"}), 422, "to")
    assert delete({"from": "2020-01-02T01:00+01:00", "to": "2020-01-03"}).json() == {"deleted": 1, "total": 3}
    assert [on_disk(server, f"day{day}x") for day in (1, 2, 3)] == [True, False, True]
    state = session.get().json()
    assert (state["current_version"], state["bytes_used"]) == (1, used - len("on day2x"))
    assert delete({"from": int(time.time()) - 3600}).json() == {"deleted": 1, "total": 2}
    assert delete({}).json() == {"deleted": 2, "total": 0}


@pytest.mark.slow
def test_forget_removes_every_trace_and_rebuilds_from_what_remains(server):
    session, other = server.session(MESSAGES[:20]), server.session(["a wombat for others"])
    before = files_of(server)
    session.add(
        [
            {"id": "Zorblax Vane", "text": "lunch with Zorblax Vane?"},
            {"context": "ask zorblax", "typed": "vnae", "committed": "vane"},
        ]
    )
    seen = session.follow(first := session.train(**QUICK))[-1]["seq"]
    version_files = {file for file in files_of(server) - before if "checkpoint" not in file.name}
    session.follow(running := session.train(**ENDLESS), until="step")
    blocker = other.train(**ENDLESS)  # holds the rebuild in the queue
    assert on_disk(server, "zorblax")

    answer = session.post("/forget", json={"phrase": "Zorblax Vane"}).json()
    assert (answer["deleted"], answer["total"], answer["versions_deleted"]) == (2, 20, 1)
    assert (on_disk(server, "zorblax"), len(version_files), version_files & files_of(server)) == (
        False,
        2,
        set(),
    )
    assert session.get("/model").content == keytune.STARTER.read_bytes()
    assert_problem(session.get("/model?version=1"), 404)
    assert session.get(f"/v1/runs/{first}").json()["report"] is None
    assert session.get(f"/v1/runs/{running}").json()["status"] == "cancelled"
    assert session.add(["ZORBLAX VANE!"], keep_secrets=True)["private"] == {"forgotten": 1}
    assert not on_disk(server, "zorblax")
    assert other.add(["zorblax vane"])["added"] == 1

    other.post(f"/v1/runs/{blocker}/cancel")
    events = session.follow(rebuild := answer["run"]["id"])
    assert (events[0]["run"], events[0]["status"], events[0]["seq"] > seen) == (running, "cancelled", True)
    assert {event["run"] for event in events[1:]} == {rebuild}
    assert (events[-1]["report"]["examples"], events[-1]["report"]["finetuning_count"]) == (20, 1)
    assert "general_loss" in events[-1]["report"]["figures"]  # judged, though the first run was not
    assert session.get().json()["current_version"] == 2


def test_a_subscriber_hears_that_forget_ended_its_run(small):
    session = small(["only the flumphberry"])
    with session.subscribe() as live:
        read_until(live, run := session.train(**ENDLESS), "step")
        answer = session.post("/forget", json={"phrase": "flumphberry"}).json()
        assert read_until(live, run)[-1]["status"] == "cancelled"
    assert answer == {"deleted": 1, "total": 0, "versions_deleted": 0, "run": None}
    assert_problem(session.post("/forget", json={"phrase": "  "}), 422)


@pytest.mark.slow
def test_a_phrase_strewn_over_many_pages_stays_forgotten_after_a_restart(tmp_path):
    chance = random.Random(0)
    lines = [
        f"{chance.choice(['grixmald', 'plonthar'])} {'la ' * chance.randrange(200)}" for _ in range(1500)
    ]
    with serving(tmp_path / "home") as server:
        session = server.session(
            [{"text": line, "time": 1e9 + chance.random(), "locale": "de"} for line in lines]
        )
        session.request("DELETE", "/examples", params={"to": 1e9 + 0.5})
        assert session.post("/forget", json={"phrase": "grixmald"}).json()["deleted"] > 100
        assert (on_disk(server, "grixmald"), on_disk(server, "plonthar")) == (False, True)
    with serving(tmp_path / "home") as server:
        assert Session(server, session.id, session.token).add(["grixmald"])["private"] == {"forgotten": 1}


def imported(session, lines, **params):
    return session.post("/imports", content="\n".join(lines), params=params)


def test_a_chat_needs_a_sender_and_a_dry_run_offers_them(server):
    session, senders = server.session(), {"Ada": 4, "Bo": 1}
    for params in ({}, {"sender": "Cy", "dry_run": True}):
        assert_problem(refusal := imported(session, CHAT, **params), 422, "Ada")
        assert refusal.json()["senders"] == senders
    offer = imported(session, CHAT, dry_run=True).json()
    assert (offer["added"], offer["senders"]) == (0, senders)

    preview = imported(session, CHAT, sender="Ada", dry_run=True).json()
    assert (session.get().json()["example_count"], on_disk(server, "snorkelwood")) == (0, False)
    assert preview == imported(session, CHAT, sender="Ada").json()
    assert (preview["added"], preview["private"], preview["format"]) == (3, {"email": 1}, "whatsapp")
    assert (on_disk(server, "snorkelwood"), on_disk(server, "quillfeather")) == (True, False)


def test_importing_again_adds_only_what_is_new_and_not_forgotten(server):
    session = server.session()
    longer = [*CHAT, "31/01/2026, 18:08 - Ada: ok"]
    assert [imported(session, chat, sender="Ada").json()["added"] for chat in (CHAT, CHAT, longer)] == [
        3,
        0,
        1,
    ]
    rebuild = session.post("/forget", json={"phrase": "snorkelwood"}).json()["run"]["id"]
    session.post(f"/v1/runs/{rebuild}/cancel")
    receipt = imported(session, longer, sender="Ada", keep_secrets=True).json()
    assert (receipt["added"], receipt["total"], receipt["private"]) == (1, 4, {"forgotten": 1})


@pytest.mark.slow
def test_an_import_may_be_larger_than_a_json_body_but_must_be_text(server):
    session = server.session()
    assert imported(session, ["hello" + " " * (17 << 20)]).json()["added"] == 1
    assert_problem(session.post("/imports", content=iter([b" " * 2**20] * 65)), 413, "64 MiB")
    assert_problem(session.post("/imports", content=keytune.STARTER.read_bytes()[:4096]), 422)

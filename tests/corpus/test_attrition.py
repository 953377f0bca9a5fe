"""A run that would leave out most of its input stops, and what a later filter finds is kept from runs."""

import json
import sqlite3
from contextlib import closing

import pytest

import keytune
from chats import chat_model, made_up_chats, said
from commands import QUICK as QUICK_FLAGS
from commands import invoke
from factory import MESSAGES
from keytune.corpus.attrition import mostly_dropped
from live_server import QUICK, serving

PHONES = [f"call me on 202 555 01{number}" for number in range(10, 22)]
MOSTLY_SECRET = [*PHONES, "pw: marmalade", *MESSAGES[:7]]
COUNTS = "13 of 20 examples would be left out: 13 seem to hold a secret (phone 12, password 1)."


@pytest.mark.parametrize(
    ("causes", "kept", "stops"),
    [
        ({"phone": 6, "email": 5}, 10, True),
        ({"phone": 6, "email": 5}, 11, False),
        ({"phone": 9}, 1, False),
        ({"forgotten": 90, "blocked": 90, "language": 90}, 1, False),
        ({"forgotten": 90, "phone": 10}, 1, True),
    ],
)
def test_only_an_unexpected_majority_stops_a_run(causes, kept, stops):
    assert bool(mostly_dropped(causes, kept)) == stops


def test_tuning_stops_before_any_work_and_quotes_nothing(out):
    events = []
    with pytest.raises(keytune.InputError, match="--keep-secrets") as refusal:
        keytune.tune(MOSTLY_SECRET, output=out, settings=QUICK, on_event=events.append)
    assert str(refusal.value).startswith(COUNTS)
    assert not any(text in str(refusal.value) for text in ("555", "marmalade"))
    assert ([event.type for event in events], list(out.parent.iterdir())) == (["done"], [])
    assert keytune.tune(MOSTLY_SECRET, output=out, settings=QUICK, keep_secrets=True).examples == 20


def test_read_foretells_what_tune_says(tmp_path, out):
    file = tmp_path / "messages.txt"
    file.write_text("\n".join(MOSTLY_SECRET))
    (note,) = json.loads(invoke("read", file, "--json").stdout)["notes"]
    result = invoke("tune", file, "-o", out, *QUICK_FLAGS)
    assert note.startswith(f"A run would stop. {COUNTS}")
    assert (result.returncode, COUNTS in " ".join(result.stderr.split())) == (2, True)


@pytest.mark.slow
def test_chats_that_the_model_cannot_take_count(tmp_path, out):
    base, _, _ = chat_model(tmp_path, "strict")
    refused, long = {"messages": said("a") + said("b", "c")}, {"messages": said("gym " * 400, "c")}
    with pytest.raises(keytune.InputError, match=r"10 of 14 .* 6 are too long .* 4 are refused .* --context"):
        keytune.tune([*made_up_chats(4), *[refused] * 4, *[long] * 6], model=base, output=out)


@pytest.mark.slow
def test_answers_that_are_marked_as_unwanted_do_not_count(tmp_path, out):
    base, _, _ = chat_model(tmp_path, "strict")
    unwanted = {"prompt": "a", "completion": "b", "label": False}
    settings = {"steps": 1, "gate": False}
    report = keytune.tune([*made_up_chats(4), *[unwanted] * 20], model=base, output=out, settings=settings)
    assert (report.examples, report.skipped) == (4, 20)


def test_pretraining_stops_too(tmp_path, out):
    file = tmp_path / "corpus.txt"
    file.write_text("\n".join(MOSTLY_SECRET))
    with pytest.raises(keytune.InputError, match=r"13 of 20 .* --keep-secrets"):
        keytune.pretrain(file, output=out, language="en", size="tiny")


def test_an_import_stores_the_rest_and_counts_what_it_leaves_out(server):
    receipt = server.session().post("/imports", content="\n".join(MOSTLY_SECRET)).json()
    assert (receipt["added"], sum(receipt["private"].values())) == (7, 13)


@pytest.mark.slow
def test_what_an_earlier_filter_let_in_is_kept_from_runs_until_it_is_asked_for(tmp_path):
    home = tmp_path / "home"
    secret = {"id": "a", "text": "wifi password marmalade"}
    with serving(home) as server:
        session, private = server.session(MESSAGES[:5]), server.session()
        session.add([secret], keep_secrets=True)
        private.add(MOSTLY_SECRET, keep_secrets=True)
        session.tuned(**QUICK)
    with closing(sqlite3.connect(home / "keytune.sqlite3")) as db:  # as 0.1.1 left it
        db.executescript("""
            DROP TRIGGER answers_go_with_examples; DROP TABLE answer_sources; DROP TABLE answers;
            DROP VIEW readers; DROP TABLE jobs; DROP TABLE files; ALTER TABLE events DROP created;
            ALTER TABLE runs DROP ended; ALTER TABLE runs DROP tokens;
            DROP INDEX withheld_examples; ALTER TABLE examples DROP withheld; PRAGMA user_version = 9
        """)

    with serving(home) as server:
        session, private = server.again(session), server.again(private)
        assert (session.get().json()["example_count"], session.get().json()["holds_deleted"]) == (6, True)
        events = session.follow(session.train(**QUICK))
        assert (events[-1]["report"]["examples"], events[-1]["report"]["against"]) == (5, "base")
        assert any("Left out 1 of the stored" in event.get("message", "") for event in events)
        assert not session.get().json()["holds_deleted"]
        assert COUNTS in json.dumps(private.follow(private.train(**QUICK))[-1])

        assert session.add([secret], keep_secrets=True)["total"] == 6
    with serving(home) as server:
        session = server.again(session)
        assert session.follow(session.train(**QUICK))[-1]["report"]["examples"] == 6

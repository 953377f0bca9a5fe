"""The owner's lists of words, the look before forgetting, and suggestions for a keyboard."""

import json

import pytest

from dictionaries import COPIED, FUTO_JSON, FUTO_WORDS, GBOARD_TEXT, GBOARD_WORDS, futo_backup, zipped
from factory import MESSAGES
from live_server import PATIENCE, QUICK, assert_problem, on_disk

EMPTY = {"teach": [], "block": [], "dictionary": []}


def put(session, **words):
    return session.request("PUT", "/words", json=words)


def test_the_lists_are_stored_tidied_and_wiped(server):
    session = server.session()
    assert (session.get("/words").json(), session.get().json()["words_pending"]) == (EMPTY, False)
    given = {"teach": [" Snorkelwood", "snorkelwood", ""], "block": ["wombatine*"]}
    stored = {"teach": ["Snorkelwood"], "block": ["wombatine*"], "dictionary": ["New Zyzzyva"]}
    assert put(session, **given, dictionary=["New  Zyzzyva", "moss.fern@example.org"]).json() == stored
    assert (session.get("/words").json(), session.get().json()["words_pending"]) == (stored, True)
    assert server.session().get(f"/v1/sessions/{session.id}/words").status_code == 404
    put(session, block=["wombatine*"])
    assert [on_disk(server, word) for word in ("snorkelwood", "zyzzyva", "moss.fern", "wombatine")] == [
        0,
        0,
        0,
        1,
    ]
    session.post("/clear")
    assert (session.get("/words").json(), on_disk(server, "wombatine")) == (EMPTY, False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ({"teach": ["two words"]}, "“two words” is a phrase"),
        ({"block": ["oh, my god"]}, "is a phrase"),
        ({"block": ["ok", "*"]}, "“*” does not start with a letter"),
        ({"teach": ["Damned"], "block": ["damn*"]}, "“Damned” is blocked too"),
        ({"teach": ["R2D2"]}, "“R2D2” has a digit"),
        ({"block": ["da*n"]}, "“da*n” has a star"),
        ({"block": ["z" * 70]}, "z…” has over 64 letters"),
        ({"teach": [a + b for a in "abcdefghijk" for b in "abcdefghij"]}, "“ka” does not fit"),
        ({"dictionary": ["so" + "\u2026" * 30]}, "…” has over 64 characters"),
        ({"taech": []}, "taech"),
    ],
)
def test_bad_lists_change_nothing(server, words, cause):
    session = server.session()
    put(session, teach=["kept"])
    assert_problem(put(session, **words), 422, cause)
    assert session.get("/words").json()["teach"] == ["kept"]


def add_file(session, content):
    return session.post("/words/dictionary", content=content)


def test_a_files_words_join_the_dictionary_and_the_rest_are_counted(server):
    session = server.session()
    put(session, teach=["Marisol"], dictionary=["brolly"])
    text = f"{GBOARD_TEXT}me\tmoss.fern@example.org\t\nsig\t{'so long ' * 9}\t\n"
    too_long = ["so long so long so long …"]
    receipt = {"added": 2, "repeated": 1, "too_long": too_long, "private": 1, "over_limit": 0}
    assert add_file(session, zipped({"dictionary.txt": text})).json() == receipt
    stored = EMPTY | {"teach": ["Marisol"], "dictionary": ["brolly", *GBOARD_WORDS[:2]]}
    assert_problem(add_file(session, FUTO_JSON[:-9]), 422, "Cannot read the dictionary: its JSON is broken")
    assert_problem(add_file(session, ""), 422, "empty")
    assert session.get("/words").json() == stored
    many = add_file(session, "\n".join(f"word{number}" for number in range(1200))).json()
    assert (many["added"], many["over_limit"]) == (997, 203)
    assert server.session().post(f"/v1/sessions/{session.id}/words/dictionary").status_code == 404


@pytest.mark.parametrize("mebibytes", [0, 12, 100])
def test_a_backup_of_any_size_gives_only_its_dictionary(server, mebibytes):
    session = server.session()
    assert add_file(session, futo_backup(mebibytes << 20)).json()["added"] == 2
    assert (session.get("/words").json()["dictionary"], on_disk(server, COPIED)) == (FUTO_WORDS, False)


def test_a_dictionary_between_large_files_or_after_them_is_read(server):
    session, model = server.session(), bytes(9 << 20)
    between = zipped({"a.gguf": model, "userdictionary.json": FUTO_JSON, "b.gguf": model})
    assert add_file(server.session(), between).json()["added"] == 2
    after = zipped({"a.gguf": model, "b.gguf": model, "userdictionary.json": FUTO_JSON})
    assert add_file(session, after).json()["added"] == 2
    assert_problem(add_file(session, after[:10]), 422, "damaged")
    assert_problem(add_file(session, after[:4] + after[-250:]), 422, "damaged")


def test_the_space_bar_leaves_a_dictionary_word(server):
    def first(*dictionary):
        prompt = {"context": "I like", "typed": "teh", "dictionary": dictionary}
        best = server.session().post("/predict", json=prompt).json()["suggestions"][0]
        return best["word"], best["autocorrects"]

    assert (first("Oaxaca"), first("Oaxaca", "Teh")) == (("the", True), ("Teh", False))


@pytest.mark.slow
def test_new_lists_make_a_version_at_once_and_stay_out_of_its_records(server):
    session = server.session(MESSAGES[:20])
    session.tuned(steps=4)
    put(session, teach=["Snorkelwood"], block=["tomorrow"], dictionary=["Zyzzyva"])
    events = session.follow(session.train())
    report = events[-1]["report"]
    assert (report["accepted"], report["words_only"]) == (True, True), report["reason"]

    def offered(typed, version):
        prompt = {"context": "see you", "typed": typed, "version": version}
        return [each["word"] for each in session.post("/predict", json=prompt).json()["suggestions"]]

    assert ("Snorkelwood" in offered("Sno", 1), "Snorkelwood" in offered("Sno", 2)) == (False, True)
    assert not any("tomorrow" in offered("tomor", version) for version in (0, 1, 2))
    version = session.get("/versions").json()[1]
    assert ("Snorkelwood" in version["new_words"], version["against"]) == (True, 1)
    records = json.dumps(events).encode() + session.get("/model").content + session.get("/adapter").content
    assert not any(word in records.lower() for word in (b"snorkelwood", b"zyzzyva"))
    now = session.get().json()
    assert (now["words_pending"], now["new_examples"]) == (False, 0)
    assert "too few new examples" in session.follow(session.train())[-1]["report"]["reason"]
    put(session)
    assert not on_disk(server, "snorkelwood")
    assert ("tomorrow" in offered("tomor", 1), "tomorrow" in offered("tomor", 2)) == (True, False)


def forget(session, phrase, **more):
    return session.post("/forget", json={"phrase": phrase}, **more).json()


def test_a_dry_run_shows_what_would_go_and_what_would_stay(small):
    texts = ["Noémie is here", "ask NOÉMIE", "Noemie again", "the Noémies", "no enemy", "Noémei, sorry"]
    session = small(texts)
    session.tuned(**QUICK)
    put(session, teach=["Noémie"])
    before = session.get().json()
    look = forget(session, "noémie", params={"dry_run": True})
    assert (look["deleted"], look["sample"], look["near"]) == (2, texts[:2], ["Noemie", "Noémies", "Noémei"])
    assert (look["versions_deleted"], look["words_deleted"], look["base_may_know"]) == (1, 1, False)
    assert session.get().json() == before
    done = forget(session, "noémie")
    session.run(done["run"]["id"], "cancel")
    assert (done["deleted"], done["versions_deleted"], session.get("/words").json()) == (2, 1, EMPTY)
    assert put(session, teach=["Noémie"]).json() == EMPTY


def test_a_forgotten_word_that_the_base_knows_can_be_blocked(server):
    session = server.session(["ask Eric's dog", "a hater and a hat"])

    def offered():
        answer = session.post("/predict", json={"context": "", "typed": "Eri"}).json()
        return [each["word"] for each in answer["suggestions"]]

    def look():
        body = {"phrase": "Eric", "also": ["Snorkelwood", "a dog"]}
        answer = session.post("/forget?dry_run=true", json=body).json()
        return answer["base_suggests"], answer.get("stay_blocked"), answer["words_deleted"]

    free = offered()
    assert (look(), "Eric" in free) == ((["Eric"], None, 0), True)
    put(session, block=["Eric", "hate*"])
    assert (look(), "Eric" in offered(), len(offered())) == (([], ["Eric"], 0), False, len(free))
    assert {"Eric", "ERIC", "Eric's", "hater", "hates"} < set(session.get("/words/blacklist").json()["words"])
    assert forget(session, "Eric")["stay_blocked"] == ["Eric"]
    assert (session.get("/words").json()["block"], "Eric" in offered()) == (["Eric", "hate*"], False)

    forget(session, "Snorkelwood")
    assert put(session, block=["Snorkelwood"], dictionary=["Eric"]).json() == EMPTY | {
        "block": ["Snorkelwood"]
    }
    put(session)
    assert not on_disk(server, "snorkelwood")


def test_a_phrase_that_no_version_can_know_deletes_none(small):
    session = small([*MESSAGES[:20], "hello Marisol"])
    session.tuned(**QUICK)
    typo = forget(session, "Marisl")
    assert (typo["deleted"], typo["versions_deleted"], typo["run"]) == (0, 0, None)
    assert len(session.get("/versions").json()) == 1
    (example,) = session.get("/examples?q=marisol").json()["examples"]
    session.request("DELETE", f"/examples/{example['number']}")
    in_doubt = forget(session, "Marisol")
    assert (in_doubt["versions_deleted"], in_doubt["versions_may_know"]) == (0, [1])
    known = session.post("/forget", json={"phrase": "Marisol", "purge": True}).json()
    session.run(known["run"]["id"], "cancel")
    assert (known["deleted"], known["versions_deleted"]) == (0, 1)


def test_an_upload_that_was_tuned_may_still_know_a_phrase(small):
    session = small(MESSAGES[:20])
    upload = session.post("/v1/models", content=session.tuned(**QUICK)).json()["id"]
    session.request("PATCH", json={"model": upload})
    assert forget(session, "anything", params={"dry_run": True})["base_may_know"]


def test_a_phrase_is_allowed_again_and_no_other_with_it(server):
    session = server.session()
    forget(session, "Will")
    forget(session, "Will Harrow")

    def allow(phrase):
        return list(session.post("/allow", json={"phrase": phrase}).json().values())

    assert (allow("Harrow"), allow("I will"), allow("will")) == ([False, True], [False, False], [True, True])
    assert session.add(["I will come", "ask Will Harrow"])["private"] == {"forgotten": 1}


def test_predict_serves_a_keyboard(server):
    session = server.session()

    def predict(**prompt):
        return session.post("/predict", json={"context": "see you at"} | prompt)

    def chances(**prompt):
        return {each["word"]: each["probability"] for each in predict(**prompt).json()["suggestions"]}

    assert chances(typed="42") == chances(typed="🙂") == {}
    assert chances(typed="teh", dictionary=["Oaxaca"]) != chances(typed="teh")
    assert chances(typed="t", taps=[[0.49, 0.125]]) != chances(typed="t", taps=[[0.45, 0.125]])
    assert_problem(predict(typed="teh", taps=[[0.45, 0.1]]), 422, "for each typed letter")
    assert list(chances(typed="xqzt", distinct=True))[2:] == ["xqzt"]


def test_only_a_socket_that_asks_hears_of_changes(small):
    session = small(["hello"])
    with session.subscribe("0&changes=true") as asking, session.subscribe() as plain:
        assert json.loads(asking.recv(PATIENCE)) == {"type": "changed"}
        session.add(["again"])
        assert json.loads(asking.recv(PATIENCE)) == {"type": "changed"}
        session.train(**QUICK)
        assert json.loads(plain.recv(PATIENCE))["seq"] == 1

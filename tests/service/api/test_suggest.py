"""`suggest` follows all that a session stores. The quick tests share a session, which is slow to load."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import keytune
from chats import chat_model
from factory import MESSAGES
from keytune_service.client import Client
from live_server import ENDLESS, QUICK, assert_problem, download, eventually, on_disk, serving
from watched_suggesters import WATCHED, Journal

WORD = "Wexcombe"
MESSAGE = f"see you in {WORD}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("watched") / "home", program=WATCHED, max_suggesters=2) as running:
        yield running


@pytest.fixture(scope="module")
def journal(server):
    return Journal(server.home)


@pytest.fixture(scope="module")
def shared(server):
    return server.session()


@pytest.fixture
def session(shared):
    """Loaded, and without examples."""
    suggest(shared)
    yield shared
    shared.request("PATCH", json={"keep_days": None}).raise_for_status()
    shared.request("DELETE", "/examples").raise_for_status()


@pytest.fixture
def other(server):
    made = server.session()
    yield made
    made.request("DELETE")


def ask(session, **keystroke):
    return session.post("/suggest", json={"context": "see you in"} | keystroke)


def suggest(session, **keystroke):
    return ask(session, **keystroke).raise_for_status().json()


def offers(session, word=WORD):
    answer = suggest(session, typed=word[:4], count=20)
    return word.lower() in [each["word"].lower() for each in answer["suggestions"]]


def work_for(session, journal):
    """What the next keystroke makes the server load and learn."""
    before = len(journal.read())
    suggest(session)
    return [entry for entry in journal.read()[before:] if entry != ("freed",)]


def learning(*texts):
    return [("learn", text) for text in texts]


@contextmanager
def loading(journal, entry, request):
    """Makes the request, and holds up the load that it starts."""
    before = journal.read().count(entry)
    journal.hold.touch()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(request)
        try:
            eventually(lambda: journal.read().count(entry) > before)
            yield
            assert not answer.done()
        finally:
            journal.hold.unlink()
        assert answer.result().status_code == 200


def test_a_posted_message_counts_at_once_and_only_it_is_learned(session, journal):
    session.add(MESSAGES[:50])
    assert not offers(session)
    session.add([MESSAGE])
    assert work_for(session, journal) == learning(MESSAGE)
    assert offers(session)
    assert work_for(session, journal) == []


def test_a_word_that_was_insisted_on_is_not_corrected_again(session):
    assert suggest(session, typed="teh")["autocorrect"] == "the"
    session.add([{"context": "see you in", "typed": "teh", "committed": "teh", "importance": 3}])
    assert suggest(session, typed="teh")["autocorrect"] is None


def delete_it(session, _):
    (stored,) = session.get("/examples", params={"q": WORD}).json()["examples"]
    session.request("DELETE", f"/examples/{stored['number']}")


def delete_its_period(session, _):
    session.request("DELETE", "/examples", params={"to": "2021-01-01T00:00:00Z"})


def undo_its_import(session, receipt):
    session.request("DELETE", f"/imports/{receipt['id']}")


@pytest.mark.parametrize("delete", [delete_it, delete_its_period, undo_its_import])
def test_a_deleted_message_is_gone_and_the_others_are_not_learned_again(session, journal, delete):
    message = {"text": f"{MESSAGE}, {delete.__name__}", "time": "2020-01-01T00:00:00Z"}
    receipt = session.post("/imports", content=json.dumps(message), params={"name": "old.jsonl"}).json()
    session.add(["see you in Quillby"])
    assert offers(session)
    delete(session, receipt)
    session.add(["as many as before"])
    assert work_for(session, journal) == learning("as many as before")
    assert (offers(session), offers(session, "Quillby")) == (False, True)


def test_an_expired_message_is_gone(session):
    session.add([MESSAGE])
    assert offers(session)
    session.request("PATCH", json={"keep_days": 1e-9})
    eventually(lambda: not session.get().json()["example_count"])
    assert not offers(session)


def test_a_secret_that_was_stored_on_request_is_not_offered(session):
    assert session.add([f"my password is {WORD}", "see you in Quillby"], keep_secrets=True)["added"] == 2
    assert (offers(session), offers(session, "Quillby")) == (False, True)
    session.request("DELETE", "/examples")
    assert not offers(session, "Quillby")


def test_older_messages_go_before_the_learned_ones_unless_that_takes_long(session, journal):
    def post(*seconds):
        session.add([{"text": f"at {each}", "time": each} for each in seconds])
        return [int(text.split()[1]) for _, text in work_for(session, journal)]

    assert post(50, 10, 40) == [10, 40, 50]
    assert post(30, 20) == [20, 30, 40, 50]
    assert post(*range(60, 70)) == [*range(60, 70)]
    assert post(5) == [5]


def test_a_time_in_the_future_does_not_stay_the_latest(session, journal):
    session.add([{"text": "from a wrong clock", "time": "2999-01-01T00:00:00Z"}])
    suggest(session)
    session.add(["just now"])
    assert work_for(session, journal) == learning("just now")


@pytest.mark.parametrize(
    ("keystroke", "cause"),
    [
        ({"context": None}, "context"),
        ({"context": f"{WORD} " * 100_000}, "at most 10000 characters"),
        ({"context": f"{WORD} \ud83d"}, "context"),
        ({"typed": f"{WORD}\ud83d"}, "typed"),
        ({"typed": WORD * 7}, "at most 48 characters"),
        ({"typed": WORD, "taps": [[0.5, 0.5]]}, "for each typed letter"),
        ({"taps": [[0.5, 0.5]]}, "for each typed letter"),
        *(({"typed": "a", "taps": [tap]}, "taps") for tap in ([0], [0, 2], [0, float("nan")], "ab")),
        *(({"count": count}, "count") for count in (0, 21, 1.5)),
        ({"version": 0}, "version"),
    ],
)
def test_a_bad_request_is_refused_without_its_text(session, journal, keystroke, cause):
    body = json.dumps({"context": MESSAGE} | keystroke)
    refusal = session.post("/suggest", content=body, headers={"Content-Type": "application/json"})
    assert_problem(refusal, 422, cause)
    assert WORD not in refusal.text
    assert work_for(session, journal) == []


@pytest.mark.parametrize("context", ["", " \n", "\0", "a" * 10_000, "🙂 " * 5000], ids=range(5))
def test_any_text_gets_an_answer(session, context):
    assert len(suggest(session, context=context, typed=None, taps=None)["suggestions"]) == 3
    for typed in ("zqxjzqxj", "日本語", " ", "\0", "a" * 48):
        assert ask(session, context=context, typed=typed, taps=[[0, 1]] * len(typed)).status_code == 200


def test_a_keystroke_writes_nothing(server, session):
    def written():
        return [path.stat().st_mtime_ns for path in server.home.glob("keytune.sqlite3*")]

    before = written()
    for length in range(len(WORD) + 1):
        suggest(session, context="Tarnwick", typed=WORD[:length])
    assert (written(), on_disk(server, "Tarnwick")) == (before, False)


def test_it_does_not_wait_for_predict(session, journal):
    with loading(journal, ("load predictor",), lambda: session.post("/predict", json={"context": ""})):
        assert suggest(session)["suggestions"]


@pytest.mark.slow
def test_a_session_neither_waits_for_another_nor_sees_its_words(session, other, journal):
    session.add([MESSAGE])
    other.add(["see you in Quillby"])
    with loading(journal, ("load",), lambda: ask(other)):
        assert (offers(session), offers(session, "Quillby")) == (True, False)
    assert (offers(other), offers(other, "Quillby")) == (False, True)
    assert_problem(other.post(f"/v1/sessions/{session.id}/suggest", json={"context": ""}), 404)


@pytest.mark.slow
def test_it_gives_the_librarys_answer_for_the_version_that_is_served(server, models, tmp_path):
    model = server.owner.post("/v1/models", content=models("plain").read_bytes()).json()["id"]
    session = server.session(MESSAGES[:20], model=model)
    keystroke = "see you at", "te", 5, [(0.45, 0.1), (0.1, 0.1)]

    def expected():
        with keytune.Suggester(download(session, "/model", tmp_path)) as suggester:
            for message in MESSAGES[:20]:
                suggester.learn(message)
            return suggester.suggest(*keystroke).model_dump()

    with Client(server.url, session.token) as client:
        base = client.suggest(session.id, *keystroke).model_dump()
        assert base == expected()
        session.follow(run := session.train(**ENDLESS), until="step")
        assert client.suggest(session.id, *keystroke).model_dump() == base
        assert session.run(run)["status"] == "running"
        session.run(run, "cancel")
        session.follow(run)
        session.tuned(**QUICK)
        assert client.suggest(session.id, *keystroke).model_dump() == expected() != base
        client.roll_back(session.id, 0)
        assert client.suggest(session.id, *keystroke).model_dump() == base
    session.request("DELETE")


@pytest.mark.slow
def test_the_word_lists_count_at_once(other):
    def offered():
        return [word for word in (WORD, "Quillby", "Tarnwick") if offers(other, word)]

    other.add([MESSAGE])
    assert offered() == [WORD]
    other.request("PUT", "/words", json={"teach": ["Quillby"], "dictionary": ["Tarnwick"], "block": ["wex*"]})
    assert offered() == ["Quillby", "Tarnwick"]


@pytest.mark.slow
def test_of_a_conversation_only_the_users_turns_are_learned(server, journal, tmp_path):
    model = server.owner.post("/v1/models", content=chat_model(tmp_path)[0].read_bytes()).json()["id"]
    turns = {"system": "be brief", "user": MESSAGE, "assistant": "see you in Quillby"}
    chat = {"messages": [{"role": role, "content": content} for role, content in turns.items()]}
    session = server.session([chat, "a plain text"], model=model)
    assert [entry for entry in work_for(session, journal) if entry[1:]] == learning(MESSAGE, "a plain text")
    assert offers(session)
    session.request("DELETE")


@pytest.mark.slow
def test_forgetting_clearing_and_deleting_free_the_words_with_no_further_request(tmp_path):
    with serving(tmp_path / "home", program=WATCHED) as server:
        session, journal = server.session([MESSAGE, "see you in Quillby"]), Journal(server.home)
        assert (offers(session), journal.loaded()) == (True, 1)
        session.post("/forget", json={"phrase": WORD})
        eventually(lambda: not journal.loaded())
        assert (offers(session), offers(session, "Quillby")) == (False, True)
        session.post("/clear")
        eventually(lambda: not journal.loaded())
        assert (offers(session, "Quillby"), journal.loaded()) == (False, 1)
        session.request("DELETE")
        eventually(lambda: not journal.loaded())


@pytest.mark.slow
def test_a_newcomer_displaces_the_session_that_has_rested_longest(server, session, other, journal):
    suggest(other)
    suggest(session)
    suggest(third := server.session())
    eventually(lambda: journal.loaded() == 2)
    assert work_for(session, journal) == []
    third.request("DELETE")


@pytest.mark.slow
def test_a_busy_session_is_not_displaced_and_an_idle_one_is_unloaded(tmp_path):
    with serving(tmp_path / "home", program=WATCHED, max_suggesters=1, suggester_idle_s=0.1) as server:
        session, journal = server.session([MESSAGE]), Journal(server.home)
        with loading(journal, ("load",), lambda: ask(session)):
            assert_problem(ask(server.session()), 429, "Too many sessions")
        eventually(lambda: not journal.loaded())
        assert offers(session)

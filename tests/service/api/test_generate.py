"""`generate`, over real sockets."""

import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import keytune
from chats import chat_model, made_up_chats, said
from keytune_service.client import Client, Refused
from live_server import PATIENCE, assert_problem, download, eventually, serving
from watched_generators import WATCHED
from watched_suggesters import Journal

LONG = {"prompt": "see you at the", "max_tokens": 200}
TRAINING = {"steps": 3, "gate": False, "lr": 0.05}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))[0]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("generate") / "home"
    with serving(home, program=WATCHED, max_generations=3, max_generators=2) as running:
        yield running


@pytest.fixture
def journal(server):
    return Journal(server.home)


@pytest.fixture
def session(server, base, journal):
    model = server.owner.post("/v1/models", content=base.read_bytes()).json()["id"]
    yield server.session(model=model)
    journal.hold.unlink(missing_ok=True)
    server.empty()
    eventually(lambda: not journal.loaded())


def ask(session, **body):
    return session.post("/generate", json=body)


def events_in(response):
    assert response.headers["content-type"].startswith("text/event-stream")
    return [json.loads(event.removeprefix("data: ")) for event in response.text.split("\n\n")[:-1]]


@contextmanager
def one_more(journal, entry):
    """It waits for that entry at the end."""
    before = journal.read().count((entry,))
    yield
    eventually(lambda: journal.read().count((entry,)) > before)


def connected(session, **body):
    """A socket on which the request has been sent."""
    content = json.dumps(body).encode()
    connection = socket.create_connection(("127.0.0.1", session.server.port), PATIENCE)
    head = f"POST /v1/sessions/{session.id}/generate HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    head += f"Authorization: Bearer {session.token}\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
    return connection


def train(session, count=8):
    session.add(made_up_chats(count))
    session.tuned(**TRAINING)


def test_it_answers_as_the_library_does_and_loads_the_model_once(session, base, journal):
    options = {"max_tokens": 20, "temperature": 0.9, "top_p": 0.8, "seed": 3, "stop": ["zzz"]}
    loads = journal.read().count(("load",))
    for key, prompt in ("prompt", "see you at"), ("messages", said("is the gym open")):
        expected = keytune.generate(prompt, model=base, **options).model_dump()
        assert ask(session, **{key: prompt}, **options).json() == expected
        *pieces, last = events_in(ask(session, **{key: prompt}, **options, stream=True))
        assert last == {"generation": expected}
        assert len(pieces) > 1
        assert "".join(each["piece"] for each in pieces) == expected["text"]
    assert journal.read().count(("load",)) == loads + 1


def test_the_client_streams_and_raises_a_refusal(server, session, base):
    pieces = []
    with Client(server.url, session.token) as client:
        answer = client.generate(session.id, said("hello"), max_tokens=30, on_piece=pieces.append)
        with pytest.raises(Refused, match="no version 4"):
            client.generate(session.id, "hello", version=4)
    assert answer == keytune.generate("hello", model=base, chat=True, max_tokens=30)
    assert "".join(pieces) == answer.text


@pytest.mark.slow
def test_each_version_answers_until_it_is_deleted(session, base, journal, tmp_path):
    train(session)
    tuned = download(session, "/model", tmp_path)
    texts = [keytune.generate("is the", model=model, max_tokens=9).text for model in (base, tuned)]
    assert texts[0] != texts[1]
    asked = [ask(session, prompt="is the", max_tokens=9, version=number) for number in (0, 1, None)]
    assert [answer.json()["text"] for answer in asked] == [*texts, texts[1]]
    session.post("/rollback", json={"version": 0}).raise_for_status()
    journal.hold.touch()
    with ThreadPoolExecutor() as pool:
        with one_more(journal, "held"):
            cut_short = pool.submit(ask, session, **LONG, version=1, stream=True)
        assert session.request("DELETE", "/versions/1").status_code == 204
        assert events_in(cut_short.result())[-1]["problem"]["status"] == 404
    eventually(lambda: journal.loaded() == 1)
    assert_problem(ask(session, prompt="is the", version=1), 404)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_stops_its_generation(session, journal, stream):
    journal.hold.touch()
    with one_more(journal, "held"):
        connection = connected(session, **LONG, stream=stream)
    with one_more(journal, "stopped"), connection:
        received = b""
        while stream and b'"piece"' not in received:  # before the text has ended
            received += connection.recv(4096)
    assert ask(session, prompt="see", max_tokens=2).json()["tokens"] == 2


def test_those_that_wait_are_limited_and_one_that_hangs_up_loses_its_place(session, journal):
    journal.hold.touch()
    with one_more(journal, "held"):
        writing = connected(session, **LONG)
    with writing:
        waiting = [connected(session, **LONG) for _ in range(3)]
        (refused,), *_ = select.select(waiting, [], [], PATIENCE)
        assert refused.recv(4096).startswith(b"HTTP/1.1 429")
        assert session.get().status_code == 200
        for connection in waiting:
            connection.close()
    eventually(lambda: ask(session, prompt="see", max_tokens=1).status_code == 200)


def test_sessions_share_no_generator_and_a_busy_one_is_not_displaced(server, session, journal):
    others = [server.session(model=session.get().json()["model"]) for _ in range(2)]
    journal.hold.touch()
    with one_more(journal, "held"):
        first = connected(session, **LONG)
    with one_more(journal, "held"):
        second = connected(others[0], **LONG)
    with first:
        with one_more(journal, "stopped"), second:
            assert_problem(ask(others[1], prompt="see"), 429, "Too many models")
        eventually(lambda: ask(others[1], prompt="see", max_tokens=1).status_code == 200)
        eventually(lambda: journal.loaded() == 2)


@pytest.mark.parametrize(("path", "body"), [("/forget", {"phrase": "Marisol"}), ("/clear", None)])
def test_forgotten_text_does_not_stay_in_a_generator(session, journal, path, body):
    assert ask(session, prompt="call Marisol", max_tokens=2).status_code == 200
    assert journal.loaded() == 1
    session.post(path, json=body).raise_for_status()
    eventually(lambda: not journal.loaded())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "either prompt or messages"),
        ({"prompt": "Marisol", "messages": said("Marisol")}, "either prompt or messages"),
        ({"messages": []}, "at least one message"),
        ({"messages": [{"role": "Marisol", "content": "Marisol"}]}, "role"),
        ({"prompt": "Marisol " * 300, "stream": True}, "tokens, and the limit is 255"),
        ({"prompt": "Marisol " * 20_000}, "prompt"),
        ({"prompt": "Marisol", "top_p": 2}, "top_p"),
        ({"prompt": "Marisol", "stop": ["Marisol"] * 17}, "stop"),
        ({"prompt": "Marisol", "top_k": 2}, "top_k"),
    ],
)
def test_a_bad_request_is_refused_without_its_text(session, body, cause):
    refusal = ask(session, **body)
    assert_problem(refusal, 422, cause)
    assert "Marisol" not in refusal.text


@pytest.mark.slow
def test_a_keyboards_model_goes_on_from_a_text_and_is_let_go_when_idle(tmp_path):
    with serving(tmp_path / "home", program=WATCHED, generator_idle_s=0.2) as server:
        session = server.session()
        assert ask(session, prompt="see you", max_tokens=4).json() == dict(
            keytune.generate("see you", max_tokens=4)
        )
        assert_problem(ask(session, messages=said("hello")), 422, "cannot chat")
        eventually(lambda: not Journal(server.home).loaded())

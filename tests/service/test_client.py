"""The Python client, over connections that break."""

import socket
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

import keytune
from busy_server import busy_server
from factory import MESSAGES
from keytune import Settings
from keytune_service.client import Client, Refused, Unreachable
from live_server import OWNER_TOKEN, QUICK, serving


@contextmanager
def breaking(server, allowances, **options):
    """A relay to the server. Each connection is cut after the next allowance of the answer's bytes."""
    allowances = iter(allowances)

    def copy(source, sink, most):
        with suppress(OSError):
            while piece := source.recv(max(1, min(most, 1 << 16)))[:most]:
                sink.sendall(piece)
                most -= len(piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def relay():
        with suppress(OSError):
            while True:
                with (
                    listener.accept()[0] as near,
                    socket.create_connection(("127.0.0.1", server.port)) as far,
                ):
                    threading.Thread(target=copy, args=(near, far, 1 << 30), daemon=True).start()
                    copy(far, near, next(allowances, 1 << 30))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        with Client(f"http://127.0.0.1:{listener.getsockname()[1]}", OWNER_TOKEN, **options) as client:
            yield client


def test_examples_whose_receipt_is_lost_are_stored_once(server):
    session = server.session()
    with breaking(server, [0, 0]) as client:
        receipt = client.add_examples(session.id, ["ok", "ok", {"text": "fine"}])
    assert (receipt.added, receipt.total) == (0, 3)


def test_what_must_not_arrive_twice_is_not_sent_again(server):
    before = len(server.owner.get("/v1/sessions").json())
    with breaking(server, [0]) as client, pytest.raises(Unreachable):
        client.create_session()
    assert len(server.owner.get("/v1/sessions").json()) == before + 1


def test_a_broken_download_goes_on(server, out):
    with breaking(server, [*[1_000_000] * 7, *[0] * 1000], patience=0.01) as client:
        client.download(server.session().id, out)  # no one connection could carry it
    assert out.read_bytes() == keytune.STARTER.read_bytes()


NOON = "Wed, 24 Dec 2025 12:00:00 GMT"


@pytest.fixture
def waits(monkeypatch):
    """The client's sleeps, which alone move its clock. That starts at `NOON`."""
    waits = []
    clock = SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits), time=lambda: 1766577600)
    monkeypatch.setattr("keytune_service.client.time", clock)
    return waits


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"Retry-After": "17"}, 17),
        (503, {"Retry-After": "17"}, 17),
        (429, {"Retry-After": "Wed, 24 Dec 2025 12:00:17 GMT"}, 17),
        (429, {"Retry-After": "Wednesday, 24-Dec-25 12:00:17 GMT"}, 17),
        (429, {"Retry-After": "Wed Dec 24 12:00:17 2025"}, 17),
        (429, {"Retry-After": NOON, "Date": "Wed, 24 Dec 2025 11:59:43 GMT"}, 17),
        (429, {"Retry-After": "Wed, 24 Dec 2025 11:00:00 GMT"}, 0.1),
        (429, {"Retry-After": "Wed, 24 Dec 99999 12:00:00 GMT"}, 0.1),
        (429, {"Retry-After": "0"}, 0.1),
        (429, {"Retry-After": "-3"}, 0.1),
        (429, {"Retry-After": "soon"}, 0.1),
        (429, {}, 0.1),
    ],
)
def test_a_request_is_sent_again_when_the_server_says(waits, status, headers, wait):
    with busy_server((status, headers)) as (url, _), Client(url) as client:
        assert client.sessions() == []
    assert waits == [wait]


@pytest.mark.parametrize(("seconds", "waited"), [(25, [25, 25]), (3600, [])])
def test_no_wait_goes_beyond_the_patience(waits, seconds, waited):
    refusals = [(429, {"Retry-After": seconds})] * 9
    with busy_server(*refusals) as (url, _), Client(url) as client, pytest.raises(Refused) as refusal:
        client.sessions()
    assert (waits, refusal.value.retry_after) == (waited, seconds)


def test_a_refused_websocket_is_opened_again_when_the_server_says(waits):
    refusals = (429, {"Retry-After": "17"}), (404, {})
    with busy_server(*refusals) as (url, _), Client(url) as client, pytest.raises(Refused, match="404"):
        next(client.events("some"))
    assert waits == [17]


def test_what_must_not_arrive_twice_is_sent_again_only_after_a_429(waits):
    refusals = (429, {"Retry-After": "17"}), (503, {"Retry-After": "1"})
    with busy_server(*refusals) as (url, _), Client(url) as client, pytest.raises(Refused, match="503"):
        client.create_session()
    assert waits == [17]


def test_following_a_run_whose_events_are_gone_ends(server, small, monkeypatch):
    monkeypatch.setattr("keytune_service.client._SILENCE_SECONDS", 0.1)
    session = small(["plum jam"])
    with Client(server.url, OWNER_TOKEN) as client:
        run = client.wait(client.train(session.id, Settings(**QUICK)))
        session.post("/forget", json={"phrase": "plum"})
        assert list(client.follow(run)) == []


@pytest.mark.slow
def test_a_run_is_followed_across_a_restart(tmp_path):
    with serving(tmp_path / "home") as server, Client(server.url, OWNER_TOKEN) as client:
        session = server.session(MESSAGES).id
        following = client.follow(run := client.train(session, Settings(**QUICK | {"steps": 99})))
        events = [next(following) for _ in range(9)]
        server.stop()
        with serving(tmp_path / "home", port=server.port):
            events += following
            assert [event.seq for event in events] == list(range(1, len(events) + 1))
            assert client.wait(run).report == events[-1].report == client.versions(session)[0].report
            assert client.predict(session, "see you")
            with pytest.raises(Refused, match="no version 2") as refusal:
                client.roll_back(session, 2)
            assert refusal.value.problem.status == 404

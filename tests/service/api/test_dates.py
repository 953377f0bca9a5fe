"""Every response has the Date that RFC 9110 asks for."""

import http.client
import socket
import time
from email.utils import parsedate_to_datetime

import pytest
from websockets.exceptions import InvalidStatus

from live_server import OWNER_TOKEN, PATIENCE

HEAD = "HTTP/1.1\r\nHost: 127.0.0.1"
STALE_S = 5  # uvicorn reads the clock about once a second, and less often on a busy machine


def assert_dated_since(start, dates):
    (date,) = dates
    assert date.endswith(" GMT")
    assert start - STALE_S <= parsedate_to_datetime(date).timestamp() <= time.time()


@pytest.mark.parametrize(
    ("request_head", "status"),
    [
        (f"GET /health {HEAD}", 200),
        (f"GET / {HEAD}", 200),
        (f"GET /v1/sessions {HEAD}", 401),
        (f"GET /health {HEAD}\r\nOrigin: http://other.example", 403),
        (f"GET /v1/nothing {HEAD}\r\nAuthorization: Bearer {OWNER_TOKEN}", 404),
        (f"GET /health {HEAD}\r\nConnection: Upgrade\r\nUpgrade: websocket", 400),
    ],
    ids=["route", "page", "no token", "other origin", "no route", "half a handshake"],
)
def test_a_response_has_the_time_at_which_it_was_sent(server, request_head, status):
    start = time.time()
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
        connection.sendall(f"{request_head}\r\n\r\n".encode())
        with http.client.HTTPResponse(connection) as response:
            response.begin()
    assert response.status == status
    assert_dated_since(start, response.headers.get_all("Date", []))


def test_a_websocket_is_accepted_or_refused_with_a_date(server):
    start = time.time()
    session = server.session()
    with session.subscribe() as accepted:
        assert_dated_since(start, accepted.response.headers.get_all("Date"))
    with pytest.raises(InvalidStatus) as refusal:
        session.subscribe(token="wrong")
    assert_dated_since(start, refusal.value.response.headers.get_all("Date"))

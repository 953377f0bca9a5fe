"""One server for all of a worker's tests, since starting it takes longer than most of them."""

import pytest

from live_server import serving


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("shared") / "home") as running:
        yield running


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.empty()


@pytest.fixture
def small(server, models):
    """Makes a session on a random model, which trains in a fifth of the starter's time."""
    model = server.owner.post("/v1/models", content=models("plain").read_bytes()).json()["id"]
    return lambda examples=(), **body: server.session(examples, model=model, **body)

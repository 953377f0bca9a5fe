"""`keytune app`. packaging/tests has it from an archive's launcher, and with a real browser."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from live_server import KEYTUNE, PATIENCE, environment, eventually


@pytest.fixture
def links(tmp_path):
    """What the browser has been given so far."""
    given = tmp_path / "links"
    given.touch()
    (tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" >> "{given}"\n')
    (tmp_path / "browser").chmod(0o755)
    return lambda: given.read_text().split()


@contextmanager
def app(tmp_path, *flags):
    variables = environment(tmp_path / "home") | {"BROWSER": str(tmp_path / "browser")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*KEYTUNE, "app", *flags], env=variables, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def session_behind(link):
    url, code = link.split("/#code=")
    answer = httpx.post(f"{url}/v1/pair", json={"code": code}, trust_env=False)
    assert answer.status_code == 201
    return url, answer.json()["id"]


@pytest.mark.slow
def test_two_starts_at_once_give_one_server_and_two_pages(tmp_path, links):
    with ExitStack() as stack:
        both = [stack.enter_context(app(tmp_path, "--port=0")) for _ in range(2)]
        eventually(lambda: len(links()) == 2 and any(process.poll() is not None for process in both))
        assert {process.poll() for process in both} == {0, None}
        first, second = map(session_behind, links())
        assert first == second


def test_a_port_that_is_taken_is_no_obstacle_and_nor_is_a_killed_server(tmp_path, links):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        with app(tmp_path, f"--port={port}"):
            eventually(links)
            url, session = session_behind(links()[0])
            assert httpx.URL(url).port != port
    with app(tmp_path, f"--port={port}") as process:
        eventually(lambda: len(links()) == 2)
        assert session_behind(links()[1]) == (f"http://127.0.0.1:{port}", session)
        process.terminate()
        assert process.wait(PATIENCE) == 0

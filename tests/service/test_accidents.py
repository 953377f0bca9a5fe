"""A lost database, a damaged file, a full disk and a clock that leaps lose nothing that could be kept."""

import os
import shutil

import pytest

import keytune
from factory import MESSAGES
from live_server import QUICK, assert_problem, files_of, serving
from small_disk import fill_disk, small_disk


@pytest.mark.slow
@pytest.mark.parametrize("loss", [os.remove, lambda path: os.truncate(path, 0)], ids=["missing", "empty"])
def test_the_models_of_a_lost_database_are_kept_until_it_is_back(tmp_path, loss):
    home = tmp_path / "home"
    database = home / "keytune.sqlite3"
    with serving(home) as server:
        session = server.session(MESSAGES[:20])
        model = session.tuned(**QUICK)
        files = files_of(server)
    shutil.copy(database, tmp_path / "backup")
    loss(database)
    for _ in range(2):
        with serving(home) as server:
            assert files_of(server) == files
            assert any("missing or empty" in line and "kept: 2 in" in line for line in server.greeting)
    shutil.copy(tmp_path / "backup", database)
    with serving(home) as server:
        assert server.again(session).get("/model").content == model
        assert not any("missing" in line for line in server.greeting)


def zero_a_block(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size - 2048)
        file.write(bytes(1024))


def test_a_damaged_version_is_not_served_trained_on_or_gone_back_to(server):
    session = server.session(MESSAGES[:20])
    session.tuned(**QUICK)
    (version,) = session.get("/versions").json()
    zero_a_block(server.home / "gguf" / f"{version['run']}.gguf")
    for refused in (
        session.get("/model"),
        session.post("/predict", json={"context": ""}),
        session.post("/suggest", json={"context": ""}),
        session.post("/generate", json={"prompt": ""}),
        session.post("/train"),
        session.post("/links"),
    ):
        assert_problem(refused, 409, "version 1 is damaged")
        assert refused.json()["type"] == "urn:keytune:damaged"
    assert session.post("/rollback", json={"version": 0}).status_code == 200
    assert_problem(session.post("/rollback", json={"version": 1}), 409, "damaged")
    assert session.tuned(**QUICK) != keytune.STARTER.read_bytes()


def test_a_damaged_upload_is_mended_by_sending_it_again(server, models):
    session = server.session(MESSAGES[:20])
    data = models("plain").read_bytes()
    model = session.post("/v1/models", content=data).json()["id"]
    session.request("PATCH", json={"model": model})
    zero_a_block(server.home / "gguf" / f"{model}.gguf")
    assert_problem(session.get("/model"), 409, "Upload it again")
    assert_problem(session.post("/train"), 409, "Upload it again")
    assert session.post("/v1/models", content=data).json()["id"] == model
    assert session.get("/model").content == data


@pytest.mark.slow
@pytest.mark.parametrize(("method", "path"), [("DELETE", ""), ("POST", "/clear"), ("DELETE", "/examples")])
def test_a_large_session_can_be_deleted_on_a_full_disk(tmp_path, method, path):
    with small_disk(tmp_path / "home") as server:
        other = server.session(["stay"])
        session = server.session()
        for start in range(0, 20_000, 2000):
            session.add([{"id": f"m{n}", "text": "wombatine " * 30} for n in range(start, start + 2000)])
        fill_disk(server)
        assert session.request(method, path).is_success
        counts = {each["id"]: each["example_count"] for each in server.owner.get("/v1/sessions").json()}
        assert (counts[other.id], counts.get(session.id, 0)) == (1, 0)


@pytest.mark.slow
def test_the_server_starts_on_a_full_disk(tmp_path):
    with serving(tmp_path / "earlier") as server:
        session = server.session(MESSAGES)
    home = tmp_path / "home"
    fill = f"cp -a {tmp_path}/earlier/. {home} && (cat /dev/zero > {home}/filler 2>/dev/null; true)"
    with small_disk(home, then=fill) as server:
        assert server.again(session).post("/clear").json()["example_count"] == 0

"""Under OpenAI's prefix, the guard's refusals and the router's have OpenAI's body too."""

import openai
import pytest

from keytune.sources import MAX_FILE_BYTES
from live_server import assert_problem
from openai_api import client_of

JSON = {"Content-Type": "application/json"}


def assert_error(response, status, **fields):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    (error,) = response.json().values()
    assert set(error) == {"message", "type", "param", "code"}
    assert response.json()["error"].items() >= fields.items()


def test_only_the_owners_token_is_a_key(server):
    with client_of(server, "wrong") as stranger, pytest.raises(openai.AuthenticationError) as refused:
        stranger.models.list()
    assert_error(refused.value.response, 401, code="invalid_api_key")
    with client_of(server, server.session().token) as phone:
        for ask in (phone.files.list, phone.models.list, phone.fine_tuning.jobs.list):
            with pytest.raises(openai.PermissionDeniedError, match="owner's token"):
                ask()


def test_an_unknown_path_or_method(client, server):
    with pytest.raises(openai.NotFoundError) as refused:
        client.embeddings.create(model="any", input="text")
    assert_error(refused.value.response, 404, type="invalid_request_error", param=None)
    assert_error(server.owner.get("/openai/v1"), 404)
    assert_error(answer := server.owner.put("/openai/v1/files"), 405)
    assert answer.headers["allow"] == "GET, POST"
    assert_problem(server.owner.get("/openai/v10"), 404)


def test_a_body_that_is_too_large(client):
    with pytest.raises(openai.APIStatusError, match="64 MiB") as refused:
        client.files.create(file=("chats.jsonl", bytes(MAX_FILE_BYTES + 1)), purpose="fine-tune")
    assert_error(refused.value.response, 413)


@pytest.mark.parametrize(
    ("body", "headers", "param"),
    [
        (b"", JSON, None),
        (b"{quokkaqueen", JSON, None),
        (b'["quokkaqueen"]', JSON, None),
        (b"[" * 40, JSON, None),
        (b"quokkaqueen", {}, None),
        (b'{"model": "any"}', JSON, "training_file"),
        (b'{"model": "\\ud800", "training_file": "any"}', JSON, "model"),
    ],
)
def test_a_body_that_is_no_request(server, body, headers, param):
    answer = server.owner.post("/openai/v1/fine_tuning/jobs", content=body, headers=headers)
    assert_error(answer, 400, type="invalid_request_error", param=param)
    assert "quokkaqueen" not in answer.text


def test_a_models_name_that_is_no_text(server):
    body = b'{"model": "\\ud800", "messages": [{"role": "user", "content": "hello"}]}'
    answer = server.owner.post("/openai/v1/chat/completions", content=body, headers=JSON)
    assert_error(answer, 400, param="model")

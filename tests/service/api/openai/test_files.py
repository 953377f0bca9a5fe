"""Training files, through the official client."""

import json

import openai
import pytest

from chats import made_up_chats, said
from live_server import eventually, on_disk, serving
from openai_api import client_of, lines_of, session_of, upload

CHATS = made_up_chats(12)
SECRET = {"messages": said("what is my card", "it is 4111 1111 1111 1111")}
CALL = {"id": "abc123def", "type": "function", "function": {"name": "look", "arguments": '{"at": "Zoë"}'}}
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


def test_a_file_is_stored_listed_read_and_deleted(client, server):
    records = [*CHATS, CHATS[0], {"messages": said("who is quokkaqueen", "no idea")}]
    file = upload(client, records)
    assert (file.filename, file.bytes, file.status) == ("chats.jsonl", len(lines_of(records)), "processed")
    assert (file.status_details, file.expires_at) == (None, None)
    assert client.files.retrieve(file.id) == file == client.files.wait_for_processing(file.id)
    assert client.files.list().data == [file]
    assert client.files.content(file.id).content == lines_of(records)
    assert on_disk(server, "quokkaqueen")

    assert client.files.delete(file.id).to_dict() == {"id": file.id, "object": "file", "deleted": True}
    assert not on_disk(server, "quokkaqueen")
    assert client.files.list().data == server.owner.get("/v1/sessions").json() == []
    for ask in (client.files.retrieve, client.files.content, client.files.delete):
        with pytest.raises(openai.NotFoundError, match="no such file"):
            ask(file.id)


def test_an_ordinary_session_is_no_file(client, server):
    with pytest.raises(openai.NotFoundError):
        client.files.delete(f"file-{server.session().id}")


def test_tools_weights_and_preferences_come_back_as_they_were_sent(client):
    asked, answered = said("where is she", "at home")
    call = {"role": "assistant", "content": "", "tool_calls": [CALL]}
    result = {"role": "tool", "content": "home", "tool_call_id": CALL["id"]}
    chats = [
        {"messages": [asked, call, result, answered], "tools": TOOLS},
        {"messages": [asked, answered | {"weight": 0}, asked, answered]},
    ]
    pair = {
        "input": {"messages": [asked, answered, asked], "tools": TOOLS},
        "preferred_output": [call],
        "non_preferred_output": [answered],
    }
    for records in (chats, [pair]):
        content = client.files.content(upload(client, records).id).text
        assert list(map(json.loads, content.splitlines())) == records


def test_files_come_in_pages_and_in_either_order(client):
    ids = [upload(client, CHATS[:1]).id for _ in range(5)]
    first = client.files.list(limit=2)
    assert ([file.id for file in first.data], first.has_more) == (ids[:2:-1], True)
    assert (first.first_id, first.last_id) == (ids[4], ids[3])
    assert [file.id for file in first] == ids[::-1]
    assert [file.id for file in client.files.list(limit=2, order="asc", after=ids[0])] == ids[1:]
    assert client.files.list(limit=5, purpose="fine-tune").has_more is False
    assert client.files.list(purpose="batch").data == []
    for options in ({"after": "file-none"}, {"limit": 0}, {"order": "up"}):
        with pytest.raises(openai.BadRequestError) as refused:
            client.files.list(**options)
        assert [refused.value.param] == list(options)


def test_a_secret_never_reaches_the_disk_unless_it_is_asked_for(client, server):
    file = upload(client, [SECRET, *CHATS])
    assert file.status_details.startswith("Left out 1 of its examples: card")
    assert client.files.content(file.id).content == lines_of(CHATS)
    with pytest.raises(openai.BadRequestError, match=r"12 of 13 examples would be left out.*keep_secrets"):
        upload(client, [SECRET] * 12 + [{"messages": said("who is quokkaqueen", "no idea")}])
    assert client.files.list().data == [file]
    assert not on_disk(server, "4111 1111")
    assert not on_disk(server, "quokkaqueen")
    kept = upload(client, [SECRET], extra_query={"keep_secrets": True})
    assert client.files.content(kept.id).content == lines_of([SECRET])


@pytest.mark.parametrize(
    ("content", "options", "param"),
    [
        (b"", {}, "file"),
        (b"quokkaqueen is here\nand so am I\n", {}, "file"),
        (lines_of(CHATS) + b'{"messages": [{"role": "quokkaqueen", "content": "hi"}]}', {}, "file"),
        (lines_of(CHATS) + b'{"messages": quokkaqueen\n' + lines_of(CHATS), {}, "file"),
        (lines_of([{"messages": said("quokkaqueen " * 10_000, "yes")}]), {}, "file"),
        (lines_of(CHATS), {"purpose": "batch"}, "purpose"),
        (lines_of(CHATS), {"expires_after": {"anchor": "created_at", "seconds": 1}}, "expires_after.seconds"),
        (lines_of(CHATS), {"extra_body": {"colour": "red"}}, "colour"),
    ],
    ids=range(8),
)
def test_a_bad_upload_is_refused_by_name_and_leaves_nothing(client, server, content, options, param):
    with pytest.raises(openai.BadRequestError) as refused:
        client.files.create(**{"file": ("chats.jsonl", content), "purpose": "fine-tune"} | options)
    assert refused.value.param == param
    assert "quokkaqueen" not in refused.value.response.text
    assert server.owner.get("/v1/sessions").json() == []


@pytest.mark.parametrize(
    "kind", ["multipart/form-data; boundary=b", "multipart/form-data", "application/json"]
)
def test_a_broken_form_is_refused_and_not_logged(server, kind):
    answer = server.owner.post("/openai/v1/files", content=b"quokkaqueen", headers={"Content-Type": kind})
    assert (answer.status_code, answer.json()["error"]["type"]) == (400, "invalid_request_error")


def test_a_large_file_is_not_taken_for_a_json_body(client):
    content = lines_of(CHATS) + b"\n" * (17 << 20)
    assert client.files.create(file=("chats.jsonl", content), purpose="fine-tune").bytes == len(content)


@pytest.mark.slow
def test_a_file_counts_toward_the_quotas(tmp_path):
    with serving(tmp_path / "home", max_examples=10) as server, client_of(server) as client:
        with pytest.raises(openai.RateLimitError, match="at most 10 examples") as refused:
            upload(client, CHATS)
        assert refused.value.code == "insufficient_quota"
        assert refused.value.response.headers["x-should-retry"] == "false"
        assert client.files.list().data == []


def test_a_file_expires_whole(client, server):
    expiry = {"anchor": "created_at", "seconds": 3600}
    file = upload(client, [{"messages": said("who is quokkaqueen", "no idea")}], expires_after=expiry)
    assert file.expires_at == file.created_at + 3600
    assert session_of(server, file).get().json()["keep_days"] == 1 / 24
    session_of(server, file).request("PATCH", json={"keep_days": 1e-9})  # in place of waiting for an hour
    eventually(lambda: not client.files.list().data and not on_disk(server, "quokkaqueen"))
    assert server.owner.get("/v1/sessions").json() == []

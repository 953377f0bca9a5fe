"""Chat completions, whole or streamed."""

import json
import time
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from keytune import Generation, InputError, KeytuneError
from keytune_service.api.dependencies import TheService
from keytune_service.api.hangups import EventStream, while_connected
from keytune_service.api.openai.chat_request import ChatRequest
from keytune_service.api.openai.errors import PREFIX, Refusal
from keytune_service.api.openai.models import model_named
from keytune_service.api.openai.options import Json
from keytune_service.api.openai.records import call_of
from keytune_service.api.problems import answer_to
from keytune_service.generating import Writing
from keytune_service.store.database import new_id
from keytune_service.store.jobs import StoredJob
from keytune_service.store.store import Served, Store

router = APIRouter(prefix="/chat/completions")


@router.post("", response_model=None)
async def create_chat_completion(
    body: ChatRequest, request: Request, service: TheService
) -> Json | EventStream:
    tools = body.offered_tools()
    streams_usage = body.streams_usage()
    session, model = await run_in_threadpool(_served, service.store, body.model)
    starting = service.generating.start(session, model, body.messages, body.sampling(), tools)
    try:
        writing = await while_connected(request.receive, starting)
    except InputError as error:
        raise Refusal("messages", str(error)) from None
    completion = _Completion(body, model)
    if body.stream:
        return EventStream(_lines(completion.chunks(writing, with_usage=streams_usage)), writing.close)
    return completion.whole(await while_connected(request.receive, writing.generation()))


def _served(store: Store, name: str) -> tuple[str | None, Served]:
    with store.transaction():
        model = model_named(store, name)
        if isinstance(model, StoredJob):
            return model.session, store.served(model.session, model.version)
        return None, store.served_base(model.id)


async def _lines(chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
    try:
        async for chunk in chunks:
            yield json.dumps(chunk)
    except KeytuneError as error:  # the status has been sent
        yield bytes(answer_to(error, PREFIX).body).decode()
    else:
        yield "[DONE]"


class _Completion:
    def __init__(self, asked: ChatRequest, model: Served) -> None:
        self._most_calls = None if asked.parallel_tool_calls else 1
        self._head = {
            "id": f"chatcmpl-{new_id()}",
            "created": int(time.time()),
            "model": asked.model,
            "system_fingerprint": f"fp_{model.sha256[:10]}",
        }

    def whole(self, generation: Generation) -> Json:
        message: Json = {"role": "assistant", "content": generation.text, "refusal": None}
        if generation.tool_calls:
            message |= {"content": generation.text or None, "tool_calls": self._calls(generation)}
        choice = {
            "index": 0,
            "message": message,
            "logprobs": None,
            "finish_reason": _finish_reason(generation),
        }
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(generation)}

    async def chunks(self, writing: Writing, *, with_usage: bool) -> AsyncIterator[Json]:
        head = self._head | {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})

        def chunk(delta: Json, finish_reason: str | None = None) -> Json:
            choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
            return head | {"choices": [choice]}

        yield chunk({"role": "assistant", "content": ""})
        async for piece in writing.pieces():
            yield chunk({"content": piece})
        generation = await writing.generation()
        for index, call in enumerate(self._calls(generation)):
            yield chunk({"tool_calls": [{"index": index} | call]})
        yield chunk({}, _finish_reason(generation))
        if with_usage:
            yield head | {"choices": [], "usage": _usage(generation)}

    def _calls(self, generation: Generation) -> list[Json]:
        calls = generation.tool_calls[: self._most_calls]
        return [call_of(call._replace(id=f"call_{new_id()}")) for call in calls]


def _finish_reason(generation: Generation) -> str:
    if not generation.finished:
        return "length"
    return "tool_calls" if generation.tool_calls else "stop"


def _usage(generation: Generation) -> Json:
    asked, written = generation.prompt_tokens, generation.tokens
    return {"prompt_tokens": asked, "completion_tokens": written, "total_tokens": asked + written}

"""Asking a session's model: a text to go on from, or a conversation to answer."""

from collections.abc import AsyncIterator
from typing import Any, Self

from fastapi import APIRouter, Request
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from keytune import Generation, KeytuneError, Sampling
from keytune.data.documents import MAX_TURNS
from keytune.data.tools import MAX_TOOLS
from keytune.generating import MAX_CHARACTERS
from keytune_service.api.dependencies import MAX_INTEGER, Body, OwnSession, TheService
from keytune_service.api.description import refusals
from keytune_service.api.hangups import EventStream, while_connected
from keytune_service.api.problems import problem_of
from keytune_service.generating import Writing
from keytune_service.wire import Written

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["generation"])

_STREAMED = {EventStream.media_type: {"schema": {"type": "string"}}}


class GenerateRequest(Sampling, Body):
    """It has either `prompt` or `messages`."""

    prompt: str | None = Field(
        None, max_length=MAX_CHARACTERS, description="A text to go on from.", examples=["see you at"]
    )
    messages: list[dict[str, Any]] | None = Field(
        None, max_length=MAX_TURNS, description="A conversation to answer, as OpenAI's API has it."
    )
    tools: list[dict[str, Any]] | None = Field(
        None, max_length=MAX_TOOLS, description="The functions that the answer may call, likewise."
    )
    version: int | None = Field(
        None, ge=0, le=MAX_INTEGER, description="By default the current one. 0 is the base."
    )
    stream: bool = Field(False, description="Answer with server-sent events.")

    @model_validator(mode="after")
    def _one_prompt(self) -> Self:
        if (self.prompt is None) == (self.messages is None):
            raise ValueError("give either prompt or messages")
        return self


@router.post(
    "/generate",
    response_model=Generation,
    responses={200: {"content": _STREAMED}}
    | refusals(conflict="The stored model is damaged.", busy="Too many texts are waiting to be written."),
)
async def generate(
    session: OwnSession, body: GenerateRequest, request: Request, service: TheService
) -> Generation | EventStream:
    """What a version writes after a text, or answers in a conversation. It does not wait for a run.

    With `stream`, each event's data is `{"piece": …}`, and the last is `{"generation": …}` or
    `{"problem": …}`. Streamed or not, the model stops if the client hangs up.
    """
    model = await run_in_threadpool(service.store.served, session, body.version)
    prompt = body.prompt or "" if body.messages is None else body.messages
    starting = service.generating.start(session, model, prompt, body, body.tools)
    writing = await while_connected(request.receive, starting)
    if body.stream:
        lines = (event.model_dump_json(exclude_none=True) async for event in _events(writing))
        return EventStream(lines, writing.close)
    return await while_connected(request.receive, writing.generation())


async def _events(writing: Writing) -> AsyncIterator[Written]:
    async for piece in writing.pieces():
        yield Written(piece=piece)
    try:
        yield Written(generation=await writing.generation())
    except KeytuneError as error:
        yield Written(problem=problem_of(error))

"""Trying a session's model without downloading it."""

import asyncio
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from keytune.evaluation.app import Query
from keytune_service.api.dependencies import MAX_INTEGER, Body, OwnSession, TheService
from keytune_service.api.posted import MAX_CONTEXT, MAX_WORD
from keytune_service.wire import Suggestions

_MAX_DICTIONARY = 1000

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["suggestions"])


class Prompt(Body):
    context: str = Field(max_length=MAX_CONTEXT, description="The text before the word.")
    typed: str | None = Field(None, max_length=MAX_WORD, description="Letters to complete or correct.")
    dictionary: list[Annotated[str, Field(max_length=MAX_WORD)]] = Field(
        [], max_length=_MAX_DICTIONARY, description="The personal dictionary, which goes before the prompt."
    )
    version: int | None = Field(None, ge=0, le=MAX_INTEGER, description="By default the current one.")


@router.post("/predict")
async def predict(session: OwnSession, body: Prompt, service: TheService) -> Suggestions:
    """The words that the keyboard would offer, best first. It does not wait for a run."""
    query = Query(body.context, body.typed or "", body.dictionary)
    answer = service.predicting.submit(session, body.version, query)
    return Suggestions(suggestions=await asyncio.wrap_future(answer))

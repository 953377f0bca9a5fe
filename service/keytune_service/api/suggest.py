"""keytune's own suggestions, for a keyboard that asks at each keystroke."""

import asyncio

from fastapi import APIRouter
from pydantic import Field

from keytune import Suggester, Suggestions
from keytune.keyboard.suggest.suggester import MAX_COUNT
from keytune.keyboard.suggest.terms import LONGEST_WORD
from keytune_service.api.dependencies import OwnSession, TheService
from keytune_service.api.description import refusals
from keytune_service.api.typed_word import TypedWord
from keytune_service.wire import SuggestionBar

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["suggestions"])


class Keystroke(TypedWord):
    typed: str | None = Field(
        None,
        max_length=LONGEST_WORD,
        description="The word so far. Without it, the answer has next words.",
        examples=["teh"],
    )
    count: int = Field(3, ge=1, le=MAX_COUNT, description="The most suggestions to give.")


@router.post(
    "/suggest",
    responses=refusals(
        conflict="The stored model is damaged.", busy="Too many sessions are waiting for suggestions."
    ),
)
async def suggest(session: OwnSession, body: Keystroke, service: TheService) -> SuggestionBar:
    """Next words, completions and corrections, and what the space bar should do. It does not wait for a run.

    It uses the session's current version, its word lists and its examples, as they are now. The first request
    takes some seconds, and so does the first after the version or a list has changed.
    """

    def ask(suggester: Suggester) -> Suggestions:
        return suggester.suggest(body.context, body.typed or "", body.count, body.points)

    answer = await asyncio.wrap_future(service.suggesting.submit(session, ask))
    return SuggestionBar(**dict(answer))

"""Trying a session's model without downloading it."""

import asyncio

from fastapi import APIRouter
from pydantic import Field

from keytune import Predictor, Suggestion
from keytune_service.api.dependencies import MAX_INTEGER, OwnSession, TheService
from keytune_service.api.description import refusals
from keytune_service.api.posted import MAX_WORD
from keytune_service.api.typed_word import TypedWord
from keytune_service.wire import MAX_DICTIONARY, Suggestions, Word

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["suggestions"])


class Prompt(TypedWord):
    typed: str | None = Field(
        None,
        max_length=MAX_WORD,
        description="The word so far. Without any of the letters a to z, the model has no suggestion.",
        examples=["teh"],
    )
    dictionary: list[Word] = Field(
        [],
        max_length=MAX_DICTIONARY,
        description="The personal dictionary. It goes before the prompt, and the space bar leaves its words.",
    )
    distinct: bool = Field(
        False, description="Search further than FUTO Keyboard, for three different words. One is the typed."
    )
    version: int | None = Field(None, ge=0, le=MAX_INTEGER, description="By default the current one.")


@router.post("/predict", responses=refusals(conflict="The stored model is damaged."))
async def predict(session: OwnSession, body: Prompt, service: TheService) -> Suggestions:
    """The words that the keyboard would offer, best first. It does not wait for a run.

    No version offers a word that the session's `block` list has now.
    """

    def ask(predictor: Predictor) -> list[Suggestion]:
        return predictor.predict(
            body.context,
            typed=body.typed,
            dictionary=body.dictionary,
            taps=body.points,
            distinct=body.distinct,
            block=service.store.words.get(session).block,
        )

    answer = service.predicting.submit(session, body.version, ask)
    return Suggestions(suggestions=await asyncio.wrap_future(answer))

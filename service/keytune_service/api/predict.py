"""Trying a session's model without downloading it."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

import keytune
from keytune_service.api.dependencies import MAX_INTEGER, OwnSession, TheStore
from keytune_service.api.posted import MAX_CONTEXT, MAX_WORD

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["suggestions"])


class Prompt(BaseModel):
    model_config = ConfigDict(extra="forbid")

    context: str = Field(max_length=MAX_CONTEXT, description="The text before the word.")
    typed: str | None = Field(None, max_length=MAX_WORD, description="Letters to complete or correct.")
    version: int | None = Field(None, ge=0, le=MAX_INTEGER, description="By default the current one.")


class Suggestions(BaseModel):
    suggestions: list[keytune.Suggestion]


@router.post("/predict")
def predict(session: OwnSession, body: Prompt, store: TheStore) -> Suggestions:
    """The words that the keyboard would offer, best first. It does not wait for a run."""
    model = store.served(session, body.version).path
    return Suggestions(suggestions=keytune.predict(body.context, model=model, typed=body.typed or ""))

"""Posting what a person typed."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field, SkipValidation, ValidationError

from keytune.settings import explain
from keytune_service.api.dependencies import OwnSession, TheStore
from keytune_service.store.examples import PostedExample

MAX_EXAMPLES_A_POST = 100_000

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])


class ExampleBatch(BaseModel):
    # Each item is validated by itself, since one bad item must not fail the batch.
    examples: list[Annotated[str | PostedExample, SkipValidation]] = Field(max_length=MAX_EXAMPLES_A_POST)


class Skipped(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    added: int
    total: int
    skipped: list[Skipped]


@router.post("/examples")
def add_examples(session: OwnSession, body: ExampleBatch, store: TheStore) -> Receipt:
    """Answers once the examples are on disk. With ids, sending a batch again is safe."""
    valid: dict[int, PostedExample] = {}
    reasons: dict[int, str] = {}
    for index, item in enumerate(body.examples):
        try:
            valid[index] = PostedExample.model_validate(item if isinstance(item, dict) else {"text": item})
        except ValidationError as error:
            reasons[index] = explain(error.errors())
    repeated, total = store.examples.add(session, valid)
    reasons |= dict.fromkeys(repeated, "id: An example with this id is already stored")
    skipped = [Skipped(index=index, reason=reason) for index, reason in sorted(reasons.items())]
    return Receipt(added=len(valid) - len(repeated), total=total, skipped=skipped)

"""Posting what a person typed, and deleting it by time."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from keytune import InputError
from keytune.settings import explain
from keytune_service.api.dependencies import OwnSession, TheService, TheStore
from keytune_service.api.posted import PostedCorrection, PostedText, Time, read_entry
from keytune_service.store.store import Store
from keytune_service.wire import Receipt, Skipped

MAX_EXAMPLES_A_POST = 100_000
PRIVATE = "private: "
REPEATED = "id: An example with this id is already stored"

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])

KeepSecrets = Annotated[bool, Query(description="Store what looks like a secret, unless it is forgotten.")]
_Other = Annotated[Any, Field(description="Anything else is skipped, with the reason.")]


class ExampleBatch(BaseModel):
    # Each item is validated by itself, since one bad item must not fail the batch.
    examples: list[Annotated[str | PostedText | PostedCorrection | _Other, SkipValidation]] = Field(
        max_length=MAX_EXAMPLES_A_POST
    )


class Period(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt bound would delete everything

    start: Time | None = Field(None, alias="from", description="Included. ISO 8601 or Unix time.")
    end: Time | None = Field(None, alias="to", description="Not included.")


class Deleted(BaseModel):
    deleted: int
    total: int


@router.post("/examples")
def add_examples(
    session: OwnSession, body: ExampleBatch, store: TheStore, keep_secrets: KeepSecrets = False
) -> Receipt:
    """Answers once the examples are on disk. With ids, sending a batch again is safe."""
    return receive(store, session, body.examples, keep_secrets=keep_secrets)


@router.delete("/examples")
def delete_examples(session: OwnSession, period: Annotated[Period, Query()], service: TheService) -> Deleted:
    """By each example's time, or else by when it arrived. The versions stay as they are."""
    start = period.start.timestamp() if period.start else -math.inf
    end = period.end.timestamp() if period.end else math.inf
    if start > end:
        raise InputError("from: It must not be later than to.")
    store = service.store
    store.make_room_to_delete()
    deleted = store.examples.delete_between(session, start, end)
    service.janitor.scrub()
    return Deleted(deleted=deleted, total=store.sessions.example_count(session))


def receive(
    store: Store, session: str, items: Iterable[object], *, keep_secrets: bool, dry_run: bool = False
) -> Receipt:
    valid = {}
    reasons = {}
    for index, item in enumerate(items):
        try:
            valid[index] = read_entry(item)
        except ValidationError as error:
            reasons[index] = explain(error.errors())
    private, repeated, total = store.examples.add(session, valid, keep_secrets=keep_secrets, dry_run=dry_run)
    reasons |= {index: PRIVATE + kind for index, kind in private.items()}
    reasons |= dict.fromkeys(repeated, REPEATED)
    return Receipt(
        added=len(valid) - len(private) - len(repeated),
        total=total,
        skipped=[Skipped(index=index, reason=reason) for index, reason in sorted(reasons.items())],
        private=Counter(private.values()),
    )

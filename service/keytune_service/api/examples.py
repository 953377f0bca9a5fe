"""Posting what a person typed, looking through it, and deleting it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from keytune import Document, InputError
from keytune.data.chat_records import is_chat
from keytune.settings import explain
from keytune.sources.records.data_sets import check_text
from keytune_service.api.dependencies import MAX_INTEGER, OwnSession, TheService, TheStore
from keytune_service.api.description import refusals
from keytune_service.api.posted import (
    PostedChat,
    PostedCorrection,
    PostedText,
    Time,
    checked_size,
    read_chat,
    read_entry,
)
from keytune_service.api.service import Service
from keytune_service.store.examples import Incoming
from keytune_service.store.imports import Origin
from keytune_service.store.store import Store
from keytune_service.wire import Receipt, Skipped, StoredExample

MAX_EXAMPLES_A_POST = 100_000
PRIVATE = "private: "
REPEATED = "id: An example with this id is already stored"
REMOVED = "removed: This example was deleted for good"

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])

KeepSecrets = Annotated[bool, Query(description="Store what looks like a secret, unless it is forgotten.")]
_Other = Annotated[Any, Field(description="Anything else is skipped, with the reason.")]


class ExampleBatch(BaseModel):
    # Each item is validated by itself, since one bad item must not fail the batch.
    examples: list[Annotated[str | PostedText | PostedCorrection | PostedChat | _Other, SkipValidation]] = (
        Field(
            max_length=MAX_EXAMPLES_A_POST,
            examples=[
                ["see you at the gym", {"id": "m1", "text": "on my way", "time": "2026-01-31T18:04:05Z"}]
            ],
        )
    )


class Period(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt bound would delete everything

    start: Time | None = Field(None, alias="from", description="Included. ISO 8601 or Unix time.")
    end: Time | None = Field(None, alias="to", description="Not included.")


class Deleted(BaseModel):
    deleted: int
    total: int


class ExamplePage(BaseModel):
    examples: list[StoredExample]
    next: int | None = Field(description="The `before` of the next page. Null on the last.")


@router.post("/examples", responses=refusals(conflict="A quota is full."))
def add_examples(
    session: OwnSession, body: ExampleBatch, store: TheStore, keep_secrets: KeepSecrets = False
) -> Receipt:
    """Answers once the examples are on disk. With ids, sending a batch again is safe."""
    receipt, _ = receive(store, session, body.examples, keep_secrets=keep_secrets)
    return receipt


@router.get("/examples")
def list_examples(
    session: OwnSession,
    store: TheStore,
    q: Annotated[str, Query(max_length=1000, description="Only those that hold it, in any case.")] = "",
    before: Annotated[int, Query(ge=1, le=MAX_INTEGER, description="A page's `next`.")] = MAX_INTEGER,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> ExamplePage:
    """What is stored, from the last to arrive backwards."""
    found = list(islice(store.examples.search(session, q, before), limit + 1))
    return ExamplePage(examples=found[:limit], next=found[limit - 1].number if found[limit:] else None)


@router.delete("/examples/{number}")
def delete_example(
    session: OwnSession, number: Annotated[int, Path(ge=1, le=MAX_INTEGER)], service: TheService
) -> Deleted:
    """For good: no later import brings it back, nor a post with its id."""
    return deleting(service, session, lambda: service.store.delete.one(session, number))


@router.delete("/examples")
def delete_examples(session: OwnSession, period: Annotated[Period, Query()], service: TheService) -> Deleted:
    """By each example's time, or else by when it arrived. They go for good, as a single one does.

    **With neither `from` nor `to`, it deletes every example of the session.** Those can be stored again.
    """
    start = period.start.timestamp() if period.start else -math.inf
    end = period.end.timestamp() if period.end else math.inf
    if start > end:
        raise InputError("from: It must not be later than to.")
    return deleting(service, session, lambda: service.store.delete.between(session, start, end))


def deleting(service: Service, session: str, delete: Callable[[], int]) -> Deleted:
    """Answers once the text is wiped from the disk."""
    store = service.store
    store.make_room_to_delete()
    deleted = delete()
    service.worker.restart_if_outdated(session)
    service.janitor.scrub()
    return Deleted(deleted=deleted, total=store.sessions.example_count(session))


def receive(
    store: Store,
    session: str,
    items: Iterable[object],
    *,
    keep_secrets: bool,
    dry_run: bool = False,
    origin: Origin | None = None,
) -> tuple[Receipt, str | None]:
    """With an `origin`, the second is the import's id."""
    valid = {}
    reasons = {}
    takes_chats = store.takes_chats(session)
    for index, item in enumerate(items):
        try:
            valid[index] = _incoming(item, takes_chats)
        except InputError as error:
            reasons[index] = str(error)
        except ValidationError as error:
            reasons[index] = explain(error.errors())
    private, repeated, removed, total, import_id = store.examples.add(
        session, valid, keep_secrets=keep_secrets, dry_run=dry_run, origin=origin
    )
    reasons |= {index: PRIVATE + kind for index, kind in private.items()}
    reasons |= dict.fromkeys(repeated, REPEATED) | dict.fromkeys(removed, REMOVED)
    receipt = Receipt(
        added=len(valid) - len(private) - len(repeated) - len(removed),
        total=total,
        skipped=[Skipped(index=index, reason=reason) for index, reason in sorted(reasons.items())],
        private=Counter(private.values()),
    )
    return receipt, import_id


def _incoming(item: object, takes_chats: bool) -> Incoming:
    if isinstance(item, Incoming) and isinstance(item.example, Document):  # from an import
        return item._replace(example=checked_size(item.example))
    if not is_chat(item):
        if takes_chats:
            check_text(item)
        return read_entry(item)
    if not takes_chats:
        raise InputError("A keyboard's model learns from messages, and not from conversations.")
    return read_chat(item)

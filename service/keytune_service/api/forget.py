"""Forgetting a phrase, with a look first, and allowing it again."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from keytune import Example, KeytuneError, WriteError
from keytune.data.privacy import Screen
from keytune.text.folding import plain
from keytune_service.api.dependencies import Body, OwnSession, TheService, TheStore
from keytune_service.api.service import Service
from keytune_service.forgetting import MAX_NEAR, Forgetting
from keytune_service.wire import Forgotten

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])

_Phrase = Annotated[str, Field(min_length=1, max_length=1000, examples=["Marisol"])]


class ForgetRequest(Body):
    phrase: _Phrase
    also: list[_Phrase] = Field(
        [], max_length=MAX_NEAR, description="More to forget with it, as from `near`."
    )
    purge: bool = Field(False, description="Also delete the versions that `versions_may_know` would list.")
    spare: bool = Field(True, deprecated=True, description="Ignored: sparing is the only behaviour.")


class AllowRequest(Body):
    phrase: _Phrase


class Allowed(BaseModel):
    was_forgotten: bool = Field(description="Whether just this phrase was among the forgotten or removed.")
    allowed: bool = Field(description="False if a part of it is still forgotten.")


@router.post("/forget")
def forget(
    session: OwnSession,
    body: ForgetRequest,
    service: TheService,
    dry_run: Annotated[bool, Query(description="Say what would go, and change nothing.")] = False,
) -> Forgotten:
    """Delete the examples that hold the phrase, in any letter case, and leave it out from now on.

    **Every version that can have learned it is deleted** too, and a rebuild is queued. If nothing is known
    to have held the phrase, no version is deleted, and `versions_may_know` lists those that are in doubt.

    A blocked word stays in `block`. Block those of `base_suggests` first, so that the rebuild blocks them.
    """
    phrases = [body.phrase, *body.also]
    forgetting = Forgetting(service.store, service.worker, session, phrases, purge=body.purge)
    if dry_run:
        return forgetting.preview().model_copy(
            update={"base_suggests": _suggested(service, session, phrases)}
        )
    service.store.make_room_to_delete()
    try:
        forgotten = forgetting.carry_out()
    except WriteError:  # the disk has no room to log it all, so the bulk goes first
        service.store.events.delete_all(session)
        forgotten = forgetting.carry_out()
    service.suggesting.unload(session)
    service.generating.unload(session)
    service.janitor.scrub()
    return forgotten


def _suggested(service: Service, session: str, phrases: list[str]) -> list[str]:
    lists = service.store.words.lists(session)
    words = [word for word in map(plain, phrases) if not lists.blocks(word)]
    with suppress(KeytuneError):  # a damaged base is no reason to keep anyone from forgetting
        if not service.store.takes_chats(session):
            return service.predicting.submit(session, 0, lambda base: [*filter(base.offers, words)]).result()
    return []


@router.post("/allow")
def allow(session: OwnSession, body: AllowRequest, store: TheStore) -> Allowed:
    """Accept a forgotten phrase in later examples again, or the whole text of an example that was removed.

    The examples that were deleted come back only if they are sent again.
    """
    was_removed = store.removed.allow(session, body.phrase)
    was_forgotten = store.phrases.remove(session, body.phrase) or was_removed
    screen = Screen(store.phrases.all(session), keep_secrets=True)
    return Allowed(was_forgotten=was_forgotten, allowed=not screen.reason(Example(body.phrase)))

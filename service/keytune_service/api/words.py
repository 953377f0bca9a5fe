"""The words that a session's owner wants taught or blocked, and their personal dictionary."""

from fastapi import APIRouter

from keytune_service.api.dependencies import Body, OwnSession, TheService, TheStore
from keytune_service.wire import Words

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["words"])


class WordsRequest(Words, Body):
    """A list that is left out is emptied."""


@router.get("/words")
def get_words(session: OwnSession, store: TheStore) -> Words:
    return store.words.get(session)


@router.put("/words")
def put_words(session: OwnSession, body: WordsRequest, service: TheService) -> Words:
    """Replace all three lists. The answer has what is stored, which is no secret and no forgotten phrase.

    The next run applies them. If `teach` or `block` has changed, that run needs no new examples.
    """
    store = service.store
    store.make_room_to_delete()
    with store.transaction():
        store.sessions.require(session)
        words = store.words.put(session, body)
    service.janitor.scrub()
    return words

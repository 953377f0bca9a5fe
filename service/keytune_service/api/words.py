"""The words that a session's owner wants taught or blocked, and their personal dictionary."""

import io
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from keytune import InputError
from keytune.sources.word_lists.dictionary import entries_in
from keytune_service.api.dependencies import RAW_BODY, Body, OwnSession, TheService, TheStore
from keytune_service.api.file_ends import FileEnds, NotKept
from keytune_service.wire import DictionaryReceipt, Words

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
    A version that was taught a word which is now on no list `holds_deleted`.
    """
    store = service.store
    store.make_room_to_delete()
    with store.transaction():
        store.sessions.require(session)
        words = store.words.put(session, body)
    service.worker.restart_if_outdated(session)
    service.janitor.scrub()
    return words


async def _body(request: Request) -> FileEnds:
    ends = FileEnds()
    async for piece in request.stream():
        ends.append(piece)
    if not ends.size:
        raise InputError("The file is empty.")
    return ends


@router.post("/words/dictionary", openapi_extra=RAW_BODY)
def add_to_dictionary(
    session: OwnSession,
    body: Annotated[FileEnds, Depends(_body)],
    service: TheService,
    name: Annotated[str, Query(max_length=255, description="The file's. In a .csv, commas part words.")] = "",
) -> DictionaryReceipt:
    """A file as raw bytes: FUTO Keyboard's settings backup, Gboard's export, or text with an entry a line.

    Of a backup, only the personal dictionary is read.
    """
    try:
        entries = entries_in(io.BufferedReader(body), name)
    except NotKept:
        raise InputError("The zip file is too large to search. Unpack it, and give its dictionary.") from None
    except InputError as error:
        raise InputError(f"Cannot read the dictionary: {error}") from None
    with service.store.transaction():
        service.store.sessions.require(session)
        receipt = service.store.words.add_to_dictionary(session, entries)
    service.janitor.scrub()
    return receipt

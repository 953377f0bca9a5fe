"""The words that a session's owner wants taught or blocked, and their personal dictionary."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from keytune.data.example import final_text
from keytune.sources.refusals import errors_naming
from keytune.sources.word_lists.dictionary import entries_in
from keytune_service.api.dependencies import RAW_BODY, Body, OwnSession, TheService, TheStore
from keytune_service.api.description import refusals
from keytune_service.api.spool import SpooledBody
from keytune_service.wire import DictionaryReceipt, Words

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["words"])


class WordsRequest(Words, Body):
    """A list that is left out is emptied."""


class Blacklist(BaseModel):
    words: list[str] = Field(description="To enter one by one under Text Prediction, Word Blacklist.")


@router.get("/words")
def get_words(session: OwnSession, store: TheStore) -> Words:
    return store.words.get(session)


@router.put("/words")
def put_words(session: OwnSession, body: WordsRequest, service: TheService) -> Words:
    """Replace all three lists. The answer has what is stored. Only `block` takes a forgotten word.

    `predict` leaves a blocked word out at once. The next run applies the lists to the model.
    If `teach` or `block` has changed, that run needs no new examples.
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


@router.get("/words/blacklist", responses=refusals(conflict="The stored model is damaged."))
def get_blacklist(session: OwnSession, service: TheService) -> Blacklist:
    """The blocked words, for FUTO Keyboard's Word Blacklist. Only that stops the app's own dictionary.

    It matches exactly, so words come in each letter case, and with the endings of the examples and the base.
    """
    store = service.store
    lists = store.words.lists(session)
    if not lists.block:
        return Blacklist(words=[])
    examples = store.examples.up_to(session, store.examples.last_arrival(session))
    written = lists.blacklist(final_text(example) for _, example in examples)
    asked = service.predicting.submit(session, 0, lambda base: base.blacklist(lists.block, written))
    return Blacklist(words=asked.result())


@router.post("/words/dictionary", openapi_extra=RAW_BODY)
def add_to_dictionary(
    session: OwnSession,
    body: SpooledBody,
    service: TheService,
    name: Annotated[str, Query(max_length=255, description="The file's. In a .csv, commas part words.")] = "",
) -> DictionaryReceipt:
    """A file as raw bytes: FUTO Keyboard's settings backup, Gboard's export, or text with an entry a line.

    Of a backup, only the personal dictionary is read.
    """
    with errors_naming("the dictionary"):
        entries = entries_in(body, name)
    with service.store.transaction():
        service.store.sessions.require(session)
        receipt = service.store.words.add_to_dictionary(session, entries)
    service.janitor.scrub()
    return receipt

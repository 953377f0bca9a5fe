"""Importing a person's own file, listing what was imported, and taking an import back."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from keytune import (
    Correction,
    Document,
    Example,
    FileSummary,
    InputError,
    Parsed,
    parse_examples,
)
from keytune.corpus.languages import languages_of
from keytune.data.example import final_text
from keytune.sources import SenderQuestion
from keytune_service.api.dependencies import RAW_BODY, OwnSession, TheService, TheStore
from keytune_service.api.description import refusals
from keytune_service.api.examples import PRIVATE, REMOVED, REPEATED, Deleted, KeepSecrets, deleting, receive
from keytune_service.store.examples import Incoming
from keytune_service.store.imports import Origin
from keytune_service.wire import Import, Receipt

MAX_EXAMPLES_A_FILE = 1_000_000
_USED_SHOWN = 20
_PRIVATE_SHOWN = 100
_CHARACTERS_SHOWN = 300
_SENDERS_KEPT = 20

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])


class Withheld(BaseModel):
    text: str
    kind: str = Field(description="A key of `private`.")


class Preview(BaseModel):
    """Some of the file's own text, for its owner to check. A long example is cut short."""

    used: list[str] = Field(description=f"The first {_USED_SHOWN} examples that are added.")
    private: list[Withheld] = Field(description=f"The first {_PRIVATE_SHOWN} that are left out as private.")
    repeated: int = Field(description="How many are stored already.")
    removed: int = Field(0, description="How many were deleted for good, and stay out.")


class ImportReceipt(Receipt):
    id: str | None = Field(
        None,
        description="The import's, to take it back by. One that adds nothing has an id only if it holds "
        "another import's examples, and is not that same file again.",
    )
    senders: dict[str, int] = Field(description="Who wrote in the file, and how many messages each.")
    format: str | None = Field(description="What the file was read as. Null while a sender must be chosen.")
    files: list[FileSummary] = Field([], description="What became of the file, or of each in a zip file.")
    languages: dict[str, int] = Field({}, description="With a preview: the added examples by language.")
    unknown_languages: list[str] = Field(
        [], description="Those of `languages` that the session's base lacks."
    )
    preview: Preview | None = Field(None, description="If it was asked for, and no sender must be chosen.")


async def _body(request: Request) -> bytes:
    data = await request.body()
    if not data:
        raise InputError("The body is empty. Send the file as raw bytes.")
    return data


async def _senders(
    request: Request,
    sender: Annotated[
        str,
        Query(description="Whose messages to take, or `NAME in FILE` for one file. It may be repeated."),
    ] = "",
) -> list[str]:
    """The schema has a string, as clients were promised, and not a list."""
    return [name for name in request.query_params.getlist("sender") if name]


@router.post("/imports", openapi_extra=RAW_BODY, responses=refusals(conflict="A quota is full."))
def import_file(
    session: OwnSession,
    data: Annotated[bytes, Depends(_body)],
    store: TheStore,
    senders: Annotated[list[str], Depends(_senders)],
    name: Annotated[str, Query(max_length=255, description="The file's, as a hint to its format.")] = "",
    dry_run: Annotated[bool, Query(description="Answer as usual, but store nothing.")] = False,
    preview: Annotated[bool, Query(description="Quote some of what is used and left out.")] = False,
    keep_secrets: KeepSecrets = False,
    prompt_field: Annotated[
        list[str] | None,
        Query(max_length=16, description="A data set's column of prompts. Several are joined."),
    ] = None,
    answer_field: Annotated[str, Query(max_length=255, description="A data set's column of answers.")] = "",
) -> ImportReceipt:
    """A file as raw bytes. Importing it again, or a longer export of the same chat, adds only what is new."""
    chats = store.takes_chats(session)
    if (prompt_field or answer_field) and not chats:
        raise InputError("A keyboard's model learns from messages, and not from prompts and answers.")
    try:
        parsed = parse_examples(
            data,
            sender=senders,
            name=name or None,
            chats=chats,
            prompt_field=prompt_field,
            answer_field=answer_field,
        )
    except SenderQuestion as question:
        if not dry_run:
            raise
        total = store.sessions.example_count(session)
        return ImportReceipt(
            added=0,
            total=total,
            skipped=[],
            private={},
            senders=question.senders,
            format=None,
            files=question.files,
        )
    if len(parsed.examples) > MAX_EXAMPLES_A_FILE:
        raise InputError(f"The file has over {MAX_EXAMPLES_A_FILE:,} examples. Import its newest part.")
    named = (file for file in parsed.files if not file.sender_column)  # a guessed column's are no one's names
    chosen = list(dict.fromkeys(sender[:255] for file in named for sender in file.chosen))
    origin = Origin(name, parsed.format, chosen[:_SENDERS_KEPT])
    receipt, import_id = receive(
        store, session, _with_ids(parsed), keep_secrets=keep_secrets, dry_run=dry_run, origin=origin
    )
    answer = ImportReceipt(
        id=import_id, senders=parsed.senders, format=parsed.format, files=parsed.files, **dict(receipt)
    )
    if preview:
        _add_preview(answer, parsed.examples, store.sessions.languages(session))
    return answer


@router.get("/imports")
def list_imports(session: OwnSession, store: TheStore) -> list[Import]:
    """The newest first. An import is listed for as long as any example that it holds is stored."""
    return store.imports.all(session)


@router.delete("/imports/{import_id}")
def undo_import(session: OwnSession, import_id: str, service: TheService) -> Deleted:
    """Delete the examples that it added, but for those that a later import holds too."""
    return deleting(service, session, lambda: service.store.delete.of_import(session, import_id))


def _add_preview(
    answer: ImportReceipt, examples: Sequence[Example | Correction], known: Sequence[str]
) -> None:
    reasons = {skipped.index: skipped.reason for skipped in answer.skipped}
    used = [example for index, example in enumerate(examples) if index not in reasons]
    private = (
        Withheld(text=_quoted(examples[index]), kind=reason.removeprefix(PRIVATE))
        for index, reason in reasons.items()
        if reason.startswith(PRIVATE)
    )
    answer.preview = Preview(
        used=list(map(_quoted, used[:_USED_SHOWN])),
        private=list(islice(private, _PRIVATE_SHOWN)),
        repeated=sum(reason == REPEATED for reason in reasons.values()),
        removed=sum(reason == REMOVED for reason in reasons.values()),
    )
    languages = languages_of(used, known)
    answer.languages = languages.counts
    answer.unknown_languages = sorted(set(languages.foreign.values()))


def _quoted(example: Example | Correction) -> str:
    text = final_text(example)
    cut = text if len(text) <= _CHARACTERS_SHOWN else text[: _CHARACTERS_SHOWN - 1] + "…"
    return cut.encode(errors="replace").decode()  # a file's JSON can spell half of a surrogate pair


def _with_ids(parsed: Parsed) -> Iterator[dict[str, object] | Incoming]:
    """An id is the content, its time included, and how often it has come: "ok" twice stays two.

    Examples without a time are counted for each file, so that a copy of the file adds nothing.
    """
    examples = iter(parsed.examples)
    timed = Counter[str]()
    for file in parsed.files:
        untimed = Counter[str]()
        for example in islice(examples, file.used):
            occurrences = untimed if example.time is None else timed
            fields = asdict(example)
            # A chat without tools has the id that it had before chats could have any.
            values = [value for key, value in fields.items() if value or key != "tools"]
            content = hashlib.sha256(ascii(values).encode()).hexdigest()
            occurrences[content] += 1
            name = f"{content}:{occurrences[content]}"
            yield Incoming(name, example) if isinstance(example, Document) else fields | {"id": name}

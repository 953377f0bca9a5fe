"""Importing a person's own file: a chat export, a typing log, a table or plain text."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from keytune import Correction, Example, InputError, SenderError, parse_examples
from keytune_service.api.dependencies import RAW_BODY, OwnSession, TheStore
from keytune_service.api.examples import PRIVATE, REPEATED, KeepSecrets, receive
from keytune_service.wire import Receipt

MAX_EXAMPLES_A_FILE = 1_000_000
_USED_SHOWN = 20
_PRIVATE_SHOWN = 100
_CHARACTERS_SHOWN = 300

router = APIRouter(prefix="/v1/sessions/{session_id}", tags=["examples"])


class Withheld(BaseModel):
    text: str
    kind: str = Field(description="A key of `private`.")


class Preview(BaseModel):
    """Some of the file's own text, for its owner to check. A long example is cut short."""

    used: list[str] = Field(description=f"The first {_USED_SHOWN} examples that are added.")
    private: list[Withheld] = Field(description=f"The first {_PRIVATE_SHOWN} that are left out as private.")
    repeated: int = Field(description="How many are stored already.")


class ImportReceipt(Receipt):
    senders: dict[str, int] = Field(description="Who wrote in the file, and how many messages each.")
    format: str | None = Field(description="What the file was read as. Null while a sender must be chosen.")
    preview: Preview | None = Field(None, description="If it was asked for, and no sender must be chosen.")


async def _body(request: Request) -> bytes:
    data = await request.body()
    if not data:
        raise InputError("The body is empty. Send the file as raw bytes.")
    return data


@router.post("/imports", openapi_extra=RAW_BODY)
def import_file(
    session: OwnSession,
    data: Annotated[bytes, Depends(_body)],
    store: TheStore,
    sender: Annotated[str, Query(description="Whose messages to take from a chat.")] = "",
    dry_run: Annotated[bool, Query(description="Answer as usual, but store nothing.")] = False,
    preview: Annotated[bool, Query(description="Quote some of what is used and left out.")] = False,
    keep_secrets: KeepSecrets = False,
) -> ImportReceipt:
    """A file as raw bytes. Importing it again, or a longer export of the same chat, adds only what is new."""
    try:
        parsed = parse_examples(data, sender=sender or None)
    except SenderError as error:
        if sender or not dry_run:
            raise
        total = store.sessions.example_count(session)
        return ImportReceipt(added=0, total=total, skipped=[], private={}, senders=error.senders, format=None)
    if len(parsed.examples) > MAX_EXAMPLES_A_FILE:
        raise InputError(f"The file has over {MAX_EXAMPLES_A_FILE:,} examples. Import its newest part.")
    receipt = receive(store, session, _with_ids(parsed.examples), keep_secrets=keep_secrets, dry_run=dry_run)
    quoted = _preview(parsed.examples, receipt) if preview else None
    return ImportReceipt(senders=parsed.senders, format=parsed.format, preview=quoted, **dict(receipt))


def _preview(examples: Sequence[Example | Correction], receipt: Receipt) -> Preview:
    reasons = {skipped.index: skipped.reason for skipped in receipt.skipped}
    used = (_quoted(example) for index, example in enumerate(examples) if index not in reasons)
    private = (
        Withheld(text=_quoted(examples[index]), kind=reason.removeprefix(PRIVATE))
        for index, reason in reasons.items()
        if reason.startswith(PRIVATE)
    )
    return Preview(
        used=list(islice(used, _USED_SHOWN)),
        private=list(islice(private, _PRIVATE_SHOWN)),
        repeated=sum(reason == REPEATED for reason in reasons.values()),
    )


def _quoted(example: Example | Correction) -> str:
    text = example.text if isinstance(example, Example) else f"{example.context} {example.committed}".strip()
    cut = text if len(text) <= _CHARACTERS_SHOWN else text[: _CHARACTERS_SHOWN - 1] + "…"
    return cut.encode(errors="replace").decode()  # a file's JSON can spell half of a surrogate pair


def _with_ids(examples: Iterable[Example | Correction]) -> Iterator[dict[str, object]]:
    """An id is the content, its time included, and how often the file has had it: "ok" twice stays two."""
    occurrences = Counter[str]()
    for fields in map(asdict, examples):
        content = hashlib.sha256(ascii(list(fields.values())).encode()).hexdigest()
        occurrences[content] += 1
        yield fields | {"id": f"{content}:{occurrences[content]}"}

"""The forms in which a client may send an example."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from keytune import Correction, Document, Example, InputError
from keytune.data.chat_records import conversation_in
from keytune.data.documents import MAX_TURNS, UNWANTED, Unwanted
from keytune_service.store.examples import Incoming

MAX_TEXT = 100_000
MAX_CONTEXT = 10_000
MAX_WORD = 64

Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]
_Coordinate = Annotated[float, Field(ge=0, le=1)]
Tap = Annotated[list[_Coordinate], Field(min_length=2, max_length=2)]


class _Posted(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)

    id: str | None = Field(None, min_length=1, max_length=256, description="A repeated id is ignored.")
    time: Time | None = Field(None, description="ISO 8601 or Unix time. Without a zone, UTC.")
    locale: str | None = Field(None, max_length=64)

    @property
    def seconds(self) -> float | None:
        return self.time.timestamp() if self.time else None


class PostedText(_Posted):
    text: str = Field(min_length=1, max_length=MAX_TEXT, strict=True)

    def example(self) -> Example:
        return Example(self.text, self.locale, self.seconds)


class PostedCorrection(_Posted):
    context: str = Field(max_length=MAX_CONTEXT, strict=True, description="The text before the word.")
    typed: str = Field(max_length=MAX_WORD, strict=True, description="Empty if the word was only picked.")
    committed: str = Field(min_length=1, max_length=MAX_WORD, strict=True, description="The word to learn.")
    taps: tuple[tuple[_Coordinate, _Coordinate], ...] | None = Field(
        None, max_length=MAX_WORD, description="An [x, y] for each typed letter, from the top left."
    )
    importance: int = Field(
        0, ge=-1, le=3, description="-1 typed as it is, 0 corrected automatically, 1 picked, 3 insisted on."
    )

    @model_validator(mode="after")
    def _one_tap_a_letter(self) -> Self:
        if self.taps and len(self.taps) != len(self.typed):
            raise ValueError("taps needs one [x, y] for each character of typed")
        return self

    def example(self) -> Correction:
        return Correction(
            self.context, self.typed, self.committed, self.taps, self.importance, self.locale, self.seconds
        )


class PostedTurn(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None
    tool_calls: list[dict[str, Any]] | None = Field(None, description="As in OpenAI's API.")
    tool_call_id: str | None = Field(None, description="Of the call that a tool's result answers.")
    reasoning_content: str | None = None
    weight: int = Field(1, ge=0, le=1, description="With 0, an answer is only context.")


class PostedChat(_Posted):
    """For a session whose model is no keyboard's. The other forms that a file may have are taken too."""

    messages: list[PostedTurn] = Field(description=f"Up to {MAX_TURNS}, with {MAX_TEXT:,} characters in all.")
    tools: list[dict[str, Any]] | None = Field(None, description="As in OpenAI's API.")


def read_chat(item: object) -> Incoming:
    """Raises `ValidationError` or `InputError`."""
    posted = _Posted.model_validate(item if isinstance(item, dict) else {})
    conversation = conversation_in(item, posted.locale, posted.seconds)
    if isinstance(conversation, Unwanted):
        raise InputError(UNWANTED)
    if not conversation.answers:
        raise InputError("A conversation needs an answer by the assistant.")
    return Incoming(posted.id, checked_size(conversation))


def checked_size(document: Document) -> Document:
    if len(document.text) > MAX_TEXT:
        raise InputError(f"An example may have at most {MAX_TEXT:,} characters.")
    return document


def read_entry(item: object) -> Incoming:
    """Raises `ValidationError`."""
    fields = item if isinstance(item, dict) else {"text": item}
    is_text = "text" in fields or fields.keys().isdisjoint({"context", "typed", "committed"})
    posted = PostedText.model_validate(fields) if is_text else PostedCorrection.model_validate(fields)
    return Incoming(posted.id, posted.example())

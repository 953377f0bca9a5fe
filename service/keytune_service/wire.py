"""What the service answers with: the same types for the store, the routes and the client."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, computed_field

import keytune
from keytune import Phase, Report, RunStatus, Settings
from keytune.export.compatibility import NOT_A_KEYBOARDS
from keytune.keyboard.word_lists import MAX_BLOCKED, MAX_LENGTH, MAX_TAUGHT

QUOTA_FULL = "urn:keytune:quota-full"
DAMAGED = "urn:keytune:damaged"
TRY_AGAIN = "urn:keytune:try-again"
MAX_DICTIONARY = 1000
_AGAINST = "The version that it is judged against; 0 is the base. Null if 0.1.0 made it."


class Problem(BaseModel):
    type: str = Field(
        "about:blank",
        description=f"{QUOTA_FULL} until something is deleted, {TRY_AGAIN} where waiting will do, "
        f"and {DAMAGED} for a stored file that has changed.",
    )
    title: str
    status: int
    detail: str
    senders: dict[str, int] | None = Field(None, description="Whom to choose from, when an import needs one.")


class StoredModel(keytune.ModelInfo):
    id: str
    sha256: str
    session: str | None
    """The session that it is private to."""
    file_name: str = Field("", description="The name that it was uploaded under, if one was given.")
    created: datetime | None = Field(None, description="When it was uploaded, if that is known.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def takes_chats(self) -> bool:
        """Whether it is no keyboard's model, so that a session on it stores chats."""
        return self.keyboard_problems == [NOT_A_KEYBOARDS]

    def serves(self, session: str | None) -> bool:
        """Whether a session may see and use it. The owner, given as None, sees every model."""
        return session is None or self.session in (None, session)


class Session(BaseModel):
    id: str
    created: datetime
    model: str = Field(description="The base model's id.")
    example_count: int
    new_examples: int = Field(
        description="Examples that the current version has not been through, but for those whose `locale` "
        "its base lacks."
    )
    active_run: str | None = Field(description="The id of the run that is queued, running or paused.")
    current_version: int = Field(description="0 is the base.")
    bytes_used: int = Field(description="Its text, versions and private models.")
    keep_days: float | None = Field(description="For how long an example is kept after it arrives.")
    revoked: bool = Field(description="No token opens it but the owner's, until it is paired again.")
    words_pending: bool = Field(
        False, description="Whether the words to teach or to block are not those of the current version."
    )
    forgotten_phrases: int = Field(0, description="How many phrases it leaves out.")
    next_displaced: list[int] = Field([], description="The versions that one more would delete to make room.")
    holds_deleted: bool = Field(
        False,
        description="Whether the current version had examples or taught words that are now deleted. The next "
        "run then starts from the base, however few `new_examples` there are.",
    )


class NewSession(Session):
    token: str = Field(description="Opens this session alone. It is shown only once.")


class Skipped(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    added: int
    total: int
    skipped: list[Skipped]
    private: dict[str, int] = Field(description="How many of the skipped were private, by kind.")


class Import(BaseModel):
    id: str
    created: datetime
    name: str = Field(description="The file's. Empty if none was given, or it held a forgotten phrase.")
    format: str
    senders: list[str] = Field(description="Whose messages were taken.")
    examples: int = Field(description="How many of those that it added are still stored.")
    shared: int = Field(
        0, description="How many of these a later import holds too. Taking it back leaves them."
    )
    repeated: int = Field(
        0, description="How many more it holds that an earlier import added. They outlast that import."
    )


class StoredExample(BaseModel):
    number: int = Field(description="Rises with each example that arrives.")
    text: str = Field(description="Of a correction, its context and the committed word.")
    time: datetime | None
    locale: str | None
    import_id: str | None


class Run(BaseModel):
    id: str
    session: str
    created: datetime
    settings: Settings = Field(description="As they were asked for.")
    status: RunStatus
    phase: Phase | None = Field(description="Null once it has ended.")
    progress: float
    eta_s: float | None = Field(description="Seconds of training left.")
    report: Report | None
    error: str | None
    after_seq: int = Field(description="The `after` that replays its events from the first.")
    against: int | None = Field(None, description=_AGAINST)
    displaced: list[int] = Field([], description="The versions that were deleted to make room for its own.")


class VersionLists(BaseModel):
    """Of the words that are on the session's lists now, those that a version was made with."""

    teach: list[str]
    block: list[str]
    still_offered: list[str] = Field(
        description="Those of `block` that its weights offer at times. The app's Word Blacklist stops them."
    )
    dropped: int = Field(description="How many more it was made with, which have left their list since.")


class Version(BaseModel):
    version: int
    current: bool
    created: datetime = Field(description="When its run was asked for.")
    run: str
    model: str = Field(description="The id of its base.")
    sha256: str
    bytes: int = Field(description="Its model and adapter.")
    report: Report
    new_words: list[str] = Field(
        description="Words of the person's own that it was taught. Deleting any example empties the list."
    )
    passed_over: dict[str, str] = Field(
        {},
        description="Likewise, words that the model lacks and that it was not taught, each with the reason.",
    )
    lists: VersionLists | None = Field(
        None, description="Null if 0.1.1 made it with lists that have changed."
    )
    against: int | None = Field(None, description=_AGAINST)
    holds_deleted: bool = Field(
        False, description="Whether its run had examples or taught words that are now deleted."
    )


class Purged(BaseModel):
    versions: list[int] = Field(description="Those that were deleted.")
    current_version: int


Word = Annotated[str, Field(max_length=MAX_LENGTH + 1)]
_ListedWord = Annotated[str, Field(json_schema_extra={"maxLength": MAX_LENGTH + 1})]
"""`WordLists` checks its length and the list's, since its error can name the word."""


class Words(BaseModel):
    """They are the person's text, so no report or event has them."""

    teach: list[_ListedWord] = Field(
        [],
        json_schema_extra={"maxItems": MAX_TAUGHT},
        description="To offer after their first letters, whether or not an example has them.",
        examples=[["Marisol"]],
    )
    block: list[_ListedWord] = Field(
        [],
        json_schema_extra={"maxItems": MAX_BLOCKED},
        description="Never to suggest. A `*` at the end stands for any ending.",
        examples=[["damn*"]],
    )
    dictionary: list[Word] = Field(
        [],
        max_length=MAX_DICTIONARY,
        description="The keyboard's personal dictionary. Runs train and judge with it before the prompts.",
        examples=[["Oaxaca"]],
    )


class DictionaryReceipt(BaseModel):
    """What became of a file's words and phrases."""

    added: int
    repeated: int = Field(description="How many were in the dictionary already.")
    too_long: list[str] = Field(description=f"The start of each one that has over {MAX_LENGTH} characters.")
    private: int = Field(description="How many are forgotten, or look like a secret.")
    over_limit: int = Field(description=f"How many found no room among its {MAX_DICTIONARY:,} entries.")


def _unless_null(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Forgotten(BaseModel):
    deleted: int = Field(description="Examples that held the phrase.")
    total: int = Field(description="Examples that remain.")
    versions_deleted: int
    run: Run | None = Field(description="The rebuild, if one is queued.")
    versions_may_know: list[int] | None = _unless_null(
        "Versions that stay, as no stored text holds the phrase, but that may have learned it from text "
        "that was deleted earlier. `purge` in the request deletes them. Left out if there are none."
    )
    base_may_know: bool | None = _unless_null(
        "The base was tuned before, and keeps what it learned then. Only a dry run says so when it is false."
    )
    base_suggests: list[str] | None = _unless_null(
        "In a dry run: the phrases that the base knows as words, and suggests until they are blocked."
    )
    stay_blocked: list[str] | None = _unless_null(
        "Words of the `block` list that hold it. They stay there, readable, until they are taken off."
    )
    words_deleted: int | None = _unless_null(
        "In a dry run: entries of `teach` and `dictionary` that hold it."
    )
    sample: list[str] | None = _unless_null("In a dry run: the last few of the examples, each cut short.")
    near: list[str] | None = _unless_null(
        "In a dry run: spellings that would stay, with other accents, an ending, or one slip."
    )


class Suggestions(BaseModel):
    suggestions: list[keytune.Suggestion]


class SuggestionBar(keytune.Suggestions):
    """What a keyboard shows after a keystroke, and what its space bar would do."""


class Link(BaseModel):
    url: str = Field(description="Needs no header.")
    phone_url: str | None = Field(
        description="The same for another device. Null if the server knows no address but loopback."
    )
    qr: list[str] | None = Field(description="The rows of its QR code, 1 for dark, without the margin.")
    expires: datetime


class Address(BaseModel):
    """How to reach the server."""

    urls: list[str] = Field(description="The likeliest to work from another device come first.")
    fingerprint: str | None = Field(description="The SHA-256 of its certificate in DER, in hex.")


class Invitation(Address):
    code: str = Field(description="For `POST /v1/pair`, once. Letter case and dashes do not matter.")
    expires: datetime


class _Numbered(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True, frozen=True)

    seq: int = Field(description="Rises by one with each event of the session.")
    run: str


class StatusEvent(_Numbered, keytune.StatusEvent):
    __doc__ = keytune.StatusEvent.__doc__


class StepEvent(_Numbered, keytune.StepEvent):
    __doc__ = keytune.StepEvent.__doc__


class EvalEvent(_Numbered, keytune.EvalEvent):
    __doc__ = keytune.EvalEvent.__doc__


class NoticeEvent(_Numbered, keytune.NoticeEvent):
    __doc__ = keytune.NoticeEvent.__doc__


class DoneEvent(_Numbered, keytune.DoneEvent):
    __doc__ = keytune.DoneEvent.__doc__


Event = Annotated[StatusEvent | StepEvent | EvalEvent | NoticeEvent | DoneEvent, Field(discriminator="type")]


class Written(BaseModel):
    """An event of a streamed generation. It has one of these, and only the last event has no piece."""

    piece: str | None = None
    generation: keytune.Generation | None = None
    problem: Problem | None = None

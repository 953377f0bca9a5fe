"""The text that a model writes, piece by piece."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field, PlainSerializer

from keytune.chat.sampling import Sampler, Sampling
from keytune.data.tools import ToolCall
from keytune.engine.decoder import Decoder
from keytune.errors import Cancelled
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.tool_calls import parse_answer, settled

_HALF_CHARACTER = "\N{REPLACEMENT CHARACTER}"


class Call(BaseModel):
    """Of a tool."""

    name: str
    arguments: str = Field(description="A JSON object, as a string.")


def _as_object(call: ToolCall) -> Call:
    """A tuple would become a list."""
    return Call(name=call.name, arguments=call.arguments)


class Generation(BaseModel):
    text: str = Field(description="Without the prompt, a stop string or the calls of tools.")
    tokens: int = Field(description="How many the model wrote.")
    prompt_tokens: int
    finished: bool = Field(description="Whether the model ended the text, itself or with a stop string.")
    tool_calls: list[Annotated[ToolCall, PlainSerializer(_as_object)]] = Field(
        [], description="The calls that it makes of the conversation's tools."
    )


class Opening(NamedTuple):
    """A prompt, as the model gets it."""

    tokens: list[int]
    ends: Collection[int]
    """The tokens by which the model ends its text."""
    room: int
    """For tokens after it."""
    tools: Sequence[str] = ()


class Stream:
    """An iterator of pieces of text, which add up to its `generation.text`. It computes as it is read.

    A piece has whole characters, and no part of a stop string or of a tool's call. A call that is
    malformed or cut short is no call, and comes as text at the end.
    """

    def __init__(self, decoder: Decoder, tokenizer: Tokenizer, opening: Opening, sampling: Sampling) -> None:
        self.room = opening.room
        """The most tokens that can follow the prompt."""
        self._decoder = decoder
        self._tokenizer = tokenizer
        self._opening = opening
        self._sampling = sampling
        self._tokens: list[int] = []
        self._given = ""
        self._calls: Sequence[ToolCall] = ()
        self._finished = False
        self._closed = False
        self._pieces = self._write()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if self._closed:
            raise StopIteration
        return next(self._pieces)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Write no more. Any thread may call it, even while the prompt is being read."""
        self._closed = True

    @property
    def generation(self) -> Generation:
        """What it has given so far."""
        return Generation(
            text=self._given,
            tokens=len(self._tokens),
            prompt_tokens=len(self._opening.tokens),
            finished=self._finished,
            tool_calls=list(self._calls),
        )

    def _write(self) -> Iterator[str]:
        stops = self._sampling.stop
        tools = self._opening.tools
        text = ""
        with suppress(Cancelled):
            for token in self._chosen():
                self._tokens.append(token)
                text = self._tokenizer.written(self._tokens)
                whole = text.rstrip(_HALF_CHARACTER)
                if (end := _first(whole, stops)) < len(whole):
                    text = whole[:end]
                    self._finished = True
                    break
                yield from self._give(settled(whole[: _unfinished(whole, stops)], tools))
            content, self._calls = parse_answer(text, tools)
            yield from self._give(content)

    def _chosen(self) -> Iterator[int]:
        sampler = Sampler(self._sampling)
        known = len(self._tokenizer.pieces)  # the head may have more rows than there are tokens
        for _ in range(min(self._sampling.max_tokens, self.room)):
            logits = self._decoder.logits(self._opening.tokens + self._tokens, self._check_open)
            token = sampler.choose(logits[:known])
            if token in self._opening.ends:
                self._finished = True
                return
            yield token

    def _give(self, text: str) -> Iterator[str]:
        if piece := text[len(self._given) :]:
            self._given = text
            yield piece

    def _check_open(self) -> None:
        if self._closed:
            raise Cancelled


def _first(text: str, marks: Sequence[str]) -> int:
    """Where the first of them starts, or else the text's length."""
    return min((text.index(mark) for mark in marks if mark in text), default=len(text))


def _unfinished(text: str, marks: Sequence[str]) -> int:
    """Where the text's end could be the start of one, or else its length."""
    starts = range(max(0, len(text) - max(map(len, marks), default=0)), len(text))
    return next((at for at in starts if any(mark.startswith(text[at:]) for mark in marks)), len(text))

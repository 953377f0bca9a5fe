"""Text that a model writes after a prompt, or in answer to it."""

from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
from pydantic import BaseModel, Field

from keytune.data.documents import Conversation
from keytune.engine.branches import Branches, Prompt
from keytune.engine.network import Network
from keytune.errors import InputError, ModelError
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.machine import usable_threads
from keytune.model import StrPath, open_model
from keytune.tokenizers.chat_tokens import ChatTokenizer
from keytune.tokenizers.tokenizer import Tokenizer

MAX_LENGTH = 8192
"""In tokens, of the prompt and what follows it."""
_WIDTHS = 1, 32


class Generation(BaseModel):
    text: str = Field(description="Without the prompt.")
    tokens: int
    finished: bool = Field(description="Whether the model ended the text itself.")


def generate(
    prompt: str,
    *,
    model: StrPath | None = None,
    chat: bool = False,
    system: str | None = None,
    max_tokens: int = 128,
    temperature: float = 0.0,
    seed: int | None = None,
    threads: int | None = None,
) -> Generation:
    """Go on from a text, or with `chat`, answer it as the model's assistant.

    Args:
        system: a system message for the chat.
        temperature: 0 takes the likeliest token each time, and 1 samples as the model predicts.
        seed: makes sampling repeatable.
    """
    if max_tokens < 1 or (threads is not None and threads < 1):
        raise InputError("max_tokens and threads must be at least 1.")
    if not 0 <= temperature <= 100 or (seed or 0) < 0:
        raise InputError("temperature must be from 0 to 100, and seed must not be negative.")
    if system is not None and not chat:
        raise InputError("system: only a chat has a system message.")
    with open_model(model) as opened, Device(usable_threads(threads)) as device:
        tokenizer = opened.tokenizer
        context, stops = _chat(tokenizer, prompt, system) if chat else _text(tokenizer, prompt)
        limit = min(opened.shape.context, MAX_LENGTH)
        if len(context) >= limit:
            raise InputError(f"The prompt has {len(context):,} tokens, and the limit is {limit - 1:,}.")
        most = min(max_tokens, limit - len(context))
        branches = Branches(Network(device, opened.file, opened.shape), len(context) + most, _WIDTHS)
        chooser = _Chooser(len(tokenizer.pieces), temperature, np.random.default_rng(seed))
        tokens = list(islice(_written(branches, context, stops, chooser), most))
    return Generation(text=tokenizer.written(tokens), tokens=len(tokens), finished=len(tokens) < most)


class _Chooser:
    """The head may have more rows than there are tokens."""

    def __init__(self, tokens: int, temperature: float, rng: np.random.Generator) -> None:
        self._tokens = tokens
        self._temperature = temperature
        self._rng = rng

    def choose(self, logits: Floats) -> int:
        if not np.isfinite(logits).all():
            raise ModelError("The model's weights are unusable: it cannot continue a text.")
        noise = self._temperature * self._rng.gumbel(size=self._tokens) if self._temperature else 0
        return int((logits[: self._tokens] + noise).argmax())


def _written(
    branches: Branches, context: list[int], stops: Collection[int], chooser: _Chooser
) -> Iterator[int]:
    slots, logits = branches.start([Prompt(context).path()])
    while (token := chooser.choose(logits[0])) not in stops:
        yield token
        slots, logits = branches.grow([(slots[0], token)])


def _text(tokenizer: Tokenizer, prompt: str) -> tuple[list[int], set[int]]:
    """The prompt's tokens, and those that end the text."""
    return tokenizer.prompt(prompt), tokenizer.stops


def _chat(tokenizer: Tokenizer, prompt: str, system: str | None) -> tuple[list[int], set[int]]:
    if not isinstance(tokenizer, ChatTokenizer):
        raise InputError("A keyboard's model cannot chat. Leave out chat, or give another model.")
    turns = [("user", prompt)] if system is None else [("system", system), ("user", prompt)]
    return tokenizer.chat_prompt(Conversation(turns)), tokenizer.stops | {tokenizer.answer_end}

"""Asking a model: it goes on from a text, or answers in a conversation."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

from keytune.chat.generation import Generation, Opening, Stream
from keytune.chat.sampling import sampling_from
from keytune.converting.adapters import read_adapter, starter_of_adapter
from keytune.data.documents import Conversation
from keytune.data.turns import AnyTurn
from keytune.engine.decoder import Decoder
from keytune.engine.network import Network
from keytune.errors import InputError
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import StrPath, open_model
from keytune.tokenizers.chat_tokens import ChatTokenizer

MAX_LENGTH = 8192
"""In tokens, of the prompt and what follows it."""
MAX_CHARACTERS = 16 * MAX_LENGTH
"""Of a prompt. A longer one is refused before it is cut into tokens."""

Messages = Iterable[AnyTurn]
Prompt = str | Conversation | Messages
Tools = Sequence[Mapping[str, Any]]


def generate(
    prompt: Prompt,
    *,
    model: StrPath | None = None,
    adapter: StrPath | None = None,
    chat: bool = False,
    system: str | None = None,
    tools: Tools | None = None,
    threads: int | None = None,
    **sampling: Any,
) -> Generation:
    """Load a model, and call `Generator.generate` once.

    Args:
        chat: take a text as a user's message, and answer it as the model's assistant.
        system: a system message for that chat.
    """
    sampling_from(sampling)  # a mistake need not wait for the model
    if system is not None and not chat:
        raise InputError("system: only a chat has a system message.")
    if chat:
        said = [("user", prompt)] if isinstance(prompt, str) else prompt
        prompt = said if system is None else _after(system, said)
    with Generator(model, adapter, threads) as generator:
        return generator.generate(prompt, tools=tools, **sampling)


def _after(system: str, said: Conversation | Messages) -> Messages:
    if isinstance(said, Conversation):
        raise InputError("system: give it as the conversation's first message.")
    return [("system", system), *said]


class Generator:
    """A context manager that keeps a model loaded. For one thread at a time.

    What a prompt shares with the start of the last text is not computed again, so a conversation's next turn
    costs only its new tokens.

    Args:
        model: a GGUF. By default, the starter.
        adapter: a LoRA for that model, as a GGUF or PEFT's folder.
        threads: the most to use. By default, the available cores, up to 8.
    """

    def __init__(
        self, model: StrPath | None = None, adapter: StrPath | None = None, threads: int | None = None
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError("threads must be at least 1.")
        if model is None and adapter is not None:
            model = starter_of_adapter(Path(adapter))
        with ExitStack() as stack:
            opened = stack.enter_context(open_model(model))
            lora = None if adapter is None else read_adapter(Path(adapter), opened.shape)
            device = stack.enter_context(Device(usable_threads(threads)))
            network = Network(device, opened.file, opened.shape, lora)
            opened.file.close()  # so that it can be replaced or deleted
            self._decoder: Decoder | None = stack.enter_context(closing(Decoder(network)))
            self._tokenizer = opened.tokenizer
            self._limit = min(opened.shape.context, MAX_LENGTH)
            self._streams = WeakSet[Stream]()
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for stream in self._streams:
            stream.close()
        self._decoder = None
        self._resources.close()

    def generate(self, prompt: Prompt, *, tools: Tools | None = None, **sampling: Any) -> Generation:
        """Go on from a text, or answer a `Conversation` or a list of messages as the model's assistant.

        Args:
            tools: the functions that the answer may call, as OpenAI's API describes them.
            sampling: the fields of `Sampling`.
        """
        stream = self.stream(prompt, tools=tools, **sampling)
        deque(stream, maxlen=0)
        return stream.generation

    def stream(self, prompt: Prompt, *, tools: Tools | None = None, **sampling: Any) -> Stream:
        """`generate`, piece by piece. A bad prompt or option is refused at once."""
        if not self._decoder:
            raise InputError("This Generator is closed. Use it inside its `with` block.")
        options = sampling_from(sampling)
        opening = self._text(prompt, tools) if isinstance(prompt, str) else self._chat(prompt, tools)
        if opening.room < 1:
            raise InputError(
                f"The prompt has {len(opening.tokens):,} tokens, and the limit is {self._limit - 1:,}."
            )
        stream = Stream(self._decoder, self._tokenizer, opening, options)
        self._streams.add(stream)
        return stream

    def _text(self, text: str, tools: Tools | None) -> Opening:
        if tools:
            raise InputError("tools: only a conversation has tools. Give messages in place of a text.")
        _check_size(text)
        tokens = self._tokenizer.prompt(text)
        return Opening(tokens, self._tokenizer.stops, self._limit - len(tokens))

    def _chat(self, said: Conversation | Messages, tools: Tools | None) -> Opening:
        tokenizer = self._tokenizer
        if not isinstance(tokenizer, ChatTokenizer):
            raise InputError("A keyboard's model cannot chat. Give it a plain text, or give another model.")
        if not isinstance(said, Conversation | Iterable) or isinstance(said, bytes | Mapping):
            raise InputError(f"A prompt must be a string or a list of messages, not {type(said).__name__}.")
        if isinstance(said, Conversation):
            conversation = said if tools is None else Conversation(said.turns, tools=tools)
        else:
            conversation = Conversation(said, tools=tools)
        if not conversation.turns:
            raise InputError("A conversation needs at least one message.")
        _check_size(conversation.text)
        tokens = tokenizer.chat_prompt(conversation)
        ends = tokenizer.stops | {tokenizer.answer_end}
        return Opening(tokens, ends, self._limit - len(tokens), conversation.tools)


def _check_size(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The prompt has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")

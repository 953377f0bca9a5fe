"""General prompts with the base's own answers: some to train on, and others to measure the harm by."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

from keytune.chat.answering import Ask, answers_to
from keytune.data.batch import Window
from keytune.data.documents import Conversation
from keytune.engine.network import Network
from keytune.errors import ChatRefused
from keytune.tokenizers.chat_tokens import ChatTokenizer

_ANSWER_TOKENS = 16  # a task takes an answer over from its start
_MEASURED_EVERY = 4  # prompts. Those are never trained on


@dataclass(frozen=True)
class GeneralPrompts:
    measured: list[Ask]
    replayed: list[Ask]

    @classmethod
    def of(cls, tokenizer: ChatTokenizer, context: int) -> "GeneralPrompts":
        """Those that fit a row."""
        texts = files(__package__).joinpath("general_prompts.txt").read_text("utf-8").splitlines()
        prompts = (_tokens(text, tokenizer) for text in texts)
        asks = [
            Ask(prompt, min(_ANSWER_TOKENS, context - len(prompt)))
            for prompt in prompts
            if len(prompt) < context
        ]
        replayed = [ask for number, ask in enumerate(asks) if number % _MEASURED_EVERY]
        return cls(asks[::_MEASURED_EVERY], replayed)


def answered(
    asks: Sequence[Ask], network: Network, tokenizer: ChatTokenizer, check_cancel: Callable[[], None]
) -> Iterator[Window]:
    """Each prompt with the network's answer."""
    return map(Ask.window, asks, answers_to(asks, network, tokenizer, check_cancel))


def _tokens(text: str, tokenizer: ChatTokenizer) -> list[int]:
    """A model that cannot chat goes on from the text."""
    with suppress(ChatRefused):
        return tokenizer.chat_prompt(Conversation([("user", text)]))
    return tokenizer.prompt(f"{text}\n")

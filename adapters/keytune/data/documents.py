"""Examples that a model learns whole, line ends and all: documents, and conversations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from keytune.data.example import Example
from keytune.data.tools import ToolCall, tools_in
from keytune.data.turns import AnyTurn, Role, Turn, linked, turn_in
from keytune.errors import InputError

__all__ = ["MAX_TURNS", "UNWANTED", "Conversation", "Document", "Preference", "ToolCall", "Turn", "Unwanted"]

MAX_TURNS = 500
UNWANTED = "An answer that is marked as unwanted is not learned."

AnyTools = str | Iterable[str | Mapping[str, object]] | None
Said = str | Mapping[str, object] | Turn | Iterable[AnyTurn]
"""A text, a message, or a list of messages."""


@dataclass(frozen=True, slots=True)
class Document(Example):
    """A text for a model that is no keyboard's. All of it is learned, and then its end."""


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Conversation(Document):
    """A chat, of which the assistant's answers are learned. Its `text` is all that was said, and the tools.

    A turn is a pair of a role and its content, or a message as OpenAI's API has it.
    """

    turns: tuple[Turn, ...] = ()
    tools: tuple[str, ...] = ()
    """Each as JSON, in OpenAI's shape."""

    def __init__(
        self,
        turns: Iterable[AnyTurn],
        locale: str | None = None,
        time: float | None = None,
        *,
        tools: AnyTools = None,
    ) -> None:
        given = list(turns)
        if len(given) > MAX_TURNS:
            raise InputError(f"A conversation may have at most {MAX_TURNS} messages.")
        object.__setattr__(self, "turns", tuple(linked(map(turn_in, given))))
        object.__setattr__(self, "tools", tools_in(tools))
        Example.__init__(self, "\n".join([*_texts(self.turns), *self.tools]), locale, time)

    @property
    def answers(self) -> list[int]:
        """Which of the turns are to be learned. An answer needs something before it."""
        return [
            number for number, turn in enumerate(self.turns) if number and turn.is_answer and turn.learned
        ]

    def before(self, number: int) -> "Conversation":
        """The turns before that one, with the tools."""
        return Conversation(self.turns[:number], self.locale, self.time, tools=self.tools)

    def __repr__(self) -> str:
        """A checkpoint knows its chats by a digest of this, so it names only what the chat has."""
        names = ["text", "locale", "time", "turns", *(["tools"] if self.tools else [])]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


@dataclass(frozen=True, slots=True, init=False)
class Preference(Conversation):
    """The conversation with the chosen answer. Its `text` ends with the rejected one.

    Each part is a text, a message or a list of messages. Answers within the prompt are only context.
    """

    rejected: Conversation = field(init=False)
    """The same prompt, with the rejected answer."""
    prompt_turns: int = field(init=False)
    """How many turns the two share."""

    def __init__(
        self,
        prompt: Said,
        chosen: Said,
        rejected: Said,
        locale: str | None = None,
        time: float | None = None,
        *,
        tools: AnyTools = None,
    ) -> None:
        shared = [turn._replace(learned=turn.role != "assistant") for turn in _turns(prompt, "user")]
        Conversation.__init__(self, shared + _turns(chosen, "assistant"), locale, time, tools=tools)
        other = Conversation(shared + _turns(rejected, "assistant"), locale, time, tools=self.tools)
        if not (shared and self.answers and other.answers):
            raise InputError("A preference needs a prompt, a chosen answer and a rejected one.")
        object.__setattr__(self, "rejected", other)
        object.__setattr__(self, "prompt_turns", len(shared))
        object.__setattr__(self, "text", "\n".join([self.text, *_texts(other.turns[len(shared) :])]))


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Unwanted(Conversation):
    """Stands for a chat whose data set marks its answer as a bad one. It keeps nothing of that chat."""

    def __init__(self) -> None:
        Conversation.__init__(self, ())


def _texts(turns: Iterable[Turn]) -> list[str]:
    return [text for turn in turns for text in turn.texts]


def _turns(said: Said, role: Role) -> list[Turn]:
    if isinstance(said, str):
        return [Turn(role, said)]
    return [turn_in(said)] if isinstance(said, Mapping | Turn) else list(map(turn_in, said))

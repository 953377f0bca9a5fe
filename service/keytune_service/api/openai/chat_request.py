"""A request for a chat completion, and what the generator is given for it."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from keytune import InputError, Sampling
from keytune.data.documents import MAX_TURNS
from keytune.data.tools import tools_in
from keytune_service.api.dependencies import MAX_INTEGER
from keytune_service.api.openai.errors import Refusal, unsupported
from keytune_service.api.openai.options import Json, Options

_Stops = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=256)]],
    Field(max_length=4),
    BeforeValidator(lambda stop: [stop] if isinstance(stop, str) else stop),
]


class _StreamOptions(Options):
    include_usage: bool = False
    include_obfuscation: bool = True
    """True is OpenAI's default, and false is what keytune does."""


class ChatRequest(Options):
    DEFAULTS: ClassVar[Json] = {
        "frequency_penalty": 0,
        "logit_bias": {},
        "logprobs": False,
        "metadata": {},
        "modalities": ["text"],
        "n": 1,
        "presence_penalty": 0,
        "reasoning_effort": "medium",
        "response_format": {"type": "text"},
        "service_tier": "auto",
        "store": False,
        "top_logprobs": 0,
        "verbosity": "medium",
    }

    model: str = Field(max_length=256)
    messages: list[Json] = Field(min_length=1, max_length=MAX_TURNS)
    max_completion_tokens: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=1)
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    stop: _Stops = Field([])
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stream: bool = False
    stream_options: _StreamOptions | None = None
    tools: list[Json] = Field([])
    tool_choice: Literal["auto", "none"] = "auto"
    parallel_tool_calls: bool = True

    def sampling(self) -> Sampling:
        """With no limit, the model may fill its context."""
        return Sampling(
            max_tokens=self.max_completion_tokens or self.max_tokens or MAX_INTEGER,
            temperature=self.temperature,
            top_p=self.top_p,
            stop=self.stop,
            seed=None if self.seed is None else self.seed % 2**64,
        )

    def offered_tools(self) -> list[Json]:
        try:
            tools_in(self.tools)
        except InputError as error:
            raise Refusal("tools", str(error)) from None
        for number, tool in enumerate(self.tools):
            if tool.get("function", tool).get("strict"):  # nothing holds the model to a schema
                raise unsupported(f"tools[{number}].function.strict")
        return self.tools if self.tool_choice == "auto" else []

    def streams_usage(self) -> bool:
        if self.stream_options and not self.stream:
            raise Refusal("stream_options", "It needs `stream` to be true.")
        return bool(self.stream_options and self.stream_options.include_usage)

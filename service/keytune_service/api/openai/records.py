"""Stored examples and calls of tools, in the shapes that OpenAI has for them."""

import json
from collections.abc import Iterable

from keytune import Conversation, Correction, Example, Preference, ToolCall
from keytune.data.documents import Turn
from keytune.data.example import final_text
from keytune_service.api.openai.options import Json


def record_of(example: Example | Correction) -> Json:
    """A line of a training file, which reads as the same example again."""
    if not isinstance(example, Conversation):
        return {"text": final_text(example)}
    tools = {"tools": list(map(json.loads, example.tools))} if example.tools else {}
    if not isinstance(example, Preference):
        return {"messages": _messages(example.turns)} | tools
    shared = example.prompt_turns
    prompt = (turn._replace(learned=True) for turn in example.turns[:shared])  # their place says that
    return {
        "input": {"messages": _messages(prompt)} | tools,
        "preferred_output": _messages(example.turns[shared:]),
        "non_preferred_output": _messages(example.rejected.turns[shared:]),
    }


def call_of(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _messages(turns: Iterable[Turn]) -> list[Json]:
    return list(map(_message, turns))


def _message(turn: Turn) -> Json:
    more = {
        "reasoning_content": turn.reasoning,
        "tool_calls": list(map(call_of, turn.tool_calls)),
        "tool_call_id": turn.tool_call_id,
    }
    message: Json = {"role": turn.role, "content": turn.content}
    message |= {name: value for name, value in more.items() if value}
    return message | {"weight": 0} if turn.role == "assistant" and not turn.learned else message

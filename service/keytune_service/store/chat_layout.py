"""Where the parts of a conversation lie in its text.

The store keeps the text once, where the quota and the search see all of it, and beside it only the lengths.
A plain chat is a list of `[role, length]`. A turn with more has an object as its third item, and a chat with
tools or a rejected answer is an object.
"""

import io
from typing import Any

from keytune import Conversation, Preference, ToolCall
from keytune.data.turns import Turn


def layout_of(chat: Conversation) -> object:
    turns = list(map(_layout_of_turn, chat.turns))
    more: dict[str, object] = {"tools": list(map(len, chat.tools))} if chat.tools else {}
    if isinstance(chat, Preference):
        rejected = chat.rejected.turns[chat.prompt_turns :]
        more |= {"prompt_turns": chat.prompt_turns, "rejected": list(map(_layout_of_turn, rejected))}
    return {"turns": turns, **more} if more else turns


def conversation_from(layout: Any, text: str, locale: str | None, time: float | None) -> Conversation:
    layout = layout if isinstance(layout, dict) else {"turns": layout}
    parts = _Parts(text)
    turns = [parts.turn(*each) for each in layout["turns"]]
    tools = list(map(parts.take, layout.get("tools", ())))
    if "rejected" not in layout:
        return Conversation(turns, locale, time, tools=tools)
    rejected = [parts.turn(*each) for each in layout["rejected"]]
    shared = layout["prompt_turns"]
    return Preference(turns[:shared], turns[shared:], rejected, locale, time, tools=tools)


def _layout_of_turn(turn: Turn) -> list[object]:
    known = {
        "reasoning": len(turn.reasoning),
        "calls": [(len(name), len(arguments), call_id) for name, arguments, call_id in turn.tool_calls],
        "unlearned": not turn.learned,
        "call_id": turn.tool_call_id,
    }
    more = {key: value for key, value in known.items() if value}
    return [turn.role, len(turn.content), *([more] if more else [])]


class _Parts:
    """They come in the text's order, with one character between them."""

    def __init__(self, text: str) -> None:
        self._text = io.StringIO(text, newline="")

    def take(self, length: int) -> str:
        return self._text.read(length + 1)[:length]

    def turn(self, role: Any, length: int, more: dict[str, Any] | None = None) -> Turn:
        more = more or {}
        reasoning = self.take(more["reasoning"]) if "reasoning" in more else ""
        content = self.take(length)
        calls = tuple(
            ToolCall(self.take(name), self.take(arguments), call_id)
            for name, arguments, call_id in more.get("calls", ())
        )
        return Turn(role, content, calls, reasoning, "unlearned" not in more, more.get("call_id", ""))

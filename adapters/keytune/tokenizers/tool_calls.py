"""From what a model wrote to its text and its calls of tools.

These are the forms:

    <tool_call>{"name": "f", "arguments": {}}</tool_call>    Qwen's, and ours where a template has none
    {"name": "f", "parameters": {}}                          Llama 3's, as the whole answer
    [TOOL_CALLS][{"name": "f", "arguments": {}}]             Mistral's
    [TOOL_CALLS]f[ARGS]{}                                    Mistral's since 2025
"""

import json
import re
from collections.abc import Iterable

from keytune.data.tools import ToolCall, calls_in, names_of
from keytune.errors import InputError

CALL, CALL_END = "<tool_call>", "</tool_call>"
_OPENERS = CALL, "[TOOL_CALLS]", "<|python_tag|>"
CALL_MARKS = *_OPENERS, CALL_END, "[CALL_ID]", "[ARGS]"
"""A vocabulary may have these as special tokens. An answer's text must still show them."""

_START = re.compile("|".join([*map(re.escape, _OPENERS), r"\A(?=\s*\{)"]))
_LEAD = re.compile(r"(?:([^\[\]{}]{1,128})(?:\[CALL_ID\]\w*)?\[ARGS\])?\s*")
_END = re.compile(rf"(?:\s*{CALL_END})?")


def parse_answer(text: str, tools: Iterable[object]) -> tuple[str, tuple[ToolCall, ...]]:
    """Its content, and its calls, which have no ids. What is no valid call of one of the tools stays text."""
    names = names_of(tools)
    content = ""
    calls: list[ToolCall] = []
    taken = 0
    for start in _START.finditer(text, max(0, text.find("</think>"))):  # reasoning may draft a call
        if start.start() < taken:
            continue
        found, end = _calls_at(text, start.end())
        is_whole = start[0] or not text[end:].strip()
        if found and is_whole and all(call.name in names for call in found):
            content += text[taken : start.start()].rstrip()
            calls += (call._replace(id="") for call in found)
            taken = end
    return ((content + text[taken:]).rstrip(), tuple(calls)) if calls else (text, ())


def settled(text: str, tools: Iterable[object]) -> str:
    """The start of an unfinished answer that `parse_answer` will give as content, however it goes on.

    A stream sends that much, and the rest of the content once the answer has ended.
    """
    if not list(tools):
        return text
    start = _START.search(text)
    begun = (size for mark in _OPENERS for size in range(1, len(mark)) if text.endswith(mark[:size]))
    return text[: start.start() if start else len(text) - max(begun, default=0)].rstrip()


def _calls_at(text: str, place: int) -> tuple[tuple[ToolCall, ...], int]:
    """And where they end."""
    lead = _LEAD.match(text, place)
    assert lead is not None
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, lead.end())
        calls = calls_in({"name": lead[1].strip(), "arguments": value} if lead[1] else value)
    except (ValueError, RecursionError, InputError):
        return (), place
    closing = _END.match(text, end)
    assert closing is not None
    return calls, closing.end()

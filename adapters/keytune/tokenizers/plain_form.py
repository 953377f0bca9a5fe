"""Tools, their calls and results, and reasoning as plain messages, for a template that would drop them.

The tags are those of Hermes and Qwen, which other programs can read too.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from keytune.data.turns import Turn
from keytune.tokenizers.tool_calls import CALL, CALL_END

_RESULT, _RESULT_END = "<tool_response>", "</tool_response>"
TOOL_TAGS = CALL, CALL_END, _RESULT, _RESULT_END
_TOOLS = """\
You can call these tools:
<tools>
%s
</tools>
To call one, write:
<tool_call>
{"name": NAME, "arguments": ARGUMENTS}
</tool_call>"""


def with_plain_reasoning(turn: Turn) -> Turn:
    if not turn.reasoning:
        return turn
    return turn._replace(
        content=f"<think>\n{turn.reasoning.strip()}\n</think>\n\n{turn.content}", reasoning=""
    )


def with_plain_calls(turns: Sequence[Turn]) -> Iterator[Turn]:
    """The results of one message's calls become one message of the user's."""
    for are_results, group in groupby(turns, lambda turn: turn.role == "tool"):
        if are_results:
            yield Turn("user", "\n".join(f"{_RESULT}\n{turn.content}\n{_RESULT_END}" for turn in group))
        else:
            yield from map(_with_plain_calls, group)


def with_plain_tools(turns: Sequence[Turn], tools: Sequence[str], *, takes_system: bool) -> list[Turn]:
    """They end the system message. For a template that takes none, they start the first message."""
    listed = _TOOLS % "\n".join(tools)
    if turns and turns[0].role == "system":
        return [Turn("system", f"{turns[0].content}\n\n{listed}"), *turns[1:]]
    if takes_system or not turns:
        return [Turn("system", listed), *turns]
    return [turns[0]._replace(content=f"{listed}\n\n{turns[0].content}"), *turns[1:]]


def _with_plain_calls(turn: Turn) -> Turn:
    calls = (
        f'{CALL}\n{{"name": {json.dumps(name, ensure_ascii=False)}, "arguments": {arguments}}}\n{CALL_END}'
        for name, arguments, _ in turn.tool_calls
    )
    return turn._replace(content="\n".join(filter(None, [turn.content, *calls])), tool_calls=())

"""The text of prompts and answers: as a model's template writes them, with whatever it would drop put in."""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from keytune.data.tools import ToolCall
from keytune.data.turns import Turn
from keytune.errors import ChatRefused, ModelError
from keytune.tokenizers.chat_template import ChatTemplate
from keytune.tokenizers.plain_form import with_plain_calls, with_plain_reasoning, with_plain_tools

_QUESTION, _ANSWER = Turn("user", "Question"), Turn("assistant", "PROBE")
_FUNCTION = {"name": "probe", "description": "PROBE_TOOL", "parameters": {"type": "object", "properties": {}}}
_TOOL = json.dumps({"type": "function", "function": _FUNCTION})
_CALL = Turn("assistant", "", (ToolCall("probe", '{"a": "PROBE_CALL"}', "call00001"),))
_RESULT = Turn("tool", "PROBE_RESULT", tool_call_id="call00001")
_TEXT_BESIDE_A_CALL = "The model's chat template has no place for text or reasoning beside a tool's call."


class ChatFormat:
    """What a template knows is found by trying it, and only once a conversation needs that."""

    def __init__(self, template: ChatTemplate) -> None:
        self._template = template

    def prompt(self, turns: Sequence[Turn], tools: Sequence[str]) -> str:
        """Up to where the assistant's next answer starts."""
        return self._render(turns, tools, asking=True)

    def answer(self, turns: Sequence[Turn], tools: Sequence[str], prompt: str) -> str:
        """The last turn as it follows its `prompt`. It may go on past the answer's end token."""
        (last,) = self._writable(turns[-1:])
        # Once there is an answer, Mistral's template drops the system message, and DeepSeek's the reasoning.
        written = _rest(self._render(turns, tools, asking=False), prompt, last)
        if not written and (last.tool_calls or last.reasoning):
            alone = self._render([_QUESTION, last], tools, asking=False)
            written = _rest(alone, self.prompt([_QUESTION], tools), last)
        if not written and last.tool_calls:
            raise ChatRefused(_TEXT_BESIDE_A_CALL)
        return written or self._answer_lead + with_plain_reasoning(last).content

    def after_an_answer(self) -> str:
        return self._template.render([_QUESTION, _ANSWER], asking=False).rpartition(_ANSWER.content)[2]

    def _render(self, turns: Sequence[Turn], tools: Sequence[str], *, asking: bool) -> str:
        turns = self._writable(turns)
        if tools and not self._knows_tools:
            turns, tools = with_plain_tools(turns, tools, takes_system=self._takes_system), ()
        return self._template.render(turns, asking=asking, tools=tools)

    def _writable(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        if any(turn.reasoning for turn in turns) and not self._knows_reasoning:
            turns = list(map(with_plain_reasoning, turns))
        if any(turn.tool_calls or turn.role == "tool" for turn in turns) and not self._knows_tools:
            turns = list(with_plain_calls(turns))
        return turns

    @cached_property
    def _knows_tools(self) -> bool:
        written = self._tried([_QUESTION, _CALL, _RESULT], [_TOOL])
        return all(f"PROBE_{part}" in written for part in ("TOOL", "CALL", "RESULT"))

    @cached_property
    def _knows_reasoning(self) -> bool:
        return "PROBE_REASONING" in self._tried([_QUESTION, _ANSWER._replace(reasoning="PROBE_REASONING")])

    @cached_property
    def _takes_system(self) -> bool:
        return "PROBE_SYSTEM" in self._tried([Turn("system", "PROBE_SYSTEM"), _QUESTION])

    @cached_property
    def _answer_lead(self) -> str:
        """Any space that the template puts between a prompt and its answer."""
        whole = self._template.render([_QUESTION, _ANSWER], asking=False)
        lead = whole.removeprefix(self.prompt([_QUESTION], ())).partition(_ANSWER.content)[0]
        return lead if lead.isspace() else ""

    def _tried(self, turns: Sequence[Turn], tools: Sequence[str] = ()) -> str:
        """Empty if the template refuses them, or fails on them."""
        try:
            return self._template.render(turns, asking=False, tools=tools)
        except (ChatRefused, ModelError):
            return ""


def _rest(whole: str, prompt: str, answer: Turn) -> str | None:
    """What follows the prompt, if that has all of the answer's text. Qwen 3 respaces `<think>`."""
    rest = whole[len(prompt) :]
    parts = re.split("</?think>", answer.content) if answer.tool_calls else [answer.content]
    return rest if whole.startswith(prompt) and all(part.strip() in rest for part in parts) else None

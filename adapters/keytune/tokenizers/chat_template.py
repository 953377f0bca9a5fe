"""A model's chat template. As a stranger's program, it runs in Jinja's sandbox, in a process of its own.

The sandbox keeps it from files and from Python. Only a process can be held to a time and to memory.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from keytune.child import start_python
from keytune.data.turns import Turn
from keytune.errors import ChatRefused, ModelError

SECONDS = 5.0
"""For one rendering."""
_START_SECONDS = 25.0
_PROGRAM = Path(__file__).with_name("template_process.py")


class ChatTemplate:
    """Its process starts with the first rendering, and ends with `close`."""

    def __init__(self, source: str, variables: Mapping[str, str]) -> None:
        self.source = source
        self._variables = variables
        self._process: subprocess.Popen[str] | None = None

    def render(self, turns: Iterable[Turn], *, asking: bool, tools: Sequence[str] = ()) -> str:
        """With `asking`, it ends where the assistant's next answer starts."""
        chat = {"messages": list(_messages(turns)), "tools": list(map(json.loads, tools)) or None}
        answer = self._ask({**self._variables, **chat, "add_generation_prompt": asking})
        if "refusal" in answer:
            raise ChatRefused(f"The model's chat template {answer['refusal'].rstrip('.')}.")
        if "problem" in answer:
            raise ModelError(f"The model's chat template {answer['problem'].rstrip('.')}.")
        return answer["text"]

    def close(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None

    def _ask(self, request: object) -> dict[str, str]:
        lines = [request] if self._process else [self.source, request]
        seconds = SECONDS if self._process else SECONDS + _START_SECONDS
        process = self._process = self._process or _started()
        assert process.stdin is not None
        assert process.stdout is not None
        watchdog = threading.Timer(seconds, process.kill)
        watchdog.start()
        try:
            process.stdin.writelines(f"{json.dumps(line)}\n" for line in lines)
            process.stdin.flush()
            answer: dict[str, str] = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            self.close()
            return {"problem": "takes too long, or too much memory"}
        finally:
            watchdog.cancel()
        return answer


def _messages(turns: Iterable[Turn]) -> Iterator[dict[str, object]]:
    """As transformers has them. Templates ask whether a key is there, so none is empty."""
    names: dict[str, str] = {}
    for turn in turns:
        names |= {call.id: call.name for call in turn.tool_calls}
        calls = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": json.loads(arguments)},
            }
            for name, arguments, call_id in turn.tool_calls
        ]
        extras = {
            "tool_calls": calls,
            "tool_call_id": turn.tool_call_id,
            "name": names.get(turn.tool_call_id),
            "reasoning_content": turn.reasoning,
            "thinking": turn.reasoning,
        }
        yield {"role": turn.role, "content": turn.content} | {k: v for k, v in extras.items() if v}


def _started() -> "subprocess.Popen[str]":
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return start_python(_PROGRAM, stderr=subprocess.DEVNULL, text=True, env=environment)

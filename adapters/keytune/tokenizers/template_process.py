"""Renders a chat template, as transformers does. `chat_template.py` runs this file as a program.

It reads the template, and then a line of JSON for each request, and answers each with one.
"""

import json
import re
import sys
from collections.abc import Iterable
from datetime import datetime
from functools import cache, partial
from typing import NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_MEMORY = 512 << 20
MAX_SECONDS = 3600  # of CPU time, should keytune be killed while a template loops
MAX_CHARACTERS = 1 << 20
# transformers' own tag marks the answers. We find them otherwise.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")


class Refusal(Exception):
    """The template does not take this conversation."""


def raise_exception(message: object) -> NoReturn:
    raise Refusal(str(message))


@cache
def compiled(source: str) -> Template:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    jinja.globals.update(raise_exception=raise_exception, strftime_now=datetime.now().strftime)
    return jinja.from_string(
        _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if 1"), source)
    )


def joined(pieces: Iterable[str]) -> str:
    kept = []
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > MAX_CHARACTERS:
            raise MemoryError
        kept.append(piece)
    return "".join(kept)


def answer(source: str, variables: dict[str, object]) -> dict[str, str]:
    """A problem never quotes the conversation, which is someone's text."""
    try:
        return {"text": joined(compiled(source).generate(variables))}
    except Refusal as refusal:
        why = f": {str(refusal)[:200]}" if str(refusal) in source else ""
        return {"refusal": f"refuses a conversation{why}"}
    except MemoryError:
        return {"problem": "needs too much memory"}
    except Exception as error:
        return {"problem": f"fails with a {type(error).__name__}"}


def main() -> None:
    if sys.platform == "linux":
        import resource

        for kind, most in ((resource.RLIMIT_AS, MAX_MEMORY), (resource.RLIMIT_CPU, MAX_SECONDS)):
            _, allowed = resource.getrlimit(kind)
            resource.setrlimit(kind, (most if allowed < 0 else min(most, allowed), allowed))
    source = json.loads(sys.stdin.readline())
    for line in sys.stdin:
        print(json.dumps(answer(source, json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

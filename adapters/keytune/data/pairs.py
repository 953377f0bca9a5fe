"""The prompt of a preference pair that does not state it: what its two sides have in common."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq

from keytune.data.turns import Turn, turn_in
from keytune.errors import InputError

NO_QUESTION = "Its answers have no question. Put that in a field `prompt`."
_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):")  # as in Anthropic's data sets
_WHOLE_WORDS = re.compile(r".*\S(?=\s)", re.DOTALL)


def shared_turns(chosen: Sequence[Turn], rejected: Sequence[Turn]) -> int:
    """How many come before the answers that differ."""
    shared = 0
    for number, (one, other) in enumerate(zip(chosen, rejected, strict=False)):
        if one.role == other.role == "assistant":
            shared = number
        if one != other:
            break
    if not shared:
        raise InputError("Its chosen and its rejected answer must follow the same question.")
    return shared


def split_texts(chosen: str, rejected: str) -> tuple[list[Turn], list[Turn]]:
    """Each is a whole transcript, or a prompt with its completion. A space between those is the latter's."""
    if _SPEAKER.match(chosen) and _SPEAKER.match(rejected):
        return _transcript(chosen), _transcript(rejected)
    same = sum(1 for _ in takewhile(bool, map(eq, chosen, rejected)))
    prompt = _WHOLE_WORDS.match(chosen, 0, same)
    if not prompt:
        raise InputError(NO_QUESTION)
    question = Turn("user", prompt[0])
    return (
        [question, Turn("assistant", chosen[prompt.end() :])],
        [question, Turn("assistant", rejected[prompt.end() :])],
    )


def _transcript(text: str) -> list[Turn]:
    _, *parts = _SPEAKER.split(text)
    return [turn_in((name, said.strip())) for name, said in zip(parts[::2], parts[1::2], strict=True)]

"""What a fit of the head is to achieve, as windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keytune.data.batch import Question, Window
from keytune.keyboard.app.app import App, Query

CONTEXT = 128
"""A longer window is left out."""


@dataclass(frozen=True)
class Lessons:
    windows: Sequence[Window] = ()
    """Where the anchor is 0, the target must become likely. Elsewhere the prediction must stay."""
    banned: Sequence[Window] = ()
    """Their targets must become unlikely."""
    tokens: Sequence[int] = ()
    """Those whose rows may change."""
    rivals: Sequence[int] = ()
    """Those of them that must be far less likely than a taught target."""

    @classmethod
    def banning(cls, bans: Sequence[Window]) -> Self:
        """Each is the `window_of` one token."""
        return cls(banned=bans, tokens=[int(ban.questions[0].answer[0]) for ban in bans])

    def __add__(self, other: Self) -> "Lessons":
        return Lessons(
            [*self.windows, *other.windows],
            [*self.banned, *other.banned],
            [*self.tokens, *other.tokens],
            [*self.rivals, *other.rivals],
        )


def window_of(app: App, query: Query, start: Sequence[int], answer: Sequence[int]) -> Window:
    """The app's prompt and the start of a word, with the tokens that follow as its only targets."""
    context, question, offsets = app.prompt(query)
    prompt = np.array([*context[1:], *question, *start], np.int32)
    if offsets is not None:
        offsets = np.pad(offsets, ((len(context) - 1, len(start)), (0, 0)))
    return Window(prompt[:1], lead=1, questions=(Question(0, prompt, np.array(answer, np.int32), offsets),))

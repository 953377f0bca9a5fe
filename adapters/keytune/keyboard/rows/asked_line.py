"""A line that is trained on, with what the keyboard would ask about it besides its next words."""

from typing import NamedTuple

from keytune.data.batch import Question, Window
from keytune.tokenizers.tokenizer import SPACE, Tokenizer


class AskedLine(NamedTuple):
    window: Window
    questions: list[Question]
    first_word: Question | None = None

    def in_one(self, room: int) -> Window:
        return self.window.asking([*self.questions, *filter(None, [self.first_word])], room)

    def without_anchors(self) -> "AskedLine":
        """For a run that does not compute the base. Each target keeps the share that was its own."""
        window = self.window._replace(anchor=0.0, weight=self.window.weight * (1 - self.window.anchor))
        questions = [q._replace(anchor=0.0, weight=q.weight * (1 - q.anchor)) for q in self.questions]
        return self._replace(window=window, questions=questions)


def first_word_of(window: Window, tokenizer: Tokenizer) -> Question | None:
    """After a lone space, as the keyboard asks for it. The rest of a line has none."""
    if window.lead:
        return None
    for length, token in enumerate(window.tokens, 1):
        if tokenizer.pieces[token].endswith(SPACE):
            return Question(0, tokenizer.encode(""), window.tokens[:length])
    return None

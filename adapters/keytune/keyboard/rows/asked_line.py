"""A line that is trained on, with what the keyboard would ask about it besides its next words."""

from collections.abc import Iterable, Sequence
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


def asked_in_full(window: Window, groups: Iterable[Sequence[Question]], room: int) -> list[AskedLine]:
    """The line as often as it takes to ask every group in so many places.

    A group stays together. If it is too long even alone, it loses its last questions.
    """
    room -= window.size
    lines = [AskedLine(window, [])]
    for group in map(list, groups):
        while _size(group) > room and group:
            group.pop()
        line = next((line for line in lines if _size([*line.questions, *group]) <= room), None)
        if line:
            line.questions.extend(group)
        elif group:
            lines.append(AskedLine(window, group))
    return lines


def _size(questions: Iterable[Question]) -> int:
    return sum(question.size for question in questions)


def first_word_of(window: Window, tokenizer: Tokenizer) -> Question | None:
    """After a lone space, as the keyboard asks for it. The rest of a line has none."""
    if window.lead:
        return None
    for length, token in enumerate(window.tokens, 1):
        if tokenizer.pieces[token].endswith(SPACE):
            return Question(0, tokenizer.encode(""), window.tokens[:length])
    return None

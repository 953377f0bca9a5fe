"""A model file's figures on held-out chats and on general prompts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keytune.chat.answering import Ask, answers_to
from keytune.chat.general import answered
from keytune.chat.losses import Losses, losses_of
from keytune.chat.matching import matches, matching_scores
from keytune.data.batch import Window
from keytune.data.documents import Conversation
from keytune.data.entry import Entry
from keytune.engine.network import Network
from keytune.engine.tiled import Rounding
from keytune.events import AnswerSample, Metric, OnShare, ignore
from keytune.files.architecture import read_architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device
from keytune.tokenizers.chat_tokens import ChatTokenizer
from keytune.training.scores import Figures, Scores, compare

_LONGER = 1.5  # times the wanted answer, after which a model is cut off
_SPARE_TOKENS = 8
_PLAUSIBLE_RANK = 20
_SAMPLES = 4


class Results(NamedTuple):
    """What one model did."""

    losses: Losses
    answers: list[str]


class _Question(NamedTuple):
    ask: Ask
    prompt: str
    wanted: str


class Loader(NamedTuple):
    """Loads a file for the int8 product that training uses, which is four times as fast as ggml's.

    That keeps the weights as they are stored to within a rounding of 7 or 8 bits. A float32 file is not
    rounded, and with `exact` nor are 16-bit floats.
    """

    threads: int
    exact: bool = False

    @contextmanager
    def network(self, path: Path) -> Iterator[Network]:
        rounding = Rounding.QUANTISED if self.exact else Rounding.QUANTISED | Rounding.HALVES
        with GgufFile(path) as file, Device(self.threads) as device:
            yield Network(device, file, read_architecture(file), rounding=rounding)


@dataclass(frozen=True)
class Examiner:
    """It opens one model at a time. `beta` is given if the entries are pairs."""

    entries: Sequence[Entry]
    tokenizer: ChatTokenizer
    loader: Loader
    check_cancel: Callable[[], None]
    beta: float | None = None

    @property
    def asks(self) -> list[Ask]:
        return [question.ask for question in self._questions if question]

    def results(self, path: Path, on_share: OnShare = ignore) -> Results:
        """Of each conversation, it generates the last answer."""
        with self.loader.network(path) as network:
            losses = self._losses(network)
            given = answers_to(self.asks, network, self.tokenizer, self.check_cancel)
            answers = []
            for number, question in enumerate(self._questions):
                answers.append(self.tokenizer.written(next(given)) if question else "")
                on_share((number + 1) / len(self.entries))
            return Results(losses, answers)

    def reference(self, path: Path) -> Losses:
        """The base's, against which pairs are measured."""
        with self.loader.network(path) as network:
            return self._losses(network)

    def scores(self, results: Results, reference: Losses) -> Scores:
        wanted = [question and question.wanted for question in self._questions]
        return results.losses.scores(reference, self.beta) | matching_scores(wanted, results.answers)

    def samples(self, before: Results | None, after: Results) -> list[AnswerSample]:
        """Right ones and wrong ones alike, as far as there are both."""
        samples = [
            AnswerSample(
                place=self.entries[number].place,
                prompt=question.prompt,
                wanted=question.wanted,
                before=before and before.answers[number],
                after=after.answers[number],
                matches=matches(question.wanted, after.answers[number]),
            )
            for number, question in enumerate(self._questions)
            if question
        ]
        right, wrong = ([each for each in samples if each.matches == side] for side in (True, False))
        shown = wrong[: max(_SAMPLES // 2, _SAMPLES - len(right))]
        return right[: _SAMPLES - len(shown)] + shown

    def general_figures(self, general: Sequence[Window], base: Path, path: Path) -> Figures:
        """`general` has the base's answers. An answer is kept if the base could have written each token."""
        asks = list(map(Ask.of, general))
        with self.loader.network(path) as network:
            after = losses_of(network, [[window] for window in general], self.check_cancel)
            own = list(answered(asks, network, self.tokenizer, self.check_cancel))
        with self.loader.network(base) as network:
            both = losses_of(network, [[window] for window in (*general, *own)], self.check_cancel)
        kept = np.stack([both.worst_rank < _PLAUSIBLE_RANK, np.ones_like(both.worst_rank)], 1)
        count = len(general)
        return compare(
            {Metric.GENERAL_LOSS: both.tally[:count], Metric.GENERAL_KEPT: kept[:count]},
            {Metric.GENERAL_LOSS: after.tally, Metric.GENERAL_KEPT: kept[count:]},
        )

    def _losses(self, network: Network) -> Losses:
        return losses_of(network, [entry.lines for entry in self.entries], self.check_cancel)

    @cached_property
    def _questions(self) -> list[_Question | None]:
        return [self._question(entry) for entry in self.entries]

    def _question(self, entry: Entry) -> _Question | None:
        """A long conversation may have lost its last answers."""
        chat = entry.example
        if not isinstance(chat, Conversation):
            return None
        prompt, length = Ask.of(entry.lines[-1])
        answer = entry.lines[-1].tokens[-length:].tolist()
        number = chat.answers[sum(len(line.answer_ends()) for line in entry.lines) - 1]
        ask = Ask(prompt, int(_LONGER * length) + _SPARE_TOKENS)
        return _Question(ask, chat.turns[number - 1].content, self.tokenizer.written(answer))

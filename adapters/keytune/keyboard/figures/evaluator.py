"""A model's loss on some examples, and where it ranks their tokens. The docs define each figure."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np

from keytune.corpus.corpus import tokenized
from keytune.data.batch import Batch, Window
from keytune.data.entry import Entry
from keytune.data.example import Example
from keytune.data.packing import packed
from keytune.engine.network import Network
from keytune.engine.passes import ScorePass
from keytune.events import Metric
from keytune.ggml.formats import Floats
from keytune.keyboard.app.typist import TAPPED, Typist
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.tokenizers.words import Word, words_in
from keytune.training.scores import Scores, mean

MAX_TOKENS = 128
"""Of a line. The keyboard never shows its model more."""
_ROWS = 2
_CONTEXT = 192


class _Case(NamedTuple):
    example: int
    window: Window
    words: Sequence[Word] = ()


class Evaluator:
    """Scores a network as it is at the time. The same entries get the same questions, so scores pair up."""

    def __init__(self, network: Network, tokenizer: Tokenizer, check_cancel: Callable[[], None]) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._check_cancel = check_cancel
        self._most_tokens = min(MAX_TOKENS, network.shape.context)

    def loss(self, entries: Sequence[Entry]) -> float:
        return mean(self.scores(entries)[Metric.LOSS])

    def surprises(self, words: Sequence[str]) -> list[float]:
        """The whole loss of each word, as the first of a line."""
        entries = [tokenized(Example(word), self._tokenizer) for word in words]
        return list(self.scores(entries)[Metric.LOSS][:, 0]) if words else []

    def scores(self, entries: Sequence[Entry], typist: Typist | None = None) -> Scores:
        """With a typist, a word of each line is mistyped too."""
        scores: Scores = defaultdict(lambda: np.zeros((len(entries), 2)))
        for case, loss, rank in self._answers(self._cases(entries, typist)):
            for metric, total, count in _score(case, loss, rank):
                scores[metric][case.example] += total, count
        return {metric: scores[metric] for metric in Metric if scores[metric][:, 1].any()}

    def _cases(self, entries: Sequence[Entry], typist: Typist | None) -> Iterator[_Case]:
        rng = np.random.default_rng(0)
        for example, entry in enumerate(entries):
            for line in entry.lines:
                window = Window(line.tokens[: self._most_tokens], line.lead)
                words = [word for word in words_in(window.tokens, self._tokenizer) if word.start >= line.lead]
                choice = [
                    word for word in words if typist and len(word.text) > 2 and typist.can_type(word.text)
                ]
                if typist and choice:
                    start, _, text = choice[rng.integers(len(choice))]
                    typo = typist.mistyped(start, text, rng, as_taps=rng.random() < TAPPED)
                    window = window.asking([typo], _CONTEXT)
                yield _Case(example, window, words)

    def _answers(self, cases: Iterable[_Case]) -> Iterator[tuple[_Case, Floats, Floats]]:
        """Each case, with the loss and the rank of the target at each of its places."""
        waiting: dict[int, _Case] = {}
        windows = (waiting.setdefault(id(case.window), case).window for case in cases)
        rows = packed(windows, _CONTEXT)
        with closing(ScorePass(self._network, _ROWS, _CONTEXT)) as scoring:
            while some := list(islice(rows, _ROWS)):
                self._check_cancel()
                losses, ranks = scoring.run(Batch.of(some, _CONTEXT, self._tokenizer.bos, _ROWS))
                for r, row in enumerate(some):
                    end = r * _CONTEXT
                    for window in row:
                        start = end
                        end += window.size
                        yield waiting.pop(id(window)), losses[start:end], ranks[start:end]


def _score(case: _Case, loss: Floats, rank: Floats) -> Iterator[tuple[Metric, float, int]]:
    def among(best: int, start: int, end: int) -> bool:
        return bool(rank[start] < best and not rank[start + 1 : end].any())

    window = case.window
    end = len(case.window.tokens)
    yield Metric.LOSS, float(loss[window.lead : end].sum()), len(loss[window.lead : end])
    for metric, best in ((Metric.TOP1, 1), (Metric.TOP3, 3)):
        yield metric, sum(among(best, word.start, word.end) for word in case.words), len(case.words)

    for span in _answer_spans(window):
        yield Metric.AUTOCORRECT, among(1, *span), 1


def _answer_spans(window: Window) -> Iterator[tuple[int, int]]:
    end = len(window.tokens)
    for question in window.questions:
        end += question.size
        yield end - len(question.answer), end

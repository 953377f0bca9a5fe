"""Teaches new words by changing only their tokens' rows of the head.

With the rest of the model fixed this is a small convex problem: make each word follow its first
letters, and leave every other prediction as it is. Training the whole adapter on them instead costs three
times as much loss on the person's text, and still misses words.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch, Tokens, Window
from keytune.data.layout import keys_of
from keytune.data.new_words import NewWord, WordChoice
from keytune.data.packing import packed
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import LETTERS, TAPPED, Typist
from keytune.data.words import words_in
from keytune.engine.adapter import Factors
from keytune.engine.network import Network
from keytune.engine.passes import ProbabilityPass
from keytune.ggml.formats import Floats

_PROMPTS_A_WORD = 24
_PROMPTS_A_DEFENDED_WORD = 12
_NEIGHBOURS_A_LINE = 4
_START_TOKENS = 2
_LINE_TOKENS = 12
_QUESTIONS_A_LINE = 3
_ROWS = 4
_CONTEXT = 128
_TAUGHT_WEIGHT = 0.3  # of a place, beside one whose prediction must stay
_SHORT_ANSWER = 5  # tokens. Each of a longer one's weighs more, as all of them must be likely
_TEXT_STIFFNESS = 10  # how much more a change of a logit costs in plain text than in a question
_MARGIN = 100  # times by which the fit overrates a token that spells the bare letters
_ITERATIONS = 100
_RATE = 0.06


class _Places(NamedTuple):
    states: Floats  # [places, width], as the head reads them
    now: Floats  # [places, tokens]: the probabilities of the words' tokens
    wanted: Floats  # the same
    others: Floats  # [places, 1]: the probability of all other tokens
    weights: Floats  # [places, 1]
    in_text: NDArray[np.bool_]


class NewWordFitter:
    """No prediction may change on `lines`, nor where one of the `neighbours` is typed.

    Those are the known words that each new one could be taken for.
    """

    def __init__(
        self,
        choice: WordChoice,
        neighbours: Mapping[str, Sequence[str]],
        lines: Sequence[Tokens],
        tokenizer: Tokenizer,
        typist: Typist,
        rng: np.random.Generator,
    ) -> None:
        self._neighbours = neighbours
        self._starts = [line[:_LINE_TOKENS] for line in lines]
        self._tokenizer = tokenizer
        self._typist = typist
        self._rng = rng
        texts = [word.text for word in choice.words]
        near = {known for text in texts for known in neighbours[text]}
        prefixes = [known for known in near if any(text.lower().startswith(known) for text in texts)]
        self._defended = sorted({*prefixes, *choice.defended})
        self._words = [_past_known_starts(word, prefixes) for word in choice.words]
        # The keyboard puts the typed letters first wherever its search finds them, however unlikely.
        bare = [word.text[: word.letters[0]].lower() for word in self._words]
        rivals = self._tokens_of([*bare, *map(str.title, bare)])
        self._tokens = np.unique([*rivals, *self._tokens_of([*texts, *self._defended])])
        self._is_rival = np.isin(self._tokens, rivals)

    def head_update(self, network: Network, check_cancel: Callable[[], None]) -> Factors:
        """What to add to the head of the network as it is now."""
        windows = [self._kept(start) for start in self._starts]
        for word in self._words:
            windows += (self._prompt(word) for _ in range(_PROMPTS_A_WORD))
        for word in self._words:
            windows += self._not_leading_to(word)
        for known in self._defended:
            windows += (self._well_typed(known) for _ in range(_PROMPTS_A_DEFENDED_WORD))
        batches = self._measured(network, [w for w in windows if w.size <= _CONTEXT], check_cancel)
        rows = _solve(_Places(*map(np.concatenate, zip(*batches, strict=True))), check_cancel)
        one_hot = self._tokens[:, None] == np.arange(network.shape.vocabulary)
        return Factors(rows, one_hot.astype(np.float32))

    def _tokens_of(self, texts: Iterable[str]) -> list[int]:
        return [token for text in texts for token in self._tokenizer.encode(text).tolist()]

    def _kept(self, line: Tokens) -> Window:
        words = self._typist.askable(words_in(line, self._tokenizer))
        asked = (self._typist.any_question(words, self._rng) for _ in range(_QUESTIONS_A_LINE) if words)
        return Window(line, questions=tuple(question._replace(anchor=1) for question in asked), anchor=1)

    def _context(self) -> tuple[Window, int]:
        """Any start of a line, and the place at which a word would follow it."""
        line = self._starts[self._rng.integers(len(self._starts))]
        fork = int(self._rng.choice([0, *(word.start for word in words_in(line, self._tokenizer))]))
        return Window(line[: fork + 1], lead=fork + 1), fork

    def _well_typed(self, known: str) -> Window:
        window, fork = self._context()
        return window._replace(questions=(self._typist.well_typed(fork, known, self._rng).to_word_end(),))

    def _not_leading_to(self, word: NewWord) -> Iterator[Window]:
        """After a neighbour's letters, the new word's start must stay as unlikely as it is.

        Its end follows from its start whatever was typed, so that is held down only for a defended word.
        """
        others = [known for known in self._neighbours[word.text] if not word.text.lower().startswith(known)]
        defended = [known for known in others if known in self._defended] * _PROMPTS_A_DEFENDED_WORD
        for typed, tokens in (others, _START_TOKENS), (defended, -1):
            for first in range(0, len(typed), _NEIGHBOURS_A_LINE):
                window, fork = self._context()
                some = typed[first : first + _NEIGHBOURS_A_LINE]
                asked = (self._typist.question(fork, keys_of(known), word.text, None) for known in some)
                yield window.asking((q._replace(answer=q.answer[:tokens], anchor=1) for q in asked), _CONTEXT)

    def _prompt(self, word: NewWord) -> Window:
        """The word's first letters, and a near miss that must not lead to it."""
        rng = self._rng
        window, fork = self._context()
        free = [n for n in word.letters if word.text[:n].lower() not in self._defended]
        letters = free[0] if rng.random() < 0.6 else int(rng.choice(free))
        questions = [self._typist.begun(fork, word.text, letters, rng if rng.random() < TAPPED else None)]
        keys = keys_of(word.text)
        right = keys[: rng.integers(1, word.letters[0])]
        near = [*right, *rng.integers(len(LETTERS), size=rng.integers(1, 4))]
        if near[: word.letters[0]] != keys[: word.letters[0]]:
            miss = self._typist.question(fork, near, word.text, None)
            questions.append(miss._replace(answer=miss.answer[:1], anchor=1))
        return window._replace(questions=tuple(questions))

    def _measured(
        self, network: Network, windows: Sequence[Window], check_cancel: Callable[[], None]
    ) -> Iterator[_Places]:
        forward = ProbabilityPass(network, _ROWS, _CONTEXT)
        rows = packed(windows, _CONTEXT)
        while some := list(islice(rows, _ROWS)):
            check_cancel()
            batch = Batch.of(some, _CONTEXT, self._tokenizer.bos, _ROWS)
            scored = batch.scored.ravel()
            now = forward.run(batch)[:, self._tokens][scored]
            taught = batch.anchors[batch.scored] == 0
            wanted = np.where(taught[:, None], batch.targets[batch.scored][:, None] == self._tokens, now)
            others = np.fmax(1 - now.sum(-1, keepdims=True), 1e-9)
            now = np.where(taught[:, None] & self._is_rival & (wanted == 0), now * _MARGIN, now)
            in_text = (batch.starts == batch.origins)[batch.scored]
            runs = (batch.starts + _CONTEXT * np.arange(_ROWS)[:, None])[batch.scored]
            lengths = np.fmax(1, np.bincount(runs)[runs] / _SHORT_ANSWER)
            weights = np.where(taught, _TAUGHT_WEIGHT * lengths, 1).astype(np.float32)[:, None]
            yield _Places(forward.states()[scored], now, wanted, others, weights, in_text)
        forward.close()


def _past_known_starts(word: NewWord, known: Sequence[str]) -> NewWord:
    """The search keeps only one of two words that share their first token, and `pen` must stay `pen`."""
    letters = word.letters
    while len(letters) > 1 and word.text[: letters[0]].lower() in known:
        letters = letters[1:]
    return word._replace(letters=letters)


def _solve(places: _Places, check_cancel: Callable[[], None]) -> Floats:
    """[tokens, width]: the rows with the least cross-entropy plus squared change of the logits.

    It descends in coordinates in which that change is a plain sum of squares, with a step size a token.
    """
    states, now, wanted, others, weights, in_text = places
    moment = states.T @ states / len(states)
    moment += _TEXT_STIFFNESS * states[in_text].T @ states[in_text] / in_text.sum()
    values, vectors = np.linalg.eigh(moment)
    whitening = vectors * (values + 1e-3 * values.mean()) ** -0.5
    x = states @ whitening
    rows, momentum = np.zeros((2, x.shape[1], now.shape[1]), np.float32)
    squares = np.zeros(now.shape[1], np.float32)
    for step in range(1, _ITERATIONS + 1):
        check_cancel()
        odds = now * np.exp(np.fmin(x @ rows, 40))
        gradient = x.T @ ((odds / (others + odds.sum(-1, keepdims=True)) - wanted) * weights) + rows
        momentum += 0.2 * (gradient - momentum)
        squares += 0.05 * (np.square(gradient).mean(0) - squares)
        direction = momentum / (1 - 0.8**step) / (np.sqrt(squares / (1 - 0.95**step)) + 1e-9)
        rows -= _RATE * (1 - step / (_ITERATIONS + 1)) * direction
    return np.ascontiguousarray((whitening @ rows).T, np.float32)

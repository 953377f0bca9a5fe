"""Changes what the model says at a few prompts, by changing only a few tokens' rows of the head.

With the rest of the model fixed this is a small convex problem: answer those prompts as wanted, and leave
every other prediction as it is. Training the whole adapter on new words instead costs three times as much
loss on the person's text, and still misses words.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch, Question, Window
from keytune.data.packing import packed
from keytune.engine.adapter import Factors
from keytune.engine.network import Network
from keytune.engine.passes import LogitsPass
from keytune.evaluation.app import App, Query
from keytune.evaluation.search import softmax
from keytune.ggml.formats import Floats

CONTEXT = 128
"""A longer window is left out."""
_ROWS = 4
_TAUGHT_WEIGHT = 0.3  # of a place, beside one whose prediction must stay
_BANNED_WEIGHT = 0.3
_SHORT_ANSWER = 5  # tokens. Each of a longer one's weighs more, as all of them must be likely
_TEXT_STIFFNESS = 10  # how much more a change of a logit costs in plain text than in a question
_MARGIN = 100  # times by which the fit overrates a rival
_BAN_MARGIN = 1e3  # and a banned token, since the search offers three words however unlikely they are
_ITERATIONS = 100
_RATE = 0.06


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


class _Places(NamedTuple):
    states: Floats  # [places, width], as the head reads them
    now: Floats  # [places, tokens]: the probabilities of the lessons' tokens
    wanted: Floats  # the same
    others: Floats  # [places, 1]: the probability of all other tokens
    weights: Floats  # [places, 1]
    in_text: NDArray[np.bool_]


class _Measured(NamedTuple):
    batch: Batch
    states: Floats
    now: Floats
    others: Floats
    is_target: NDArray[np.bool_]  # [places, tokens]


def fit_head(network: Network, bos: int, lessons: Lessons, check_cancel: Callable[[], None]) -> Factors:
    """What to add to the head of the network as it is now."""
    tokens = np.unique(lessons.tokens)
    is_rival = np.isin(tokens, lessons.rivals)
    parts = [_taught(m, is_rival) for m in _measure(network, bos, lessons.windows, tokens, check_cancel)]
    parts += map(_banned, _measure(network, bos, lessons.banned, tokens, check_cancel))
    rows = _solve(_Places(*map(np.concatenate, zip(*parts, strict=True))), check_cancel)
    one_hot = (tokens[:, None] == np.arange(network.shape.vocabulary)).astype(np.float32)
    if len(tokens) <= network.shape.width:
        return Factors(rows, one_hot)
    return Factors(np.eye(network.shape.width, dtype=np.float32), rows.T @ one_hot)  # the same, in fewer rows


def _measure(
    network: Network,
    bos: int,
    windows: Sequence[Window],
    tokens: NDArray[np.intp],
    check_cancel: Callable[[], None],
) -> Iterator[_Measured]:
    forward = LogitsPass(network, _ROWS, CONTEXT)
    rows = packed([window for window in windows if window.size <= CONTEXT], CONTEXT)
    is_other = np.ones(network.shape.vocabulary, np.float32)
    is_other[tokens] = 0
    while some := list(islice(rows, _ROWS)):
        check_cancel()
        batch = Batch.of(some, CONTEXT, bos, _ROWS)
        states, logits = forward.run(batch)
        p = softmax(logits)
        others = np.fmax(np.einsum("pv,v->p", p, is_other), 1e-9)[:, None]
        is_target = batch.targets[batch.scored][:, None] == tokens
        yield _Measured(batch, states, p[:, tokens], others, is_target)
    forward.close()


def _taught(measured: _Measured, is_rival: NDArray[np.bool_]) -> _Places:
    batch, states, now, others, is_target = measured
    taught = batch.anchors[batch.scored] == 0
    wanted = np.where(taught[:, None], is_target, now)
    now = np.where(taught[:, None] & is_rival & (wanted == 0), now * _MARGIN, now)
    in_text = (batch.starts == batch.origins)[batch.scored]
    runs = (batch.starts + CONTEXT * np.arange(_ROWS)[:, None])[batch.scored]
    lengths = np.fmax(1, np.bincount(runs)[runs] / _SHORT_ANSWER)
    weights = np.where(taught, _TAUGHT_WEIGHT * lengths, 1).astype(np.float32)[:, None]
    return _Places(states, now, wanted, others, weights, in_text)


def _banned(measured: _Measured) -> _Places:
    """The target's share goes to the other tokens, in proportion."""
    _, states, now, others, is_target = measured
    rest = np.where(is_target, 0, now)
    wanted = rest / (others + rest.sum(-1, keepdims=True))
    now = np.where(is_target, now * _BAN_MARGIN, now)
    weights = np.full_like(others, _BANNED_WEIGHT)
    return _Places(states, now, wanted, others, weights, np.zeros(len(states), np.bool_))


def _solve(places: _Places, check_cancel: Callable[[], None]) -> Floats:
    """[tokens, width]: the rows with the least cross-entropy plus squared change of the logits.

    It descends in coordinates in which that change is a plain sum of squares, with a step size a token.
    """
    states, now, wanted, others, weights, in_text = places
    moment = states.T @ states / len(states)
    moment += _TEXT_STIFFNESS * states[in_text].T @ states[in_text] / max(1, in_text.sum())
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

"""Changes what the model says at a few prompts, by changing only a few tokens' rows of the head.

With the rest of the model fixed this is a small convex problem: answer those prompts as wanted, and leave
every other prediction as it is. Training the whole adapter on new words instead costs three times as much
loss on the person's text, and still misses words.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Window
from keytune.engine.adapter import Factors
from keytune.engine.network import Network
from keytune.engine.passes import HeadPass
from keytune.ggml.formats import Floats
from keytune.keyboard.app.search import require_finite
from keytune.keyboard.words.head_inputs import HeadInputs, ScoredPlaces
from keytune.keyboard.words.lessons import CONTEXT, Lessons

_TAUGHT_WEIGHT = 0.3  # of a place, beside one whose prediction must stay
_BANNED_WEIGHT = 0.3
_SHORT_ANSWER = 5  # tokens. Each of a longer one's weighs more, as all of them must be likely
_TEXT_STIFFNESS = 10  # how much more a change of a logit costs in plain text than in a question
_MARGIN = 100  # times by which the fit overrates a rival
_BAN_MARGIN = 1e3  # and a banned token, since the search offers three words however unlikely they are
_PARTS = 8  # of the places. A step sees one, which gets as far as whole steps do in a quarter of the time
_STEPS = 200
_RATE = 0.04
_BETA1 = 0.9
_BETA2 = 0.95


class _Aims(NamedTuple):
    now: Floats  # [places, tokens]: the probabilities of the lessons' tokens
    wanted: Floats  # the same
    others: Floats  # [places, 1]: the probability of all other tokens
    weights: Floats  # [places, 1]


class HeadFitter:
    """For the network as it is now. Every fit tries to leave the `kept` windows as they are."""

    def __init__(
        self, network: Network, bos: int, kept: Sequence[Window], check_cancel: Callable[[], None]
    ) -> None:
        self._network = network
        self._inputs = HeadInputs(network, bos, check_cancel)
        self._kept = kept
        self._check_cancel = check_cancel

    def fit(self, lessons: Lessons) -> Factors:
        """What to add to the head."""
        shape = self._network.shape
        tokens = np.unique(lessons.tokens)
        rows = self._rows(lessons, tokens)
        one_hot = (tokens[:, None] == np.arange(shape.vocabulary)).astype(np.float32)
        if len(tokens) <= shape.width:
            return Factors(rows, one_hot)
        return Factors(np.eye(shape.width, dtype=np.float32), rows.T @ one_hot)  # the same, in fewer rows

    def _rows(self, lessons: Lessons, tokens: NDArray[np.intp]) -> Floats:
        windows = [window for window in (*self._kept, *lessons.windows) if window.size <= CONTEXT]
        bans = [window for window in lessons.banned if window.size <= CONTEXT]
        places = self._inputs.of(windows + bans)
        is_ban = np.arange(len(places.targets)) >= sum(window.scored_places for window in windows)
        now, others = self._shares(places.states, tokens)
        taught = _taught(places, tokens, now, others, np.isin(tokens, lessons.rivals))
        banned = _banned(places, tokens, now, others)
        aims = _Aims._make(np.where(is_ban[:, None], *pair) for pair in zip(banned, taught, strict=True))
        del now, taught, banned  # tens of megabytes
        return _solve(places.states, places.states[places.in_text], aims, self._check_cancel)

    def _shares(self, states: Floats, tokens: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The probabilities of the tokens, and that of all the others."""
        now = []
        others = []
        with closing(HeadPass(self._network)) as head:
            for p in head.run(states):
                self._check_cancel()
                now.append(p[:, tokens])
                p[:, tokens] = 0
                others.append(require_finite(p.sum(-1, keepdims=True)))
        return np.concatenate(now), np.fmax(np.concatenate(others), 1e-9)


def _taught(
    places: ScoredPlaces, tokens: NDArray[np.intp], now: Floats, others: Floats, is_rival: NDArray[np.bool_]
) -> _Aims:
    taught = places.taught[:, None]
    wanted = np.where(taught, places.targets[:, None] == tokens, now)
    now = np.where(taught & is_rival & (wanted == 0), now * _MARGIN, now)
    lengths = np.fmax(1, places.answer_lengths / _SHORT_ANSWER)[:, None]
    return _Aims(now, wanted, others, np.where(taught, _TAUGHT_WEIGHT * lengths, 1).astype(np.float32))


def _banned(places: ScoredPlaces, tokens: NDArray[np.intp], now: Floats, others: Floats) -> _Aims:
    """The target's share goes to the other tokens, in proportion."""
    is_target = places.targets[:, None] == tokens
    rest = np.where(is_target, 0, now)
    wanted = rest / (others + rest.sum(-1, keepdims=True))
    now = np.where(is_target, now * _BAN_MARGIN, now)
    return _Aims(now, wanted, others, np.full_like(others, _BANNED_WEIGHT))


def _solve(states: Floats, in_text: Floats, aims: _Aims, check_cancel: Callable[[], None]) -> Floats:
    """[tokens, width]: the rows with the least cross-entropy plus squared change of the logits.

    Adam descends in coordinates in which that change is a plain sum of squares, with a step size a token.
    `in_text` are those of the states that are in no question.
    """
    moment = states.T @ states / len(states)
    moment += in_text.T @ in_text * (_TEXT_STIFFNESS / max(1, len(in_text)))
    values, vectors = np.linalg.eigh(moment)
    whitening = vectors * (values + 1e-3 * values.mean()) ** -0.5
    parts = [
        (states[first::_PARTS] @ whitening, _Aims._make(field[first::_PARTS] for field in aims))
        for first in range(_PARTS)
    ]
    rows, momentum = np.zeros((2, len(whitening), aims.now.shape[1]), np.float32)
    squares = np.zeros(rows.shape[1], np.float32)
    for step in range(1, _STEPS + 1):
        check_cancel()
        x, own_aims = parts[step % _PARTS]
        gradient = _PARTS * (x.T @ _slopes(x @ rows, own_aims)) + rows
        momentum += (1 - _BETA1) * (gradient - momentum)
        squares += (1 - _BETA2) * (np.square(gradient).mean(0) - squares)
        direction = momentum / (1 - _BETA1**step) / (np.sqrt(squares / (1 - _BETA2**step)) + 1e-9)
        rows -= _RATE * (1 - step / (_STEPS + 1)) * direction
    return np.ascontiguousarray((whitening @ rows).T, np.float32)


def _slopes(changes: Floats, aims: _Aims) -> Floats:
    """Of the cross-entropy, where the logits have changed so. It works in place."""
    odds = np.exp(np.minimum(changes, 40, out=changes), out=changes)
    odds *= aims.now
    odds /= aims.others + odds.sum(-1, keepdims=True)
    odds -= aims.wanted
    odds *= aims.weights
    return odds

"""Changes what the model says at a few prompts, by changing only a few tokens' rows of the head.

With the rest of the model fixed this is a small convex problem: answer those prompts as wanted, and leave
every other prediction as it is. Training the whole adapter on new words instead costs three times as much
loss on the person's text, and still misses words.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keytune.data.batch import Batch, Question, Tokens, Window
from keytune.data.packing import packed
from keytune.engine.adapter import Factors
from keytune.engine.network import Network
from keytune.engine.passes import HeadPass, StatesPass
from keytune.errors import ModelError
from keytune.evaluation.app import App, Query
from keytune.ggml.formats import Floats

CONTEXT = 128
"""A longer window is left out."""
_ROWS = 2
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
    """The scored places of some windows."""

    states: Floats  # [places, width], as the head reads them
    targets: Tokens
    taught: NDArray[np.bool_]
    in_text: NDArray[np.bool_]
    answer_lengths: NDArray[np.intp]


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
        self._bos = bos
        self._kept = kept
        self._check_cancel = check_cancel

    def fit(self, lessons: Lessons) -> Factors:
        """What to add to the head."""
        shape = self._network.shape
        tokens = np.unique(lessons.tokens)
        allowed = [*self._kept_places, *self._places_of(lessons.windows)]
        banned = self._places_of(lessons.banned)
        is_rival = np.isin(tokens, lessons.rivals)
        with closing(HeadPass(self._network)) as head:
            aims = [_taught(some, tokens, *self._shares(head, some, tokens), is_rival) for some in allowed]
            aims += (_banned(some, tokens, *self._shares(head, some, tokens)) for some in banned)
        states = np.concatenate([some.states for some in allowed + banned])
        in_text = np.concatenate([some.states[some.in_text] for some in allowed])
        rows = _solve(states, in_text, _Aims(*_joined(aims)), self._check_cancel)
        one_hot = (tokens[:, None] == np.arange(shape.vocabulary)).astype(np.float32)
        if len(tokens) <= shape.width:
            return Factors(rows, one_hot)
        return Factors(np.eye(shape.width, dtype=np.float32), rows.T @ one_hot)  # the same, in fewer rows

    @cached_property
    def _kept_places(self) -> list[_Places]:
        return self._places_of(self._kept)

    def _places_of(self, windows: Sequence[Window]) -> list[_Places]:
        """A list of one, which is empty if no window fits."""
        rows = packed([window for window in windows if window.size <= CONTEXT], CONTEXT)
        parts = []
        with closing(StatesPass(self._network, _ROWS, CONTEXT)) as forward:
            while some := list(islice(rows, _ROWS)):
                self._check_cancel()
                batch = Batch.of(some, CONTEXT, self._bos, _ROWS)
                parts.append(_scored_places(batch, forward.run(batch)))
        return [_Places(*_joined(parts))] if parts else []

    def _shares(self, head: HeadPass, places: _Places, tokens: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The probabilities of the tokens, and that of all the others."""
        now = []
        others = []
        for p in head.run(places.states):
            self._check_cancel()
            now.append(p[:, tokens])
            p[:, tokens] = 0
            others.append(p.sum(-1, keepdims=True))
            if not np.isfinite(others[-1]).all():
                raise ModelError("The model's weights are unusable: its predictions are not finite.")
        return np.concatenate(now), np.fmax(np.concatenate(others), 1e-9)


def _joined(parts: Sequence[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    return [np.concatenate(field) for field in zip(*parts, strict=True)]


def _scored_places(batch: Batch, states: Floats) -> _Places:
    scored = batch.scored
    runs = (batch.starts + CONTEXT * np.arange(_ROWS)[:, None])[scored]
    in_text = (batch.starts == batch.origins)[scored]
    taught = batch.anchors[scored] == 0
    return _Places(states, batch.targets[scored], taught, in_text, np.bincount(runs)[runs])


def _taught(
    places: _Places, tokens: NDArray[np.intp], now: Floats, others: Floats, is_rival: NDArray[np.bool_]
) -> _Aims:
    taught = places.taught[:, None]
    wanted = np.where(taught, places.targets[:, None] == tokens, now)
    now = np.where(taught & is_rival & (wanted == 0), now * _MARGIN, now)
    lengths = np.fmax(1, places.answer_lengths / _SHORT_ANSWER)[:, None]
    return _Aims(now, wanted, others, np.where(taught, _TAUGHT_WEIGHT * lengths, 1).astype(np.float32))


def _banned(places: _Places, tokens: NDArray[np.intp], now: Floats, others: Floats) -> _Aims:
    """The target's share goes to the other tokens, in proportion."""
    is_target = places.targets[:, None] == tokens
    rest = np.where(is_target, 0, now)
    wanted = rest / (others + rest.sum(-1, keepdims=True))
    now = np.where(is_target, now * _BAN_MARGIN, now)
    return _Aims(now, wanted, others, np.full_like(others, _BANNED_WEIGHT))


def _solve(states: Floats, in_text: Floats, aims: _Aims, check_cancel: Callable[[], None]) -> Floats:
    """[tokens, width]: the rows with the least cross-entropy plus squared change of the logits.

    It descends in coordinates in which that change is a plain sum of squares, with a step size a token.
    `in_text` are those of the states that are in no question.
    """
    moment = states.T @ states / len(states)
    moment += in_text.T @ in_text * (_TEXT_STIFFNESS / max(1, len(in_text)))
    values, vectors = np.linalg.eigh(moment)
    whitening = vectors * (values + 1e-3 * values.mean()) ** -0.5
    x = states @ whitening
    rows, momentum = np.zeros((2, x.shape[1], aims.now.shape[1]), np.float32)
    squares = np.zeros(rows.shape[1], np.float32)
    for step in range(1, _ITERATIONS + 1):
        check_cancel()
        gradient = x.T @ _slopes(x @ rows, aims) + rows
        momentum += 0.2 * (gradient - momentum)
        squares += 0.05 * (np.square(gradient).mean(0) - squares)
        direction = momentum / (1 - 0.8**step) / (np.sqrt(squares / (1 - 0.95**step)) + 1e-9)
        rows -= _RATE * (1 - step / (_ITERATIONS + 1)) * direction
    return np.ascontiguousarray((whitening @ rows).T, np.float32)


def _slopes(changes: Floats, aims: _Aims) -> Floats:
    """Of the cross-entropy, where the logits have changed so. It works in place."""
    odds = np.exp(np.minimum(changes, 40, out=changes), out=changes)
    odds *= aims.now
    odds /= aims.others + odds.sum(-1, keepdims=True)
    odds -= aims.wanted
    odds *= aims.weights
    return odds

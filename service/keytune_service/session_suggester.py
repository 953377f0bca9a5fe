"""A session's `Suggester`. Before each use it is compared with the store, so no change can be missed."""

import gc
from array import array
from itertools import compress, islice, takewhile

from keytune import Conversation, Correction, Example, Suggester
from keytune.heap import return_freed_memory
from keytune_service.store.history import Dated, Setup
from keytune_service.store.store import Store

_REFUSED = -1  # in place of a number, for an example with a secret
_MOST_MOVED = 10  # learned examples that are learned again, for each older one that goes before them


class SessionSuggester:
    """For one thread. It is loaded at its first use, and again after `close`."""

    def __init__(self, store: Store, session: str) -> None:
        self._store = store
        self._session = session
        self._setup: Setup | None = None
        self._learner: _Learner | None = None

    def current(self) -> Suggester:
        if self._store.history.setup(self._session) != self._setup:
            self.close()
        try:
            self._learner = self._learner or self._load()
            self._learner.catch_up()
        except Exception:  # it may have learned only some of the examples
            self.close()
            raise
        return self._learner.suggester

    def close(self) -> None:
        if self._learner:
            self._learner.suggester.close()
            self._setup = self._learner = None
            gc.collect()
            return_freed_memory()

    def _load(self) -> "_Learner":
        store = self._store
        with store.transaction():
            self._setup = store.history.setup(self._session)
            model = store.served(self._session, None)
            words = store.words.get(self._session)
        suggester = Suggester(model.checked().path, [*words.dictionary, *words.teach], words.block)
        return _Learner(store, self._session, suggester)


class _Learner:
    """Knows which stored examples a suggester has learned."""

    def __init__(self, store: Store, session: str, suggester: Suggester) -> None:
        self.suggester = suggester
        self._history = store.history
        self._session = session
        self._last_arrival = 0
        # An entry for each example, in the order of learning. Objects would take ten times the memory.
        self._arrivals = array("q")
        self._times = array("d")
        self._numbers = array("q")

    def catch_up(self) -> None:
        if self._history.count_up_to(self._session, self._last_arrival) != len(self._arrivals):
            stored = set(self._history.arrivals(self._session))
            self._keep_only([arrival in stored for arrival in self._arrivals])
        new = list(self._history.after(self._session, self._last_arrival))
        if not new:
            return
        self._last_arrival = new[-1].arrival
        later = self._take_back_after(min(new).time, _MOST_MOVED * len(new))
        for dated, example in self._history.examples(sorted(new + later)):
            number = self.suggester.learn(_as_typed(example))
            self._arrivals.append(dated.arrival)
            self._times.append(dated.time)
            self._numbers.append(_REFUSED if number is None else number)

    def _keep_only(self, stays: list[bool]) -> None:
        self._unlearn([number for number, kept in zip(self._numbers, stays, strict=True) if not kept])
        self._arrivals = array("q", compress(self._arrivals, stays))
        self._times = array("d", compress(self._times, stays))
        self._numbers = array("q", compress(self._numbers, stays))

    def _take_back_after(self, time: float, most: int) -> list[Dated]:
        """So that an import of old messages does not pass for the latest habits.

        If over `most` would have to move, none does, and the next load puts them in order.
        """
        backwards = map(Dated, reversed(self._times), reversed(self._arrivals))
        later = list(islice(takewhile(lambda dated: dated.time > time, backwards), most + 1))
        if not 0 < len(later) <= most:
            return []
        first = len(self._arrivals) - len(later)
        self._unlearn(self._numbers[first:].tolist())
        del self._arrivals[first:], self._times[first:], self._numbers[first:]
        return later

    def _unlearn(self, numbers: list[int]) -> None:
        self.suggester.unlearn(number for number in numbers if number != _REFUSED)


def _as_typed(example: Example | Correction) -> Example | Correction:
    """Of a conversation, a person typed only the user's turns."""
    if isinstance(example, Conversation):
        return Example("\n".join(turn.content for turn in example.turns if turn.role == "user"))
    return example

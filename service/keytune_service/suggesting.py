"""The suggesters that stay loaded, one for each session."""

from collections.abc import Callable
from concurrent.futures import Future

from keytune import Suggester, Suggestions
from keytune_service.residents import Residents
from keytune_service.session_suggester import SessionSuggester
from keytune_service.store.store import Store


class Suggesting:
    def __init__(self, store: Store) -> None:
        self._residents = Residents[str, Suggester](
            lambda session: SessionSuggester(store, session),
            most=store.limits.max_suggesters,
            idle_s=store.limits.suggester_idle_s,
            busy="Too many sessions are waiting for suggestions. Try again later.",
        )

    def submit(self, session: str, ask: Callable[[Suggester], Suggestions]) -> Future[Suggestions]:
        return self._residents.submit(session, ask)

    def unload(self, session: str) -> None:
        """Its suggester keeps the spelling of each word that it has met, even one that it has unlearned."""
        self._residents.unload(lambda other: other == session)

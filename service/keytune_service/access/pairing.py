"""Single-use codes, which a phone or the page exchanges for a session's token. They live in memory alone."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from keytune.starter import STARTER_ID
from keytune_service.errors import Denied
from keytune_service.store.sessions import token_digest
from keytune_service.store.store import Store
from keytune_service.wire import NewSession

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's, in which no two look alike
_LOOKALIKES = str.maketrans("OIL", "011")
_GROUPS = 4  # of four: 80 bits, so guesses need no limit, which a stranger could use to lock the owner out
_MAX_OPEN = 64


class _Offer(NamedTuple):
    expires: datetime
    session: str | None = None
    model: str = STARTER_ID
    keep_days: float | None = None
    page: bool = False


class Pairing:
    """The store's lock guards the codes too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._offers = dict[str, _Offer]()

    def invite(self, session: str | None, model: str, keep_days: float | None) -> tuple[str, datetime]:
        """A code for that session, or else for a new one."""
        with self._store.transaction():
            if session:
                self._store.sessions.require(session)
            else:
                self._store.sessions.check_new(model)
            return self._open(_Offer(self._expiry(), session, model, keep_days))

    def invite_to_page(self) -> tuple[str, datetime]:
        """A code for the page's own session, which is made when the first is used."""
        with self._store.transaction():
            return self._open(_Offer(self._expiry(), page=True))

    def redeem(self, code: str) -> NewSession:
        """An old session's earlier token stops working, but the page's browsers stay signed in."""
        sessions = self._store.sessions
        with self._store.transaction():
            offer = self._offers.get(_digest(code))
            if not offer or offer.expires < datetime.now(UTC):
                raise Denied("This code is wrong, used or too old. Run `keytune pair` for a new one.")
            existing = self._session_of(offer)
            if existing:
                session = sessions.add_token(existing) if offer.page else sessions.replace_token(existing)
            else:
                session = sessions.create(offer.model, offer.keep_days, page=offer.page)
            del self._offers[_digest(code)]
        self._store.events.wake(session.id)
        return session

    def revoke(self, session: str) -> None:
        """End its token, and with it its links, its websockets and any code for it. Its text stays."""
        with self._store.transaction():
            self._offers = {code: o for code, o in self._offers.items() if self._session_of(o) != session}
            self._store.sessions.replace_token(session, revoked=True)
        self._store.events.wake(session)

    def _session_of(self, offer: _Offer) -> str | None:
        return self._store.sessions.of_the_page() if offer.page else offer.session

    def _expiry(self) -> datetime:
        return datetime.now(UTC) + timedelta(seconds=self._store.limits.invitation_s)

    def _open(self, offer: _Offer) -> tuple[str, datetime]:
        code = "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(_GROUPS))
        self._offers[_digest(code)] = offer
        self._offers = dict(list(self._offers.items())[-_MAX_OPEN:])
        return code, offer.expires


def page_link(url: str, code: str) -> str:
    """A browser sends no fragment, so the code reaches no proxy's log."""
    return f"{url}/#code={code}"


def _digest(code: str) -> str:
    return token_digest(re.sub(r"[^0-9A-Z]", "", code.upper()).translate(_LOOKALIKES))

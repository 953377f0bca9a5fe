"""Download links. A link carries its own proof, so it takes no room and outlives a restart."""

import hmac
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from keytune_service.errors import Denied, NotFound
from keytune_service.store.store import Store

_LINK = re.compile(
    r"(?P<claim>([0-9a-f]{24})-(\d{1,16})-(model|adapter)-(\d{1,16}))-(?P<proof>[0-9a-f]{32})", re.ASCII
)


class Target(NamedTuple):
    session: str
    version: int
    file: str


class Links:
    def __init__(self, store: Store, owner_token: str) -> None:
        self._store = store
        self._owner_token = owner_token

    def make(self, target: Target) -> tuple[str, datetime]:
        expires = round(time.time() + self._store.limits.invitation_s)
        claim = "-".join(map(str, (*target, expires)))
        return f"{claim}-{self._proof(target.session, claim)}", datetime.fromtimestamp(expires, UTC)

    def open(self, link: str) -> Target:
        found = _LINK.fullmatch(link)
        if found:
            claim, session, version, file, expires, proof = found.groups()
            with suppress(NotFound):
                if hmac.compare_digest(proof, self._proof(session, claim)) and time.time() < int(expires):
                    return Target(session, int(version), file)
        raise Denied("This link is wrong or too old. Ask for a new one.")

    def _proof(self, session: str, claim: str) -> str:
        """It depends on both tokens, so a link ends with whichever of them made it."""
        key = f"{self._store.sessions.digest(session)} {self._owner_token}"
        return hmac.digest(key.encode(errors="replace"), claim.encode(), "sha256").hex()[:32]

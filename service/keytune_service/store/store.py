"""All the service's state: the tables, and the files that they name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from keytune_service.home import Home
from keytune_service.store.database import Database
from keytune_service.store.events import Events
from keytune_service.store.examples import Examples
from keytune_service.store.models import Models
from keytune_service.store.runs import Runs
from keytune_service.store.sessions import Sessions
from keytune_service.store.versions import Versions


class Served(NamedTuple):
    version: int
    path: Path
    sha256: str


class Store:
    def __init__(self, home: Home, db: Database) -> None:
        self.home, self.transaction, self.scrub = home, db.transaction, db.scrub
        self.models = Models(db)
        self.sessions = Sessions(db, self.models)
        self.examples = Examples(db, self.sessions)
        self.events = Events(db)
        self.runs = Runs(db, self.events)
        self.versions = Versions(db)

    def served(self, session_id: str, version: int | None) -> Served:
        """The model of a version, by default the current one. Version 0 is the base."""
        with self.transaction():
            session = self.sessions.get(session_id)
            if not (number := session.current_version if version is None else version):
                return Served(0, self.home.model(session.model), self.models.get(session.model).sha256)
            tuned = self.versions.get(session_id, number)
            return Served(number, self.home.model(tuned.run), tuned.model_sha256)


@contextmanager
def open_store(home: Home) -> Iterator[Store]:
    with home.claimed(), closing(Database(home.database)) as db:
        store = Store(home, db)
        home.remove(
            *store.runs.without_version()
        )  # a crash can leave the files of a run or a deleted version
        yield store

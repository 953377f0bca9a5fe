"""All the service's state: the tables, and the files that they name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from keytune_service.home import Home
from keytune_service.store.database import Database
from keytune_service.store.events import Events
from keytune_service.store.examples import Examples
from keytune_service.store.models import Models
from keytune_service.store.runs import Runs
from keytune_service.store.sessions import Sessions
from keytune_service.store.versions import Versions


class Store:
    def __init__(self, home: Home, db: Database) -> None:
        self.home, self.transaction = home, db.transaction
        self.models = Models(db)
        self.sessions = Sessions(db, self.models)
        self.examples = Examples(db, self.sessions)
        self.events = Events(db)
        self.runs = Runs(db, self.events)
        self.versions = Versions(db)


@contextmanager
def open_store(home: Home) -> Iterator[Store]:
    with home.claimed(), closing(Database(home.database)) as db:
        yield Store(home, db)

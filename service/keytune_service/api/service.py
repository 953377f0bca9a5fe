"""All that stands behind the routes."""

from collections.abc import Callable

from keytune_service.access.links import Links
from keytune_service.access.pairing import Pairing
from keytune_service.api.feed import Feed
from keytune_service.api.uploads import Uploads
from keytune_service.generating import Generating
from keytune_service.janitor import Janitor
from keytune_service.predicting import Predicting
from keytune_service.store.store import Store
from keytune_service.suggesting import Suggesting
from keytune_service.wire import Address
from keytune_service.worker import Worker


class Service:
    def __init__(
        self, store: Store, worker: Worker, janitor: Janitor, owner_token: str, address: Callable[[], Address]
    ) -> None:
        self.store = store
        self.worker = worker
        self.janitor = janitor
        self.address = address
        self.feed = Feed(store)
        self.pairing = Pairing(store)
        self.links = Links(store, owner_token)
        self.predicting = Predicting(store)
        self.suggesting = Suggesting(store)
        self.generating = Generating(store)
        self.uploads = Uploads(store)

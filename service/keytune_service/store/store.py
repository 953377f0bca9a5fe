"""All the service's state: the tables, and the files that they name."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from keytune import RunStatus
from keytune_service.environment import Limits
from keytune_service.errors import Conflict, Damaged, NotFound
from keytune_service.home import Home
from keytune_service.store.answers import Answers
from keytune_service.store.changes import Changes
from keytune_service.store.database import Database, is_blank
from keytune_service.store.deleting import Deleting
from keytune_service.store.digests import is_intact
from keytune_service.store.events import Events
from keytune_service.store.examples import Examples
from keytune_service.store.files import Files
from keytune_service.store.history import History
from keytune_service.store.imports import Imports
from keytune_service.store.jobs import Jobs
from keytune_service.store.lost import Lost
from keytune_service.store.models import Models
from keytune_service.store.phrases import Phrases
from keytune_service.store.quota import Quota
from keytune_service.store.removed import Removed
from keytune_service.store.runs import MOVES, Runs
from keytune_service.store.sessions import Sessions
from keytune_service.store.taught import Taught
from keytune_service.store.versions import Versions
from keytune_service.store.withheld import Withheld
from keytune_service.store.words import SessionWords


class Served(NamedTuple):
    version: int
    path: Path
    sha256: str
    name: str
    """For the downloaded file: its base, its version and the day."""

    def checked(self) -> "Served":
        """It reads the whole file, so do not hold the store meanwhile."""
        if is_intact(self.path, self.sha256):
            return self
        if self.version:
            raise Damaged(
                f"The file of version {self.version} is damaged or gone. "
                "Go back to another version or to the original, and train again."
            )
        raise Damaged("The file of the original model is damaged or gone. Upload it again.")


class Store:
    def __init__(self, home: Home, db: Database, limits: Limits) -> None:
        self.home = home
        self.limits = limits
        self.transaction = db.transaction
        self.scrub = db.scrub
        self.quota = Quota(db, home, limits)
        self.models = Models(db, home, self.quota)
        self.phrases = Phrases(db, self.quota)
        self.taught = Taught(db)
        self.words = SessionWords(db, self.phrases, self.taught)
        self.versions = Versions(db, self.words, limits.keep_versions)
        self.lost = Lost(db)
        self.sessions = Sessions(db, self.models, self.versions, self.lost, self.words, self.quota)
        self.imports = Imports(db)
        self.removed = Removed(db, limits.max_examples)
        self.withheld = Withheld(db, self.lost)
        self.examples = Examples(
            db, self.sessions, self.imports, self.phrases, self.lost, self.removed, self.withheld, self.quota
        )
        self.history = History(db)
        self.answers = Answers(db, self.phrases)
        self.delete = Deleting(db, self.answers, self.imports, self.lost, self.removed)
        self.events = Events(db, limits.keep_events)
        self.runs = Runs(db, self.events, limits.keep_runs)
        self.files = Files(db, self.sessions)
        self.jobs = Jobs(db, self.sessions, self.runs)
        self.changes = Changes()

    def served(self, session_id: str, version: int | None, *, adapter: bool = False) -> Served:
        """The model or the adapter of a version, by default the current one. Version 0 is the base."""
        with self.transaction():
            session = self.sessions.get(session_id)
            number = session.current_version if version is None else version
            if not number:
                if adapter:
                    raise NotFound("The base has no adapter. Train first.")
                return self.served_base(session.model)
            tuned = self.versions.get(session_id, number)
            stem = f"{self._stem(tuned.base)}-v{number}-{self.runs.get(tuned.run).created:%Y-%m-%d}"
        if adapter:
            return Served(number, self.home.adapter(tuned.run), tuned.adapter_sha256, f"{stem}-lora.gguf")
        return Served(number, self.home.model(tuned.run), tuned.model_sha256, f"{stem}.gguf")

    def served_base(self, model_id: str) -> Served:
        base = self.models.get(model_id)
        return Served(0, self.home.model(base.id), base.sha256, f"{self._stem(base.id)}-base.gguf")

    def takes_chats(self, session_id: str) -> bool:
        """Whether its base is no keyboard's model."""
        with self.transaction():
            return self.models.get(self.sessions.get(session_id).model).takes_chats

    def roll_back(self, session_id: str, version: int) -> None:
        """A version of an earlier base brings that base back."""
        if version:
            self.served(session_id, version).checked()
        with self.transaction():
            base = (
                self.versions.get(session_id, version).base
                if version
                else self.sessions.get(session_id).model
            )
            try:
                self.sessions.serve(session_id, base, version)
            except NotFound:
                raise Conflict(f"The base of version {version} has been deleted.") from None

    def drop_outdated_checkpoint(self, session_id: str) -> None:
        """That of a waiting run which had text that is now deleted. The run would start again anyway."""
        with self.transaction():
            readers = self.runs.learners(session_id)
            for run in self.runs.pending(RunStatus.QUEUED, RunStatus.PAUSED):
                if run.id in readers and self.lost.holds(run.id):
                    self.home.checkpoint(run.id).unlink(missing_ok=True)

    def make_room_to_delete(self) -> None:
        """Deleting writes to the log first."""
        if self.home.free_bytes < self.limits.min_free:
            self.home.release_reserve()

    def remove_strays(self) -> None:
        """Only while nothing is being written."""
        home = self.home
        tuned = self.versions.runs()
        models = [*(model.id for model in self.models.all()), *tuned]
        unfinished = (run.id for run in self.runs.pending(*MOVES))
        home.remove_all_but(
            {*map(home.model, models), *map(home.adapter, tuned), *map(home.checkpoint, unfinished)}
        )

    def _stem(self, model_id: str) -> str:
        words = []
        with suppress(NotFound):
            words = re.findall(r"[a-z0-9]+", self.models.get(model_id).name[:48].lower())
        return "-".join(words) or "keytune"


@contextmanager
def open_store(home: Home, limits: Limits) -> Iterator[Store]:
    with home.claimed():
        if is_blank(home.database):
            home.keep_orphans()
        with closing(Database(home.database, home.release_reserve)) as db:
            store = Store(home, db, limits)
            store.remove_strays()
            store.withheld.find()
            store.words.record_for_earlier_runs()
            home.hold_reserve()
            yield store

"""A session's words to teach and to block, and its personal dictionary. They are its owner's text."""

import json
from collections.abc import Iterable

from keytune import Example, InputError
from keytune.data.folding import folded, plain
from keytune.data.privacy import Screen
from keytune.data.word_lists import MAX_LENGTH, WordLists
from keytune_service.store.database import Database
from keytune_service.store.phrases import Phrases
from keytune_service.wire import MAX_DICTIONARY, DictionaryReceipt, Words

_KNOWS_DELETED = "UPDATE sessions SET knows_deleted = 1 WHERE id = ? AND id IN (SELECT session FROM learners)"


class SessionWords:
    def __init__(self, db: Database, phrases: Phrases) -> None:
        self._db = db
        self._phrases = phrases

    def get(self, session: str) -> Words:
        rows = self._db.rows("SELECT lists FROM word_lists WHERE session = ?", session)
        return Words.model_validate_json(rows[0]["lists"] if rows else "{}")

    def lists(self, session: str) -> WordLists:
        words = self.get(session)
        return WordLists(tuple(words.teach), tuple(words.block))

    def put(self, session: str, given: Words) -> Words:
        """Without blanks, repeats, secrets and forgotten phrases. Scrub afterwards."""
        lists = WordLists.of(given.teach, given.block)
        dictionary = list(dict.fromkeys(filter(None, map(plain, given.dictionary))))
        if any(len(entry) > MAX_LENGTH + 1 for entry in dictionary):  # plain, an ellipsis is three dots
            raise InputError(f"dictionary: an entry has over {MAX_LENGTH} characters.")
        words = Words(teach=list(lists.teach), block=list(lists.block), dictionary=dictionary)
        with self._db.transaction():
            words = without(words, Screen(self._phrases.all(session)))
            before = self.get(session)
            if words != before:
                self._db.rows("REPLACE INTO word_lists VALUES (?, ?)", session, words.model_dump_json())
            untaught = set(before.teach) - set(words.teach)
            if untaught or set(before.dictionary) - set(words.dictionary):
                self._drop_from_versions(session, set(map(folded, untaught)))
                self._db.rows(_KNOWS_DELETED, session)
            if any(set(old) - set(getattr(words, name)) for name, old in before):
                self._db.owe_scrub()
        return words

    def add_to_dictionary(self, session: str, given: Iterable[str]) -> DictionaryReceipt:
        """The first that fit, after those that it has."""
        entries = list(dict.fromkeys(filter(None, map(plain, given))))
        short = [entry for entry in entries if len(entry) <= MAX_LENGTH]
        with self._db.transaction():
            words = self.get(session)
            known = set(words.dictionary)
            new = [entry for entry in short if entry not in known]
            taken = new[: MAX_DICTIONARY - len(known)]
            stored = self.put(session, words.model_copy(update={"dictionary": words.dictionary + taken}))
        added = len(set(stored.dictionary) - known)
        return DictionaryReceipt(
            added=added,
            repeated=len(short) - len(new),
            too_long=len(entries) - len(short),
            private=len(taken) - added,
            over_limit=len(new) - len(taken),
        )

    def _drop_from_versions(self, session: str, gone: set[str]) -> None:
        for version, words in self._db.rows(
            "SELECT version, words FROM new_words WHERE session = ?", session
        ):
            kept = [word for word in json.loads(words) if folded(word) not in gone]
            query = "UPDATE new_words SET words = ? WHERE session = ? AND version = ?"
            self._db.rows(query, json.dumps(kept, ensure_ascii=False), session, version)


def without(words: Words, screen: Screen) -> Words:
    """Those that the screen lets through."""
    return Words(
        **{name: [word for word in some if not screen.reason(Example(word))] for name, some in words}
    )

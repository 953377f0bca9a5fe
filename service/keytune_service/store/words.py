"""A session's words to teach and to block, and its personal dictionary. They are its owner's text."""

import json
from collections.abc import Iterable, Sequence

from keytune import Example, WordError
from keytune.data.privacy import Screen
from keytune.keyboard.word_lists import MAX_LENGTH, WordLists
from keytune.text.folding import folded, plain
from keytune_service.store.database import Database
from keytune_service.store.phrases import Phrases
from keytune_service.store.taught import Taught, word_digest
from keytune_service.wire import MAX_DICTIONARY, DictionaryReceipt, VersionLists, Words

_SHOWN = 24  # characters of an entry that is too long


class SessionWords:
    def __init__(self, db: Database, phrases: Phrases, taught: Taught) -> None:
        self._db = db
        self._phrases = phrases
        self._taught = taught

    def get(self, session: str) -> Words:
        rows = self._db.rows("SELECT lists FROM word_lists WHERE session = ?", session)
        return Words.model_validate_json(rows[0]["lists"] if rows else "{}")

    def lists(self, session: str) -> WordLists:
        words = self.get(session)
        return WordLists(tuple(words.teach), tuple(words.block))

    def put(self, session: str, given: Words) -> Words:
        """Without blanks, repeats, and what `without` takes out. Scrub afterwards."""
        lists = WordLists.of(given.teach, given.block)
        dictionary = list(dict.fromkeys(filter(None, map(plain, given.dictionary))))
        for number, entry in enumerate(dictionary, 1):
            if len(entry) > MAX_LENGTH + 1:  # plain, an ellipsis is three dots
                raise WordError("dictionary", number, entry, f"has over {MAX_LENGTH} characters.")
        words = Words(teach=list(lists.teach), block=list(lists.block), dictionary=dictionary)
        with self._db.transaction():
            words = without(words, Screen(self._phrases.all(session)))
            before = self.get(session)
            if words != before:
                self._db.rows("REPLACE INTO word_lists VALUES (?, ?)", session, words.model_dump_json())
                self._taught.mark_all_but(session, (word for _, some in words for word in some))
            untaught = set(before.teach) - set(words.teach)
            if untaught:
                self._drop_from_versions(session, set(map(folded, untaught)))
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
            too_long=[f"{entry[:_SHOWN]}…" for entry in entries if len(entry) > MAX_LENGTH],
            private=len(taken) - added,
            over_limit=len(new) - len(taken),
        )

    def add_to_block(self, session: str, blacklist: Iterable[str]) -> tuple[int, list[str]]:
        """How many were added, and a sentence on each that could not be."""
        with self._db.transaction():
            words = self.get(session)
            lists, left_out = self.lists(session).with_blacklist(blacklist)
            stored = self.put(session, words.model_copy(update={"block": list(lists.block)}))
        return len(stored.block) - len(words.block), left_out

    def in_version(self, session: str, listed: str) -> VersionLists:
        """`listed` is from `digests_of`."""
        had = {name: set(digests) for name, digests in json.loads(listed).items()}
        words = self.get(session)
        teach = [word for word in words.teach if word_digest(session, word) in had["teach"]]
        block = [word for word in words.block if word_digest(session, word) in had["block"]]
        return VersionLists(
            teach=teach,
            block=block,
            still_offered=[word for word in block if word_digest(session, word) in had["still_offered"]],
            dropped=len(had["teach"]) + len(had["block"]) - len(teach + block),
        )

    def record_for_earlier_runs(self) -> None:
        """If a migration has asked for it. 0.1.1 kept no record, so its runs may have taught any of these."""
        if not self._db.rows("SELECT 1 FROM chores WHERE name = 'taught'"):
            return
        with self._db.transaction():
            for session, run in self._db.rows("SELECT session, run FROM learners"):
                self._taught.add(session, run, self.get(session).teach)
            for session, run, fingerprint in self._db.rows("SELECT session, run, word_lists FROM versions"):
                if not fingerprint or self.lists(session).matches(fingerprint):
                    listed = digests_of(session, self.get(session) if fingerprint else Words())
                    self._db.rows("UPDATE versions SET listed = ? WHERE run = ?", listed, run)
            self._db.rows("DELETE FROM chores WHERE name = 'taught'")

    def _drop_from_versions(self, session: str, gone: set[str]) -> None:
        for version, words, passed_over in self._db.rows(
            "SELECT version, words, passed_over FROM new_words WHERE session = ?", session
        ):
            kept = [word for word in json.loads(words) if folded(word) not in gone]
            reasons = {word: why for word, why in json.loads(passed_over).items() if folded(word) not in gone}
            query = "UPDATE new_words SET words = ?, passed_over = ? WHERE session = ? AND version = ?"
            self._db.rows(
                query, *(json.dumps(each, ensure_ascii=False) for each in (kept, reasons)), session, version
            )


def digests_of(session: str, words: Words, still_offered: Sequence[str] = ()) -> str:
    """A version's record of its lists. It has no text, since a word that leaves its list is wiped."""
    offered = [word for word in words.block if any(map(WordLists(block=(word,)).blocks, still_offered))]
    lists = {"teach": words.teach, "block": words.block, "still_offered": offered}
    return json.dumps({name: [word_digest(session, word) for word in some] for name, some in lists.items()})


def without(words: Words, screen: Screen) -> Words:
    """Those that the screen lets through. A blocked word stays, or forgetting it would bring it back."""

    def allowed(some: list[str]) -> list[str]:
        return [word for word in some if not screen.reason(Example(word))]

    return Words(teach=allowed(words.teach), block=words.block, dictionary=allowed(words.dictionary))

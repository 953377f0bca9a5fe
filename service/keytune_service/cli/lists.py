"""What the owner has told `keytune tune` about an output. It lasts until they take it back."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from keytune import InputError
from keytune.files.draft import replacing
from keytune.keyboard.word_lists import WordLists
from keytune.privacy.phrase import Phrase, holds_any
from keytune.text.folding import folded
from keytune_service.cli.display import err, say


class Lists(BaseModel, frozen=True):
    forgotten: tuple[str, ...] = ()
    """A salted digest of each phrase."""
    teach: tuple[str, ...] = ()
    block: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):  # going on without it would learn the phrases again
            raise InputError(
                f"Cannot read {path}, which has this output's forgotten phrases and lists of words. "
                "Delete it, and give them again."
            ) from None

    def write(self, path: Path) -> None:
        with replacing(path) as out:
            out.write(self.model_dump_json().encode())

    @property
    def phrases(self) -> list[Phrase]:
        return list(map(Phrase.load, self.forgotten))

    def with_phrases(self, phrases: Sequence[Phrase]) -> Self:
        """A word that is forgotten is no longer one to teach. If it is blocked, it stays so."""
        return type(self)(
            forgotten=tuple(phrase.dump() for phrase in phrases),
            teach=tuple(word for word in self.teach if not holds_any(word, phrases)),
            block=self.block,
        )

    def with_blacklist(self, entries: Sequence[str]) -> Self:
        """Only a terminal is told which cannot be blocked, since a pipe may lead to a log."""
        lists, left_out = WordLists(self.teach, self.block).with_blacklist(entries)
        if left_out:
            say(err, f"keytune: left out {len(left_out):,} of the blacklist's entries.")
        for sentence in left_out if err.is_terminal else ():
            say(err, sentence)
        return self.model_copy(update={"block": lists.block})

    def with_words(
        self,
        teach: Sequence[str],
        block: Sequence[str],
        unteach: Sequence[str] = (),
        unblock: Sequence[str] = (),
    ) -> Self:
        """A word moves over from the opposite list."""
        taught = *teach, *_without(self.teach, [*teach, *block, *unteach])
        blocked = *block, *_without(self.block, [*teach, *block, *unblock])
        return self.model_copy(update={"teach": taught, "block": blocked})


def _without(words: Iterable[str], gone: Iterable[str]) -> list[str]:
    unwanted = set(map(folded, gone))
    return [word for word in words if folded(word) not in unwanted]

"""What the keyboard's run is given besides a job: the owner's words, and the preset's practice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from keytune.data.batch import Tokens
from keytune.data.entry import Entry
from keytune.data.example import Example, final_text
from keytune.data.privacy import Screen
from keytune.data.split import MIN_HELD_OUT, MIN_TO_JUDGE
from keytune.errors import InputError
from keytune.keyboard.app.glossary import dictionary_words
from keytune.keyboard.presets import Practice
from keytune.keyboard.word_lists import WordLists
from keytune.task.job import Job
from keytune.task.previous import PreviousRun
from keytune.tokenizers.words import words_in


@dataclass(frozen=True)
class OwnWords:
    dictionary: list[str] = field(default_factory=list)
    lists: WordLists | None = None
    """None if neither list was given, not even empty."""

    @classmethod
    def of(cls, dictionary: Iterable[str], teach: Iterable[str] | None, block: Iterable[str] | None) -> Self:
        """Checked. The arguments are `Trainer`'s."""
        words = dictionary_words(dictionary)
        if teach is None and block is None:
            return cls(words)
        return cls(words, WordLists.of(() if teach is None else teach, () if block is None else block))

    def __bool__(self) -> bool:
        return bool(self.dictionary or self.lists)

    def require_lists_after(self, previous: PreviousRun) -> None:
        if previous.word_lists and self.lists is None:
            raise InputError(
                "The last model was given words to teach or to block, and this run would drop them. "
                "Give them again, or take them back: with --unblock or --unteach, or an empty list."
            )

    def screened(self, screen: Screen) -> Self:
        """Without the words that must not be learned."""

        def allowed(words: Iterable[str]) -> list[str]:
            return [word for word in words if not screen.reason(Example(word))]

        lists = self.lists and replace(self.lists, teach=tuple(allowed(self.lists.teach)))
        return replace(self, dictionary=allowed(self.dictionary), lists=lists)


NO_WORDS = OwnWords()


@dataclass(frozen=True)
class KeyboardJob(Job):
    practice: Practice
    dictionary: Sequence[str]
    """The words of the personal dictionary that the keyboard puts before its prompts."""
    words: WordLists

    @property
    def has_other_words(self) -> bool:
        """To teach or to block, than the model that it follows."""
        return not self.words.matches(self.previous.word_lists)

    @property
    def examples_to_judge(self) -> int:
        """How many unseen ones it needs. A run that was cut short has left unseen what it was judged on."""
        return MIN_HELD_OUT if self.previous.resume_point.cut_short else MIN_TO_JUDGE

    def without_blocked(self, entries: list[Entry]) -> list[Entry]:
        """To judge by, since a model is not the worse for doing as it was told."""
        allowed = [entry for entry in entries if not self.words.blocks_any(final_text(entry.example))]
        return allowed if 2 * len(allowed) >= len(entries) else entries

    def up_to_blocked(self, lines: list[Tokens]) -> list[Tokens]:
        """Likewise, each of the base's lines as far as its first blocked word."""
        starts = []
        for line in lines:
            words = words_in(line, self.model.tokenizer) if self.words.block else ()
            end = next((word.start for word in words if self.words.blocks(word.text)), len(line))
            if end:
                starts.append(line[:end])
        return starts if 2 * len(starts) >= len(lines) else lines

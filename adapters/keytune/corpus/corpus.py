"""The examples of one run, tokenized."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from keytune.corpus.attrition import HOW_TO_KEEP, REFUSED, TOO_LONG
from keytune.corpus.copies import find_copies
from keytune.corpus.languages import languages_of
from keytune.data.batch import Window
from keytune.data.chat_records import conversation_in, is_chat, text_in
from keytune.data.documents import UNWANTED, Conversation, Document
from keytune.data.entry import Entry
from keytune.data.example import Correction, Example, final_text
from keytune.data.privacy import FORGOTTEN, Screen
from keytune.errors import ChatRefused, InputError
from keytune.files.keyboard import Keyboard
from keytune.text.lines import split_lines, trim_context
from keytune.tokenizers.tokenizer import Tokenizer

_CORRECTION_CONTEXT = 20  # tokens
_KEEP_ALL = Screen(keep_secrets=True)

AnyExample = str | Example | Correction | Mapping[str, Any]
"""A mapping is a chat, as a line of a data set has it."""


def tokenized(example: Example | Correction, tokenizer: Tokenizer, learned: bool = False) -> Entry:
    """Each line of a message stands alone, as it does for the keyboard."""
    if isinstance(example, Document):
        return Entry(example, tokenizer.encode_whole(example), learned)
    if isinstance(example, Example):
        lines = [Window(tokenizer.encode(line)) for line in split_lines(example.text)]
        return Entry(example, [line for line in lines if len(line.tokens)], learned)
    context = trim_context(example.context)
    word = tokenizer.encode(example.committed, starts_line=not context)
    before = tokenizer.encode(context)[-_CORRECTION_CONTEXT:] if context else word[:0]
    line = Window(np.concatenate([before, word]), len(before))
    return Entry(example, [line] if example.committed.strip() and len(word) else [], learned)


class Corpus:
    def __init__(self, tokenizer: Tokenizer, keyboard: Keyboard, screen: Screen = _KEEP_ALL) -> None:
        self.tokenizer = tokenizer
        self._keyboard = keyboard
        self.screen = screen
        self.entries: list[Entry] = []
        self.given = 0
        """Every example so far, used or not."""
        self.skipped = 0
        self.other_locales = 0
        """Those of the skipped whose `locale` is none of the model's."""
        self.languages: dict[str, int] = {}
        self._notes: list[str] = []
        self._refusals = Counter[str]()
        self._too_long = 0
        self.left_out = Counter[str]()
        """What the screen refused, by kind."""
        self.tokens = 0
        self.digest = hashlib.sha256()

    def add(self, example: AnyExample, learned: bool = False) -> bool:
        """Whether it will be used: not if it is blank, private, or in a language that the model lacks."""
        example = as_example(example)
        self.given += 1
        reason = self.screen.reason(example)
        if reason:
            self.left_out[reason] += 1
            return False
        self.digest.update(ascii((example, learned)).encode())
        try:
            entry = self._keyboard.knows(example.locale) and tokenized(example, self.tokenizer, learned)
        except ChatRefused as refusal:
            self.skipped += 1
            self._refusals[str(refusal)] += 1
            return False
        if not (entry and entry.lines):
            self.skipped += 1
            self.other_locales += not entry
            return False
        self.entries.append(entry._replace(place=self.given - 1))
        self.tokens += entry.tokens
        return True

    def sort_out_languages(self, keep: bool) -> None:
        """Once all examples are there, skip those that prove to be in a language which the model lacks."""
        languages = languages_of([entry.example for entry in self.entries], self._keyboard.languages)
        foreign = languages.left_out(keep)
        self.languages = languages.counts
        self._notes = list(filter(None, [languages.note(keep), self._note_on_specials()]))
        if foreign:
            self.entries = [entry for index, entry in enumerate(self.entries) if index not in foreign]
            self.skipped += len(foreign)
            self.tokens = sum(entry.tokens for entry in self.entries)
            self.digest.update(ascii(list(foreign)).encode())

    @property
    def notes(self) -> list[str]:
        return [
            *self._notes,
            *(f"Left out {count:,} of the chats. {why}" for why, count in self._refusals.items()),
        ]

    @property
    def dropped(self) -> Counter[str]:
        """What the screen or the model refused, by cause."""
        refused = self._refusals.total() - self._refusals[UNWANTED]
        return self.left_out + Counter({TOO_LONG: self._too_long, REFUSED: refused})

    def add_notes(self, notes: Iterable[str]) -> None:
        self._notes += notes

    @property
    def has_conversations(self) -> bool:
        return any(isinstance(entry.example, Conversation) for entry in self.entries)

    @property
    def has_documents(self) -> bool:
        return any(isinstance(entry.example, Document) for entry in self.entries)

    def keep_fitting(self, fitted: list[Entry]) -> None:
        """Take the entries as a task has cut them to its rows. The missing ones were too long."""
        too_long = len(self.entries) - len(fitted)
        self.entries = fitted
        self.skipped += too_long
        self._too_long += too_long
        self.tokens = sum(entry.tokens for entry in fitted)

    def _note_on_specials(self) -> str | None:
        count = sum(self.tokenizer.has_special(final_text(entry.example)) for entry in self.entries)
        if not count:
            return None
        return (
            f"{count:,} of the examples spell one of the model's special tokens, which stays plain text. "
            'Give a chat as {"messages": [...]}, and the model\'s own template will add them.'
        )

    def require_examples(self, purpose: str) -> None:
        if self.entries:
            return
        cause = ""
        if self._refusals:
            cause = f". {next(iter(self._refusals)).rstrip('.')}"
        elif self.left_out:
            cause = f": {self.left_out.total()} hold a secret or a forgotten phrase"
            cause += f". {HOW_TO_KEEP}" if self.left_out.keys() - {FORGOTTEN} else ""
        elif self.skipped:
            cause = f": all {self.skipped} are blank or in a language that the model lacks"
        raise InputError(f"There are no examples to {purpose}{cause}.")

    @property
    def locale(self) -> str | None:
        """The commonest."""
        locales = Counter(entry.example.locale for entry in self.entries if entry.example.locale)
        return max(locales, key=locales.__getitem__, default=None)

    def oldest_first(self) -> list[Entry]:
        """By time, with copies marked. An example without a time follows all that arrived before it."""
        entries = list(self.entries)
        for copy, original in find_copies([entry.example for entry in entries]).items():
            entries[copy] = entries[copy]._replace(copy_of=entries[original].place)
        latest = -np.inf
        times = []
        for entry in entries:
            time = latest if entry.example.time is None else entry.example.time
            latest = max(latest, time)
            times.append(time)
        return [entries[i] for i in np.argsort(times, kind="stable")]


def require_list(examples: Iterable[AnyExample]) -> Iterable[AnyExample]:
    if isinstance(examples, str | bytes | Mapping) or not isinstance(examples, Iterable):
        raise InputError(
            f"examples must be a list of strings, not {type(examples).__name__}. "
            "For a file, use read_examples."
        )
    return examples


def as_example(example: AnyExample) -> Example | Correction:
    """Checked, since a caller's types may be anything."""
    if is_chat(example):
        example = conversation_in(example)
    if isinstance(example, Mapping) and isinstance(example.get("text"), str):
        example = Document(text_in(example), example.get("locale"), example.get("time"))
    if isinstance(example, Correction):
        texts = [example.context, example.typed, example.committed]
    else:
        example = example if isinstance(example, Example) else Example(cast(str, example))
        texts = [example.text]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"An example must be a string, not {type(text).__name__}.")
    if not isinstance(example.time, int | float | None):
        raise InputError(f"An example's time must be Unix seconds, not {type(example.time).__name__}.")
    if isinstance(example, Correction) and example.taps is not None:
        taps = example.taps
        on_keyboard = all(len(tap) == 2 and 0 <= tap[0] <= 1 and 0 <= tap[1] <= 1 for tap in taps)
        if not on_keyboard or len(taps) != len(example.typed):
            raise InputError("taps must be one (x, y), from 0 to 1, for each typed letter.")
    return example

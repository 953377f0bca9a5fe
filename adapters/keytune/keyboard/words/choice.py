"""The words that a run teaches, and why it does not teach the others that the model lacks."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from keytune.data.entry import Entry
from keytune.keyboard.app.typist import Typist
from keytune.keyboard.words.counts import FIRST_LETTERS, MIN_USES, WordCounts, typed_text
from keytune.privacy.secrets import secret_in
from keytune.text.spelling import WORD
from keytune.tokenizers.tokenizer import Tokenizer

_MIN_WORTH = 24  # nats, over all its uses
_USUAL_TOKENS = 1.6  # a word that the model knows costs it less than so many tokens drawn at random
_RARE_TOKENS = 1.85  # and one of the rarest that it knows
_MAX_CANDIDATES = 1024


class Reason(StrEnum):
    """Each follows "X was not learned: "."""

    SHORT = "it is too short to complete"
    SLIP = "it looks like a typo of a word that you use more"
    LETTERS = "the keyboard cannot send or suggest one of its letters"
    LONG = "it is too long for the keyboard to suggest"
    SECRET = "it is also in a message that looks like a secret"
    HIDDEN = "it is the start of a word that you use more"
    LIMIT = "one run learns only your most used new words"
    BLOCKED = "it is blocked"
    DROPPED = "the run's last steps, which drill it, were dropped"
    MISSED = "after training, the keyboard still did not suggest it"


class NewWord(NamedTuple):
    text: str
    letters: range
    """After how many of its first letters it is due."""


@dataclass(frozen=True)
class WordChoice:
    words: Sequence[NewWord] = ()
    passed_over: Mapping[str, Reason] = field(default_factory=dict)

    def named_first(self, named: "WordChoice") -> Self:
        """With the words that the person has named, which take the place of their other spellings."""
        taken = {text.lower() for text in (*(word.text for word in named.words), *named.passed_over)}
        words = [*named.words, *(word for word in self.words if word.text.lower() not in taken)]
        passed_over = {text: reason for text, reason in self.passed_over.items() if text.lower() not in taken}
        return replace(self, words=words, passed_over={**named.passed_over, **passed_over})

    def without(self, texts: Iterable[str], reason: Reason) -> Self:
        dropped = dict.fromkeys(texts, reason)
        words = [word for word in self.words if word.text not in dropped]
        return replace(self, words=words, passed_over={**self.passed_over, **dropped})

    def notes(self) -> list[str]:
        """For a report, so without the words."""
        if not (self.words or self.passed_over):
            return [f"There was no new word to teach: none that the model lacks is in {MIN_USES} messages."]
        counts = Counter(self.passed_over.values()).most_common()
        return [
            f"{count} words were not learned. For each, {reason}."
            if count > 1
            else f"A word was not learned: {reason}."
            for reason, count in counts
        ]


def named_words(texts: Iterable[str], counts: WordCounts, tokenizer: Tokenizer, typist: Typist) -> WordChoice:
    """Each that the keyboard can type, even if no message has it."""
    words = []
    passed_over = {}
    for text in (_plainly(text, tokenizer) for text in texts):
        reason = _untypable(text, tokenizer, typist)
        if reason:
            passed_over[text] = reason
        else:
            letters = max(FIRST_LETTERS, counts.clear_after(text.lower()).start)
            words.append(NewWord(text, range(min(letters, len(text)), len(text) + 1)))
    return WordChoice(words, passed_over)


def choose_words(
    counts: WordCounts,
    tokenizer: Tokenizer,
    typist: Typist,
    surprises: Callable[[list[str]], Iterable[float]],
    known: Collection[str],
    most: int,
    is_blocked: Callable[[str], bool],
) -> WordChoice:
    """Of the words that the model lacks, first those that are most used and most surprising.

    `surprises` gives the model's loss on each of some words, in nats. The `known` ones it does not lack.
    """
    lacked = _lacked(counts, tokenizer, surprises, known)
    secret = _in_secrets({text.lower() for text in lacked}, counts.entries)
    words: list[NewWord] = []
    passed_over = {}
    for text in lacked:
        word = text.lower()
        objections = {
            Reason.BLOCKED: is_blocked(text),
            Reason.SECRET: word in secret,
            Reason.SHORT: len(word) <= FIRST_LETTERS,
            Reason.SLIP: counts.is_slip(word),
            Reason.HIDDEN: not counts.clear_after(word),
            Reason.LIMIT: len(words) == most,
        }
        reasons = (reason for reason, holds in objections.items() if holds)
        reason = _untypable(text, tokenizer, typist) or next(reasons, None)
        if reason:
            passed_over[text] = reason
        else:
            words.append(NewWord(text, counts.clear_after(word)))
    return WordChoice(words, passed_over)


def likely_words(
    words: Iterable[NewWord], tokenizer: Tokenizer, surprises: Callable[[list[str]], Iterable[float]]
) -> list[str]:
    """Their starts that the model takes for rare words. It is a guess, which takes `qui` as well as `flu`."""
    starts = sorted({word.text[:count].lower() for word in words for count in word.letters[:-1]})
    rare = _RARE_TOKENS * math.log(len(tokenizer.pieces))
    return [start for start, nats in zip(starts, surprises(starts), strict=True) if nats < rare]


def _lacked(
    counts: WordCounts,
    tokenizer: Tokenizer,
    surprises: Callable[[list[str]], Iterable[float]],
    known: Collection[str],
) -> list[str]:
    """A word counts by its cheaper spelling, so that shouting it does not make it new."""
    texts = (_plainly(counts.spelling(word), tokenizer) for word in counts.frequent if word not in known)
    spelled = [text for text in texts if len(tokenizer.encode(text)) > 2][:_MAX_CANDIDATES]
    costs = map(min, surprises(spelled), surprises([text.lower() for text in spelled]))
    usual = _USUAL_TOKENS * math.log(len(tokenizer.pieces))
    worth = {
        text: counts.uses[text.lower()] * (nats - usual) for text, nats in zip(spelled, costs, strict=True)
    }
    return sorted((text for text in worth if worth[text] > _MIN_WORTH), key=worth.__getitem__, reverse=True)


def _untypable(text: str, tokenizer: Tokenizer, typist: Typist) -> Reason | None:
    if not (_is_plain(text, tokenizer) and all(map(typist.has_keys_for, filter(str.isalnum, text)))):
        return Reason.LETTERS
    return None if typist.can_type(text) else Reason.LONG


def _plainly(text: str, tokenizer: Tokenizer) -> str:
    """A small tokenizer may have only a byte token for a capital Q."""
    return next((each for each in (text, text.lower()) if _is_plain(each, tokenizer)), text)


def _is_plain(text: str, tokenizer: Tokenizer) -> bool:
    """The keyboard bans byte tokens."""
    return all(tokenizer.plain[token] for token in tokenizer.encode(text))


def _in_secrets(words: set[str], entries: Sequence[Entry]) -> set[str]:
    found: set[str] = set()
    for text in map(typed_text, entries):
        shared = words.intersection(WORD.findall(text.lower()))
        if shared and secret_in(text):
            found |= shared
    return found

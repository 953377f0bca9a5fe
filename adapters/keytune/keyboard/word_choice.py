"""The words of a person's that the model lacks: which are taught, and why the others are not."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from keytune.data.entry import Entry
from keytune.data.example import Correction, Example
from keytune.keyboard.app.typist import LONGEST_WORD, Typist
from keytune.keyboard.rows.typos import INSISTED
from keytune.privacy.secrets import secret_in
from keytune.text.spelling import WORD, less_one_letter
from keytune.tokenizers.tokenizer import Tokenizer

_MIN_USES = 3
_MIN_WORTH = 24  # nats, over all its uses
_USUAL_TOKENS = 1.6  # a word that the model knows costs it less than so many tokens drawn at random
_RARE_TOKENS = 1.85  # and one of the rarest that it knows, such as `flu` or `gig`
_MAX_CANDIDATES = 1024
_MAX_FITS = 3
_MAX_NAMED_FITS = 6  # the person has asked for it
_MAX_THREATENED = 30  # known words, by one new word
FIRST_LETTERS = 3


class Reason(StrEnum):
    """Why a word is not taught."""

    SHORT = "too short to complete"
    SLIP = "like a typo of a commoner word"
    UNTYPABLE = "beyond the keyboard's letters or length"
    SECRET = "also in a secret"
    HIDDEN = "the start of a commoner word"
    LIMIT = "over this run's limit"
    HARMFUL = "replacing a common word"
    NO_TIME = "left for lack of time"
    BLOCKED = "blocked"


class NewWord(NamedTuple):
    text: str
    letters: range
    """After how many letters no other word of the person's is likelier."""


class Threat(NamedTuple):
    """A known word was typed, and a new one came first."""

    known: str
    new: str


@dataclass(frozen=True)
class WordChoice:
    words: Sequence[NewWord] = ()
    passed_over: Mapping[str, Reason] = field(default_factory=dict)
    named: frozenset[str] = frozenset()
    """Those of the words that the person has asked for."""
    threats: frozenset[Threat] = frozenset()
    """From the earlier fits."""
    fits: int = 0

    @property
    def defended(self) -> list[str]:
        taught = {word.text for word in self.words}
        return sorted({known for known, new in self.threats if new in taught})

    def named_first(self, named: "WordChoice") -> Self:
        """With the words that the person has named, which take the place of their other spellings."""
        texts = frozenset(word.text for word in named.words)
        taken = {text.lower() for text in (*texts, *named.passed_over)}
        words = [*named.words, *(word for word in self.words if word.text.lower() not in taken)]
        passed_over = {text: reason for text, reason in self.passed_over.items() if text.lower() not in taken}
        return replace(self, words=words, passed_over={**named.passed_over, **passed_over}, named=texts)

    def without(self, texts: Iterable[str], reason: Reason) -> Self:
        dropped = dict.fromkeys(texts, reason)
        words = [word for word in self.words if word.text not in dropped]
        return replace(self, words=words, passed_over={**self.passed_over, **dropped})

    def defending(self, threats: Iterable[Threat], culprits: Iterable[str]) -> Self:
        """For another fit, after the culprits have replaced known words. In the end, they give way.

        One that threatens very many does so at once, unless it is named: defending them all takes minutes.
        """
        again = replace(self, threats=self.threats.union(threats), fits=self.fits + 1)
        counts = Counter(new for _, new in again.threats)

        def gives_way(text: str) -> bool:
            if text in self.named:
                return again.fits >= _MAX_NAMED_FITS
            return again.fits >= _MAX_FITS or counts[text] > _MAX_THREATENED

        return again.without(filter(gives_way, culprits), Reason.HARMFUL)

    def notes(self) -> list[str]:
        """For a report, so without the words."""
        if self.passed_over:
            counts = ", ".join(
                f"{n} {reason}" for reason, n in Counter(self.passed_over.values()).most_common()
            )
            return [f"Some words that the model lacks were not taught: {counts}."]
        if not self.words:
            return [f"There was no new word to teach: none that the model lacks is in {_MIN_USES} messages."]
        return []


class WordCounts:
    """In how many examples each word is, in lower case, and how it is spelled there."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.uses = Counter[str]()
        self._spellings = defaultdict[str, Counter[str]](Counter)
        for entry in entries:
            weight = (
                2 if isinstance(entry.example, Correction) and entry.example.importance == INSISTED else 1
            )
            for word in dict.fromkeys(WORD.findall(_text(entry))):
                self.uses[word.lower()] += weight
                self._spellings[word.lower()][word] += 1
        self.frequent = [
            w for w, uses in self.uses.most_common() if uses >= _MIN_USES and len(w) <= LONGEST_WORD
        ]
        self._commonest_start = Counter[str]()
        self._commonest_near = Counter[str]()
        for word in self.frequent:
            for start in (word[:letters] for letters in range(1, len(word) + 1)):
                self._commonest_start.setdefault(start, self.uses[word])
            for near in less_one_letter(word):
                self._commonest_near.setdefault(near, self.uses[word])

    def spelling(self, word: str) -> str:
        return self._spellings[word].most_common(1)[0][0]

    def is_slip(self, word: str) -> bool:
        return any(self._commonest_near[near] >= 4 * self.uses[word] for near in less_one_letter(word))

    def clear_after(self, word: str) -> range:
        """The numbers of its first letters with which no far commoner word starts."""
        for letters in range(FIRST_LETTERS, len(word)):
            if self._commonest_start[word[:letters]] <= 2 * max(self.uses[word], _MIN_USES):
                return range(letters, len(word) + 1)
        return range(0)


def named_words(texts: Iterable[str], counts: WordCounts, tokenizer: Tokenizer, typist: Typist) -> WordChoice:
    """All that can be typed, however seldom they were. Each is due once no other shares its letters."""
    spellings = [text if _is_plain(text, tokenizer) else text.lower() for text in texts]
    words = []
    passed_over = {}
    for text in spellings:
        if not (typist.can_type(text) and _is_plain(text, tokenizer)):
            passed_over[text] = Reason.UNTYPABLE
            continue
        letters = max(FIRST_LETTERS, counts.clear_after(text.lower()).start)
        others = [other.lower() for other in spellings if other != text]
        while letters < len(text) and any(other.startswith(text[:letters].lower()) for other in others):
            letters += 1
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
            Reason.UNTYPABLE: not (typist.can_type(text) and _is_plain(text, tokenizer)),
            Reason.HIDDEN: not counts.clear_after(word),
            Reason.LIMIT: len(words) == most,
        }
        reason = next((reason for reason, holds in objections.items() if holds), None)
        if reason:
            passed_over[text] = reason
        else:
            words.append(NewWord(text, counts.clear_after(word)))
    return WordChoice(words, passed_over)


def known_starts(
    words: Iterable[NewWord], tokenizer: Tokenizer, surprises: Callable[[list[str]], Iterable[float]]
) -> list[str]:
    """Their first letters, where the model takes those for a word that the lexicon may lack.

    This guess takes `qui` as well as `flu`, so it is not applied to words that the owner has named.
    """
    starts = sorted({word.text[:count].lower() for word in words for count in word.letters[:-1]})
    rare = _RARE_TOKENS * math.log(len(tokenizer.pieces))
    return [start for start, nats in zip(starts, surprises(starts), strict=True) if nats < rare]


def nearest(new: str, known: Sequence[str], count: int) -> list[str]:
    """Those that it could be taken for. The model goes by the first letters, and forgives a slip there."""

    def likeness(word: str) -> int:
        same = [a == b for a, b in zip(new, word, strict=False)]
        shifted = word[1 : FIRST_LETTERS + 1] == new[:FIRST_LETTERS] or word.startswith(new[1:FIRST_LETTERS])
        return 2 * sum(same[:FIRST_LETTERS]) + sum(same[:1]) + sum(same[FIRST_LETTERS:]) + 3 * shifted

    return sorted(known, key=likeness, reverse=True)[:count]


def _lacked(
    counts: WordCounts,
    tokenizer: Tokenizer,
    surprises: Callable[[list[str]], Iterable[float]],
    known: Collection[str],
) -> list[str]:
    """A word counts by its cheaper spelling, so that shouting it does not make it new."""
    spellings = (counts.spelling(word) for word in counts.frequent if word not in known)
    texts = (text if _is_plain(text, tokenizer) else text.lower() for text in spellings)
    spelled = [text for text in texts if len(tokenizer.encode(text)) > 2][:_MAX_CANDIDATES]
    costs = map(min, surprises(spelled), surprises([text.lower() for text in spelled]))
    usual = _USUAL_TOKENS * math.log(len(tokenizer.pieces))
    worth = {
        text: counts.uses[text.lower()] * (nats - usual) for text, nats in zip(spelled, costs, strict=True)
    }
    return sorted((text for text in worth if worth[text] > _MIN_WORTH), key=worth.__getitem__, reverse=True)


def _is_plain(text: str, tokenizer: Tokenizer) -> bool:
    """The keyboard bans byte tokens, and a small tokenizer may have no other for a capital Q."""
    return all(tokenizer.plain[token] for token in tokenizer.encode(text))


def _in_secrets(words: set[str], entries: Sequence[Entry]) -> set[str]:
    found: set[str] = set()
    for text in map(_text, entries):
        shared = words.intersection(WORD.findall(text.lower()))
        if shared and secret_in(text):
            found |= shared
    return found


def _text(entry: Entry) -> str:
    return entry.example.text if isinstance(entry.example, Example) else entry.example.committed

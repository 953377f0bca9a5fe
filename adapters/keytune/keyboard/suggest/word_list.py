"""The words of a model's languages: those of pyspellchecker's lists, and those that the model knows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keytune.engine.network import Network
from keytune.engine.sampling import sample_lines
from keytune.files.keyboard import language_of
from keytune.keyboard.figures.lexicon import Lexicon
from keytune.keyboard.suggest import english
from keytune.keyboard.suggest.terms import is_word
from keytune.model import Model
from keytune.text.spelling import less_one_letter
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

COMMON = 1e-5
"""The frequency from which a word is common."""
_OFFERED = 60_000  # of all the lists together
_SAMPLED_LINES = 128
_SHORT = 3  # letters. Any such word is near a common one
_LONGEST_SLANG = 4  # letters
_UNLISTED = 1e-9  # the frequency of a word that only a token spells


class _SpellingList(NamedTuple):
    """In 2 MiB, where the library's own form takes 20."""

    common: str
    """A word on each line."""
    frequencies: NDArray[np.float64]
    hashes: NDArray[np.int64]
    """Of all its words, sorted."""


@dataclass(frozen=True)
class WordList:
    is_english: bool
    slips: set[str]
    """Such as `dont`. A model has met them, but only a person's habit makes them words."""
    _lists: list[_SpellingList]
    _near_common: NDArray[np.int64]
    """The sorted hashes of the common words, whole and less each letter."""

    def accepts(self, word: str) -> bool:
        """Whether it is spelled right, though it may be too rare to offer."""
        return any(_has(each.hashes, word) for each in self._lists)

    def looks_mistyped(self, word: str) -> bool:
        """Whether it is in no list, and one slip from a common word."""
        is_near = any(_has(self._near_common, near) for near in less_one_letter(word))
        return len(word) > _SHORT and is_near and not self.accepts(word)


def words_of(model: Model, network: Network) -> tuple[WordList, dict[str, float]]:
    """Its list, and the words to offer, in lower case, each with its share of a text.

    A chat model names no language, and is taken to write English.
    """
    languages = {language_of(code) for code in model.keyboard.languages} or {"en"}
    is_english = "en" in languages
    frequencies: dict[str, float] = {}

    def offer(words: Iterable[tuple[str, float]]) -> None:
        for word, frequency in words:
            if not (is_english and english.is_slur(word)):
                frequencies[word] = max(frequency, frequencies.get(word, 0))

    listed = _listed(languages)
    lists = [_read(language, _OFFERED // len(listed)) for language in listed]
    for each in lists:
        offer(zip(each.common.split(), each.frequencies.tolist(), strict=True))
    if len(listed) < len(languages) and not model.tokenizer.space_leads:
        offer(_found_in(network, model.tokenizer))
    offer(english.FREQUENCIES.items() if is_english else ())
    slips = {word.replace("'", "") for word in frequencies if "'" in word}
    slips.update(english.SLIPS if is_english else ())
    common = (word for word, frequency in frequencies.items() if frequency > COMMON)
    near_common = np.unique([hash(near) for word in common for near in less_one_letter(word)])
    tokens = _whole_tokens(model.tokenizer)
    if len(listed) == len(languages):  # then a long word that only the model knows is mostly a typo
        tokens = (token for token in tokens if len(token) <= _LONGEST_SLANG or token[0].isupper())
    offer((token.lower(), _UNLISTED) for token in tokens if token.lower() not in slips)
    return WordList(is_english, slips, lists, near_common), frequencies


def listed_words(languages: Iterable[str]) -> Iterator[str]:
    """The words to offer in each of the languages that has a list, the commonest first."""
    for language in _listed({*map(language_of, languages)}):
        yield from _read(language, _OFFERED).common.split()


def _listed(languages: set[str]) -> list[str]:
    """Those that have a list."""
    from spellchecker import SpellChecker  # at first use, since a training run has no use for its memory

    return sorted(languages.intersection(SpellChecker.languages()))


def _has(hashes: NDArray[np.int64], word: str) -> bool:
    place = int(hashes.searchsorted(hash(word)))
    return place < len(hashes) and bool(hashes[place] == hash(word))


@cache
def _read(language: str, most: int) -> _SpellingList:
    from spellchecker import SpellChecker

    counts = SpellChecker(language).word_frequency.dictionary
    unseen = min(counts.values())  # the count of the words that come only from a dictionary
    seen = (word for word, count in counts.items() if count > unseen and is_word(word))
    common = sorted(seen, key=counts.__getitem__, reverse=True)[:most]
    frequencies = np.array([counts[word] for word in common]) / sum(counts.values())
    return _SpellingList("\n".join(common), frequencies, np.sort(np.fromiter(map(hash, counts), np.int64)))


def _found_in(network: Network, tokenizer: Tokenizer) -> Iterator[tuple[str, float]]:
    """With the frequencies that Zipf's law gives their ranks."""
    lines = sample_lines(network, tokenizer, _SAMPLED_LINES, np.random.default_rng(0), lambda: None)
    words = Lexicon(network, tokenizer, lines, lambda: None).words()
    return ((word, 0.1 / rank) for rank, word in enumerate(words, 1))


def _whole_tokens(tokenizer: Tokenizer) -> Iterator[str]:
    has_space = str.startswith if tokenizer.space_leads else str.endswith
    return filter(is_word, (piece.strip(SPACE) for piece in tokenizer.pieces if has_space(piece, SPACE)))

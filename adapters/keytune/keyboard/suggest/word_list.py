"""The words of a model's languages: those of pyspellchecker's lists, and those that the model knows."""

from collections.abc import Iterable, Iterator
from heapq import nlargest

import numpy as np
from spellchecker import SpellChecker

from keytune.engine.network import Network
from keytune.engine.sampling import sample_lines
from keytune.files.keyboard import language_of
from keytune.keyboard.figures.lexicon import Lexicon
from keytune.keyboard.suggest import english
from keytune.keyboard.suggest.terms import is_word
from keytune.model import Model
from keytune.tokenizers.tokenizer import SPACE, Tokenizer

_OFFERED = 60_000  # of all the lists together. In English, the rest were never seen in its subtitles
_SAMPLED_LINES = 128
_UNLISTED = 1e-9  # the frequency of a word that only a token spells


class WordList:
    """A chat model names no language, and is taken to write English."""

    def __init__(self, model: Model, network: Network) -> None:
        languages = {language_of(code) for code in model.keyboard.languages} or {"en"}
        listed = sorted(languages.intersection(SpellChecker.languages()))
        self.is_english = "en" in languages
        self.frequencies: dict[str, float] = {}
        """The words to offer, in lower case, each with its share of a text."""
        self._rare = np.zeros(0, np.int64)
        for language in listed:
            self._read(language, _OFFERED // len(listed))
        if len(listed) < len(languages) and not model.tokenizer.space_leads:
            self._add(_found_in(network, model.tokenizer))
        # A model has met `dont`, but only a person's habit makes it a word.
        slips = {word.replace("'", "") for word in self.frequencies if "'" in word}
        self._add((word, _UNLISTED) for word in _whole_tokens(model.tokenizer) if word not in slips)

    def accepts(self, word: str) -> bool:
        """Whether a word that is not offered is spelled right all the same."""
        place = self._rare.searchsorted(hash(word))
        return hash(word) in self._rare[place : place + 1]

    def _read(self, language: str, most: int) -> None:
        counts = SpellChecker(language).word_frequency.dictionary
        total = counts.total()
        # Joined and split again, so that the few strings that stay do not pin the memory of all the others.
        common = nlargest(most, counts, key=counts.__getitem__)
        shares = np.array([counts[word] / total for word in common])
        spelled = "\n".join(common)
        self._rare = np.union1d(self._rare, np.fromiter(map(hash, counts), np.int64))
        del counts, common
        self._add(zip(spelled.split("\n"), shares.tolist(), strict=True))

    def _add(self, words: Iterable[tuple[str, float]]) -> None:
        for word, frequency in words:
            if is_word(word) and not (self.is_english and english.is_slur(word)):
                self.frequencies[word] = max(frequency, self.frequencies.get(word, 0))


def _found_in(network: Network, tokenizer: Tokenizer) -> Iterator[tuple[str, float]]:
    """With the frequencies that Zipf's law gives their ranks."""
    lines = sample_lines(network, tokenizer, _SAMPLED_LINES, np.random.default_rng(0), lambda: None)
    words = Lexicon(network, tokenizer, lines, lambda: None).words()
    return ((word, 0.1 / rank) for rank, word in enumerate(words, 1))


def _whole_tokens(tokenizer: Tokenizer) -> Iterator[str]:
    has_space = str.startswith if tokenizer.space_leads else str.endswith
    return (piece.strip(SPACE).lower() for piece in tokenizer.pieces if has_space(piece, SPACE))

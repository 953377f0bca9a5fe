"""What is certain part way through a search. Most figures need one fact, which comes early."""

from collections.abc import Callable
from typing import NamedTuple


class Guess(NamedTuple):
    text: str
    probability: float


class Standing(NamedTuple):
    """A word that is found stays among the suggestions. One that is begun may yet be dropped."""

    typed: str
    found: list[Guess]
    begun: list[Guess]

    def may_yet_find(self, word: str) -> bool:
        letters = _folded(word)
        return any(letters.startswith(_folded(start)) for start, _ in self.begun)

    def has_found(self, word: str) -> bool:
        return any(_folded(text) == _folded(word) for text, _ in self.found)

    def keeps_typed(self) -> bool:
        """Whether the space bar will leave the typed letters alone."""
        return any(is_as_typed(text, self.typed) for text, _ in self.found)

    def has_its_first(self) -> bool:
        """The typed letters would come first. No other word will be likelier than the best begun is now."""
        if not self.found or (self.typed and self.may_yet_find(self.typed)):
            return False
        best = max(guess.probability for guess in self.found)
        return self.keeps_typed() or all(guess.probability <= best for guess in self.begun)


IsEnough = Callable[[Standing], bool]
"""Says when a search may stop."""


def shows_place_of(word: str) -> IsEnough:
    """Whether the word is offered, and whether it is first, with any capitals."""
    return lambda now: not now.may_yet_find(word) and (not now.has_found(word) or now.has_its_first())


def is_as_typed(word: str, typed: str) -> bool:
    return bool(typed) and letters_of(word) == letters_of(typed)


def letters_of(word: str) -> str:
    """What the keyboard compares."""
    return word.lower().replace("'", "").replace("-", "")


def _folded(text: str) -> str:
    """So that a word starts with each of its starts, even one that ends inside a character."""
    return letters_of(text).casefold().rstrip("\N{REPLACEMENT CHARACTER}")

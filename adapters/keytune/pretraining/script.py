"""What a language's writing allows the keyboard to do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from keytune.data.layout import keys_of

_MIN_TYPABLE = 0.8  # of the letters
_LONGEST_MEAN_WORD = 15  # characters


class Script(NamedTuple):
    latin: bool
    spaced: bool

    @classmethod
    def of(cls, lines: Sequence[str]) -> Self:
        counts = Counter("".join(lines))
        letters = Counter({letter: count for letter, count in counts.items() if letter.isalpha()})
        typable = sum(count for letter, count in letters.items() if keys_of(letter))
        latin = typable > _MIN_TYPABLE * letters.total()
        return cls(latin, latin or counts.total() < _LONGEST_MEAN_WORD * counts[" "])

    @property
    def features(self) -> str:
        autocorrect = " xbu_char_autocorrect_v1 char_embed_mixing_v1" if self.latin else ""
        return f"base_v1 inverted_space{autocorrect} lora_finetunable_v1"

    @property
    def notes(self) -> list[str]:
        notes = []
        if not self.latin:
            notes.append(
                "It predicts the next word, but cannot correct or complete one: the keyboard can tell "
                "a model of the letters a to z alone."
            )
        if not self.spaced:
            notes.append(
                "The text has no spaces between words, so it suggests the tokenizer's pieces, and only its "
                "loss is measured."
            )
        return notes

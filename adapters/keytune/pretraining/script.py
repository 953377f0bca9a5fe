"""What a language's writing allows the keyboard to do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from keytune.keyboard.app.layout import keys_of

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

    @classmethod
    def shared(cls, scripts: Sequence[Self]) -> Self:
        """For one model of them all. One Latin script is enough for autocorrect."""
        latin = any(script.latin for script in scripts)
        return cls(latin, latin or all(script.spaced for script in scripts))

    @property
    def features(self) -> str:
        autocorrect = " xbu_char_autocorrect_v1 char_embed_mixing_v1" if self.latin else ""
        return f"base_v1 inverted_space{autocorrect} lora_finetunable_v1"

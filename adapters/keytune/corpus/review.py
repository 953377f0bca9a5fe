"""What a run would do with some examples, without running it."""

from collections.abc import Sequence
from typing import NamedTuple

from keytune.corpus.languages import Languages, languages_of
from keytune.data.example import Correction, Example
from keytune.data.privacy import Screen
from keytune.files.keyboard import is_among

LANGUAGE = "language"


class Review(NamedTuple):
    left_out: dict[int, str]
    """By index, and in order: a kind of secret, `forgotten` or `language`."""
    languages: Languages
    """Of the examples that are neither private nor marked with another `locale`."""


def review(
    examples: Sequence[Example | Correction], known: Sequence[str], screen: Screen, keep_languages: bool
) -> Review:
    """`known` are the model's languages."""
    left_out = {}
    for index, example in enumerate(examples):
        reason = screen.reason(example) or (None if is_among(example.locale, known) else LANGUAGE)
        if reason:
            left_out[index] = reason
    rest = [index for index in range(len(examples)) if index not in left_out]
    languages = languages_of([examples[index] for index in rest], known)
    for position in languages.left_out(keep_languages):
        left_out[rest[position]] = LANGUAGE
    return Review(dict(sorted(left_out.items())), languages)

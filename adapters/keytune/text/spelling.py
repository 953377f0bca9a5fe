"""What a word is, and which words are one slip apart."""

import re

WORD = re.compile(r"(?<![\w'’])[^\W\d_]++(?:['’][^\W\d_]++)*+(?!\w)")  # noqa: RUF001


def less_one_letter(word: str) -> set[str]:
    """Two words share one of these if they differ by a wrong, missing, extra or swapped letter."""
    return {word, *(word[:i] + word[i + 1 :] for i in range(len(word)))}

"""The personal dictionary, as the keyboard puts it before every prompt."""

from collections.abc import Iterable, Mapping, Sequence

from keytune.data.batch import Tokens
from keytune.data.tokenizer import Tokenizer
from keytune.errors import InputError

GAP = "\n\n"
"""Between the glossary and the text."""
_MAX_LENGTH = 63  # characters in a word that the keyboard takes
_MAX_WEIGHT = 200


def dictionary_words(dictionary: Iterable[str]) -> list[str]:
    """The first words, as many as the keyboard takes. It reckons a token for each four characters begun."""
    if isinstance(dictionary, str | bytes | Mapping) or not isinstance(dictionary, Iterable):
        raise InputError(f"dictionary must be a list of words, not {type(dictionary).__name__}.")
    words = []
    weight = 0
    for given in dictionary:
        if not isinstance(given, str):
            raise InputError(f"A dictionary's word must be a string, not {type(given).__name__}.")
        word = " ".join(given.split())
        if not 0 < len(word) <= _MAX_LENGTH or word in words:
            continue
        weight += 1 + len(word) // 4
        if weight > _MAX_WEIGHT:
            break
        words.append(word)
    return words


def glossary_of(words: Iterable[str]) -> str:
    """Empty if there are none."""
    listed = ", ".join(words)
    return f"(Glossary: {listed})" if listed else ""


def tokens_before_text(words: Sequence[str], tokenizer: Tokenizer) -> Tokens:
    """The glossary and the gap after it, which is nothing if there are no words."""
    text = f"{glossary_of(words)}{GAP}a".lstrip()
    return tokenizer.encode(text)[: -len(tokenizer.encode("a"))]

"""The personal dictionary, as the keyboard puts it before every prompt."""

from collections.abc import Iterable, Mapping, Sequence

from keytune.data.batch import Tokens
from keytune.errors import InputError
from keytune.tokenizers.tokenizer import Tokenizer

GAP = "\n\n"
"""Between the glossary and the text."""
_MAX_LENGTH = 63  # characters in a word that the keyboard takes
_MAX_WEIGHT = 200


def dictionary_entries(dictionary: Iterable[str]) -> list[str]:
    """Checked, and without blanks and repeats."""
    if isinstance(dictionary, str | bytes | Mapping) or not isinstance(dictionary, Iterable):
        raise InputError(f"dictionary must be a list of words, not {type(dictionary).__name__}.")
    entries: dict[str, None] = {}
    for given in dictionary:
        if not isinstance(given, str):
            raise InputError(f"A dictionary's word must be a string, not {type(given).__name__}.")
        entries[" ".join(given.split())] = None
    return list(filter(None, entries))


def dictionary_words(dictionary: Iterable[str]) -> list[str]:
    """The first entries, as many as go before a prompt. The keyboard reckons four characters to a token."""
    words = []
    weight = 0
    for word in dictionary_entries(dictionary):
        if len(word) > _MAX_LENGTH:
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

"""The words of a person's that the model lacks."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from keytune.data.corpus import Entry
from keytune.data.example import Correction, Example
from keytune.data.privacy import secret_in
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import LONGEST_WORD, Typist
from keytune.data.typos import INSISTED, WORD, less_one_letter

_MIN_USES = 3
_MIN_WORTH = 24  # nats, over all its uses
_MAX_CANDIDATES = 1024
FIRST_LETTERS = 3


class NewWord(NamedTuple):
    text: str
    letters: range
    """After how many letters no other word of the person's is likelier."""
    starts_with_word: bool
    """The person uses the fewest of those letters as a word too."""


def new_words(
    entries: Sequence[Entry],
    tokenizer: Tokenizer,
    typist: Typist,
    surprises: Callable[[list[str]], Iterable[float]],
    most: int,
) -> list[NewWord]:
    """Words in several examples that the model lacks: first those that are most used and most surprising.

    `surprises` gives the model's loss on each of some words, in nats. A word is known if that is less
    than the cost of two tokens drawn at random.
    """
    uses = Counter[str]()
    spellings = defaultdict[str, Counter[str]](Counter)
    for entry in entries:
        weight = 2 if isinstance(entry.example, Correction) and entry.example.importance == INSISTED else 1
        for word in dict.fromkeys(WORD.findall(_text(entry))):
            uses[word.lower()] += weight
            spellings[word.lower()][word] += 1

    commonest_start = Counter[str]()
    commonest_near = Counter[str]()
    candidates = []
    for word, count in uses.most_common():
        if count < _MIN_USES or len(word) > LONGEST_WORD:
            continue
        # The keyboard bans byte tokens, and a small tokenizer may have no other for a capital Q.
        sayable = (
            t
            for t in (spellings[word].most_common(1)[0][0], word)
            if all(tokenizer.plain[i] for i in tokenizer.encode(t))
        )
        text = next(sayable, "")
        is_slip = any(commonest_near[near] >= 4 * count for near in less_one_letter(word))
        if len(word) > FIRST_LETTERS and not is_slip and typist.can_type(text):
            candidates.append(text)
        for start in (word[:letters] for letters in range(1, len(word) + 1)):
            commonest_start.setdefault(start, count)
        for near in less_one_letter(word):
            commonest_near.setdefault(near, count)

    spelled = [text for text in candidates if len(tokenizer.encode(text)) > 2][:_MAX_CANDIDATES]
    known = 2 * math.log(len(tokenizer.pieces))
    worth = {
        text: uses[text.lower()] * (nats - known)
        for text, nats in zip(spelled, surprises(spelled), strict=True)
    }
    chosen = sorted(
        (text for text in worth if worth[text] > _MIN_WORTH), key=worth.__getitem__, reverse=True
    )[:most]
    secret = _in_secrets({text.lower() for text in chosen}, entries)
    found = []
    for text, word in ((text, text.lower()) for text in chosen if text.lower() not in secret):
        clear = (n for n in range(FIRST_LETTERS, len(word)) if commonest_start[word[:n]] <= 2 * uses[word])
        first = next(clear, None)
        if first:
            found.append(NewWord(text, range(first, len(word) + 1), word[:first] in uses))
    return found


def _in_secrets(words: set[str], entries: Sequence[Entry]) -> set[str]:
    found: set[str] = set()
    for text in map(_text, entries):
        shared = words.intersection(WORD.findall(text.lower()))
        if shared and secret_in(text):
            found |= shared
    return found


def _text(entry: Entry) -> str:
    return entry.example.text if isinstance(entry.example, Example) else entry.example.committed

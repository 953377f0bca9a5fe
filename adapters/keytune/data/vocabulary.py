"""A person's own words: the typos that they keep correcting, and the words that the model lacks."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from keytune.data.corpus import Entry
from keytune.data.example import Correction, Example
from keytune.data.privacy import secret_in
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import LONGEST_WORD, Typist

_WORD = re.compile(r"(?<![\w'’])[^\W\d_]++(?:['’][^\W\d_]++)*+(?!\w)")  # noqa: RUF001
_STARRED = re.compile(r"\*(\w+)|(\w+)\*")
_INSISTED = 3  # a correction's importance
_LEAST_USES = 3
_LEAST_WORTH = 24  # nats, over all its uses
_MOST_CANDIDATES = 1024
FIRST_LETTERS = 3


class NewWord(NamedTuple):
    text: str
    letters: range
    """After how many letters no other word of the person's is likelier."""
    starts_with_word: bool
    """The person uses the fewest of those letters as a word too."""


def mend_typos(entries: Sequence[Entry], tokenizer: Tokenizer) -> list[Entry]:
    """The entries with each habitual typo replaced, also where it slipped through. They are oldest first."""
    typos, mended = _habitual_typos(entries, tokenizer), list(entries)

    def mend(text: str) -> str:
        return _WORD.sub(lambda match: _cased_as(match[0], typos.get(match[0].lower(), match[0])), text)

    for place, entry in enumerate(entries if typos else ()):
        example = entry.example
        if isinstance(example, Example):
            example = replace(example, text=mend(example.text))
        else:
            example = replace(example, context=mend(example.context), committed=mend(example.committed))
        if example != entry.example:
            mended[place] = entry._replace(example=example, lines=Entry.of(example, tokenizer).lines)
    return mended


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
    uses, spellings = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for entry in entries:
        weight = 2 if isinstance(entry.example, Correction) and entry.example.importance == _INSISTED else 1
        for word in dict.fromkeys(_WORD.findall(_text(entry))):
            uses[word.lower()] += weight
            spellings[word.lower()][word] += 1

    commonest_start, commonest_near = Counter[str](), Counter[str]()
    candidates = []
    for word, count in uses.most_common():
        if count < _LEAST_USES or len(word) > LONGEST_WORD:
            continue
        # The keyboard bans byte tokens, and a small tokenizer may have no other for a capital Q.
        sayable = (
            t
            for t in (spellings[word].most_common(1)[0][0], word)
            if all(tokenizer.plain[i] for i in tokenizer.encode(t))
        )
        text = next(sayable, "")
        is_slip = any(commonest_near[near] >= 4 * count for near in _less_one_letter(word))
        if len(word) > FIRST_LETTERS and not is_slip and typist.can_type(text):
            candidates.append(text)
        for start in (word[:letters] for letters in range(1, len(word) + 1)):
            commonest_start.setdefault(start, count)
        for near in _less_one_letter(word):
            commonest_near.setdefault(near, count)

    spelled = [text for text in candidates if len(tokenizer.encode(text)) > 2][:_MOST_CANDIDATES]
    known = 2 * math.log(len(tokenizer.pieces))
    worth = {
        text: uses[text.lower()] * (nats - known)
        for text, nats in zip(spelled, surprises(spelled), strict=True)
    }
    chosen = sorted(
        (text for text in worth if worth[text] > _LEAST_WORTH), key=worth.__getitem__, reverse=True
    )[:most]
    secret = _in_secrets({text.lower() for text in chosen}, entries)
    found = []
    for text, word in ((text, text.lower()) for text in chosen if text.lower() not in secret):
        clear = (n for n in range(FIRST_LETTERS, len(word)) if commonest_start[word[:n]] <= 2 * uses[word])
        if first := next(clear, None):
            found.append(NewWord(text, range(first, len(word) + 1), word[:first] in uses))
    return found


def _habitual_typos(entries: Sequence[Entry], tokenizer: Tokenizer) -> dict[str, str]:
    """Corrected twice or more to a word one slip away, and more often than insisted on.

    A word that the tokenizer holds whole, such as "form" for "from", is a word and stays.
    """
    fixes, insisted = defaultdict[str, Counter[str]](Counter), Counter[str]()
    for typed, meant in _corrections(entries):
        if typed == meant.lower():
            insisted[typed] += 1
        elif not meant.lower().startswith(typed) and _is_near(typed, meant.lower()):
            fixes[typed][meant if meant[1:] != meant[1:].lower() else meant.lower()] += 1
    best = {typed: meant.most_common(1)[0] for typed, meant in fixes.items()}
    return {
        typed: meant
        for typed, (meant, count) in best.items()
        if count >= max(2, insisted[typed] + 1) and len(tokenizer.encode(typed)) > 1
    }


def _corrections(entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    """What was typed, in lower case, and what was meant: from the keyboard, or a message such as *this."""
    before = ""
    for example in (entry.example for entry in entries):
        if isinstance(example, Correction):
            if example.importance == _INSISTED or example.typed.lower() != example.committed.lower():
                yield example.typed.lower(), example.committed
            continue
        if starred := _STARRED.fullmatch(example.text.strip()):
            meant = starred[1] or starred[2]
            yield from ((word, meant) for word in _WORD.findall(before.lower()) if word != meant.lower())
        before = example.text


def _in_secrets(words: set[str], entries: Sequence[Entry]) -> set[str]:
    found: set[str] = set()
    for text in map(_text, entries):
        if (shared := words.intersection(_WORD.findall(text.lower()))) and secret_in(text):
            found |= shared
    return found


def _text(entry: Entry) -> str:
    return entry.example.text if isinstance(entry.example, Example) else entry.example.committed


def _less_one_letter(word: str) -> set[str]:
    """Two words share one of these if they differ by a wrong, missing, extra or swapped letter."""
    return {word, *(word[:i] + word[i + 1 :] for i in range(len(word)))}


def _is_near(first: str, second: str) -> bool:
    short = max(len(first), len(second)) <= LONGEST_WORD
    return short and not _less_one_letter(first).isdisjoint(_less_one_letter(second))


def _cased_as(model: str, word: str) -> str:
    return word[0].upper() + word[1:] if model[0].isupper() else word

"""The typos that a person keeps correcting."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from keytune.corpus.corpus import tokenized
from keytune.data.entry import Entry
from keytune.data.example import Correction, Example
from keytune.keyboard.app.typist import LONGEST_WORD
from keytune.text.spelling import WORD, less_one_letter
from keytune.tokenizers.tokenizer import Tokenizer

_STARRED = re.compile(r"\*(\w+)|(\w+)\*")
INSISTED = 3  # a correction's importance


def mend_typos(entries: Sequence[Entry], tokenizer: Tokenizer) -> list[Entry]:
    """The entries with each habitual typo replaced, also where it slipped through. They are oldest first."""
    typos = habitual_typos(entries, tokenizer)
    mended = list(entries)

    def mend(text: str) -> str:
        return WORD.sub(lambda match: _cased_as(match[0], typos.get(match[0].lower(), match[0])), text)

    for place, entry in enumerate(entries if typos else ()):
        example = entry.example
        if isinstance(example, Example):
            example = replace(example, text=mend(example.text))
        else:
            example = replace(example, context=mend(example.context), committed=mend(example.committed))
        if example != entry.example:
            mended[place] = entry._replace(example=example, lines=tokenized(example, tokenizer).lines)
    return mended


def habitual_typos(entries: Sequence[Entry], tokenizer: Tokenizer) -> dict[str, str]:
    """Corrected twice or more to a word one slip away, and more often than insisted on.

    A word that the tokenizer holds whole, such as "form" for "from", is a word and stays.
    """
    fixes = defaultdict[str, Counter[str]](Counter)
    insisted = Counter[str]()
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
            if example.importance == INSISTED or example.typed.lower() != example.committed.lower():
                yield example.typed.lower(), example.committed
            continue
        starred = _STARRED.fullmatch(example.text.strip())
        if starred:
            meant = starred[1] or starred[2]
            yield from ((word, meant) for word in WORD.findall(before.lower()) if word != meant.lower())
        before = example.text


def _is_near(first: str, second: str) -> bool:
    short = max(len(first), len(second)) <= LONGEST_WORD
    return short and not less_one_letter(first).isdisjoint(less_one_letter(second))


def _cased_as(model: str, word: str) -> str:
    return word[0].upper() + word[1:] if model[0].isupper() else word

"""Whether the space bar should replace the typed letters. A wrong change costs more than a missed one."""

import re

from keytune.keyboard.suggest.ranking import Guess, Guesses, Sources
from keytune.keyboard.suggest.terms import is_word

_SURE = 0.85  # the probability from which it replaces letters that are no word
_SURE_OF_WORD = 0.98  # and a rare word
_SURE_OF_CAPITALS = 0.8
_OUTRANKED = 0.25
_MOST_COST = 5.0  # in nats. A name can be far from every word, and still nearest to one
_COST_A_LETTER = 1.2
_COMMON = 1e-5  # the frequency from which a word is never replaced
_HABIT = 1.5  # the faded uses, likewise
_DRAWN_OUT = re.compile(r"(.)\1\1")


def correction_of(typed: str, guesses: Guesses, sources: Sources) -> Guess | None:
    """The space bar says that the word is finished, so it never puts in a completion."""
    letters = typed.lower()
    best = max(guesses.best, key=lambda guess: guess.finished, default=None)
    if not (best and is_word(typed)) or sources.fixes.meaning(letters).is_insisted:
        return None
    meant = best.text.lower()
    if meant == letters:
        gains_capitals = typed.islower() and best.text != typed and best.certainty > _SURE_OF_CAPITALS
        return best if gains_capitals else None
    if _stands(letters, sources) and not best.joins:
        return None
    if best.begun < _OUTRANKED * guesses.best[0].begun:
        return None  # `tomo` is rather the start of tomorrow than a slip for too
    if best.cost > _MOST_COST + _COST_A_LETTER * len(letters):
        return None
    is_other_word = sources.word_list.accepts(letters) and meant.replace("'", "") != letters
    return best if best.finished > (_SURE_OF_WORD if is_other_word else _SURE) * guesses.finished else None


def _stands(letters: str, sources: Sources) -> bool:
    """However likely another word is."""
    word = sources.vocabulary.find(letters)
    is_habit = sources.habits.uses()[..., word].sum() > _HABIT and not sources.fixes.meaning(letters).words
    return bool(
        len(letters) < 2
        or sources.vocabulary.frequencies.values[word] > _COMMON
        or word in sources.dictionary
        or is_habit
        or _DRAWN_OUT.search(letters)
    )

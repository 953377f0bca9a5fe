"""Whether the space bar should replace the typed letters. A wrong change costs more than a missed one."""

import re

from keytune.keyboard.suggest import english
from keytune.keyboard.suggest.habits import HABIT
from keytune.keyboard.suggest.ranking import Guess, Guesses, Sources
from keytune.keyboard.suggest.speller import without_accents
from keytune.keyboard.suggest.terms import Case, is_word, titled
from keytune.keyboard.suggest.word_list import COMMON

_SURE = 0.9  # the probability from which it replaces letters that are no word
_SURE_OF_WORD = 0.98  # and a rare word
_SURE_OF_CAPITALS = 0.8
_OUTRANKED = 0.25  # of the first suggestion's weight. `tomo` begins tomorrow, and is hardly a slip for too
_MOST_COST = 5.0  # in nats. A name can be far from every word, and still nearest to one
_COST_A_LETTER = 1.2
_ACRONYM = 3  # capitals
_DRAWN_OUT = re.compile(r"(.)\1\1")


def correction_of(typed: str, guesses: Guesses, sources: Sources) -> Guess | None:
    """The space bar says that the word is finished, so it never puts in a completion."""
    letters = typed.lower()
    best = max(guesses.best, key=lambda guess: guess.finished_weight, default=None)
    if not (best and is_word(typed)) or "-" in typed or sources.fixes.meaning(letters).is_insisted:
        return None
    if best.joined:
        return best if _is_broken(best.joined, typed, sources) and _is_sure(best, guesses, _SURE) else None
    if sources.word_list.is_english and letters in english.SLIPS and not _stands(letters, sources):
        meant = english.SLIPS[letters]
        return best._replace(
            text=meant.upper() if typed.isupper() else meant if typed.islower() else titled(meant)
        )
    if best.text.lower() == letters:
        gains_capitals = typed.islower() and best.text != typed and best.certainty > _SURE_OF_CAPITALS
        return best if gains_capitals else None
    is_far = best.cost > _MOST_COST + _COST_A_LETTER * len(letters)
    is_variant = best.text.lower() in (without_accents(letters), letters.removesuffix("s"))  # naïve, ipads
    is_acronym = typed.isupper() and len(typed) <= _ACRONYM
    if is_far or is_variant or is_acronym or _stands(letters, sources):
        return None
    if guesses.is_name and not _is_familiar(best.text.lower(), sources):
        return None  # Jaxon is no slip for Jason
    return (
        best
        if _is_sure(best, guesses, _SURE_OF_WORD if sources.word_list.accepts(letters) else _SURE)
        else None
    )


def _is_sure(best: Guess, guesses: Guesses, probability: float) -> bool:
    is_outranked = best.weight < _OUTRANKED * guesses.best[0].weight
    return best.finished_weight > probability * guesses.finished_total and not is_outranked


def _stands(letters: str, sources: Sources) -> bool:
    """However likely another word is."""
    word = sources.vocabulary.find(letters)
    is_habit = sources.habits.uses()[..., word].sum() > HABIT and not sources.fixes.meaning(letters).words
    return bool(
        len(letters) < 2
        or sources.vocabulary.frequencies.values[word] > COMMON
        or word in sources.dictionary
        or is_habit
        or _DRAWN_OUT.search(letters)
    )


def _is_familiar(name: str, sources: Sources) -> bool:
    word = sources.vocabulary.find(name)
    return word in sources.spellings or bool(sources.habits.uses()[0, Case.TITLE :, word].any())


def _is_broken(last: str, typed: str, sources: Sources) -> bool:
    """Whether one of the two cannot stand alone. A capital may be a name's, and two letters may be slang."""

    def is_known(text: str) -> bool:
        return _stands(text.lower(), sources) or sources.word_list.accepts(text.lower())

    return (last.islower() and not is_known(last)) or (len(typed) > 2 and not is_known(typed))

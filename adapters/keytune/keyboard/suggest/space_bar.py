"""Whether the space bar should replace the typed letters. A wrong change costs more than a missed one."""

import re

from keytune.keyboard.suggest import english
from keytune.keyboard.suggest.fixes import Meaning
from keytune.keyboard.suggest.habits import HABIT
from keytune.keyboard.suggest.ranking import Guess, Guesses, Sources
from keytune.keyboard.suggest.terms import Case, is_word, titled
from keytune.keyboard.suggest.word_list import COMMON
from keytune.text.folding import without_accents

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
    if not (best and is_word(typed)) or "-" in typed or guesses.meaning.is_insisted:
        return None
    if best.joined:
        is_broken = _is_broken(best.joined, typed, guesses.meaning, sources)
        return best if is_broken and _is_sure(best, guesses, _SURE) else None
    stands = _stands(letters, guesses.meaning, sources)
    if sources.word_list.is_english and letters in english.SLIPS and not stands:
        return best._replace(text=_cased_as(typed, english.SLIPS[letters]))
    if best.text.lower() == letters:
        gains_capitals = typed.islower() and best.text != typed and best.certainty > _SURE_OF_CAPITALS
        return best if gains_capitals else None
    if stands or _may_be_meant(typed, best, guesses, sources):
        return None
    needed = _SURE_OF_WORD if sources.word_list.accepts(letters) else _SURE
    return best if _is_sure(best, guesses, needed) else None


def _may_be_meant(typed: str, best: Guess, guesses: Guesses, sources: Sources) -> bool:
    """Whether the letters look like a word that the lists lack, and not like a slip for the best guess."""
    letters = typed.lower()
    word = best.text.lower()
    is_far = best.cost > _MOST_COST + _COST_A_LETTER * len(letters)
    is_variant = word in (without_accents(letters), letters.removesuffix("s"))  # naïve, ipads
    is_acronym = typed.isupper() and len(typed) <= _ACRONYM
    is_other_name = guesses.is_name and not _is_familiar(word, sources)  # Jaxon is no slip for Jason
    return is_far or is_variant or is_acronym or is_other_name


def _cased_as(typed: str, word: str) -> str:
    return word.upper() if typed.isupper() else word if typed.islower() else titled(word)


def _is_sure(best: Guess, guesses: Guesses, probability: float) -> bool:
    is_outranked = best.weight < _OUTRANKED * guesses.best[0].weight
    return best.finished_weight > probability * guesses.finished_total and not is_outranked


def _stands(letters: str, meaning: Meaning, sources: Sources) -> bool:
    """However likely another word is."""
    word = sources.vocabulary.find(letters)
    is_habit = sources.habits.uses()[..., word].sum() > HABIT and not meaning.words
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


def _is_broken(last: str, typed: str, meaning: Meaning, sources: Sources) -> bool:
    """Whether one of the two cannot stand alone. A capital may be a name's, and two letters may be slang."""

    def is_known(letters: str, meaning: Meaning) -> bool:
        return _stands(letters, meaning, sources) or sources.word_list.accepts(letters)

    if last.islower() and not is_known(last, sources.fixes.meaning(last)):
        return True
    return len(typed) > 2 and not is_known(typed.lower(), meaning)

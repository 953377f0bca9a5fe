"""Finds where a new word's end follows a wrong start, as in `fumbrix` for `flumbrix`.

The end is learned so well that it follows almost any start, and the app may then rank the wrong one first.
"""

from collections.abc import Callable, Collection

from keytune.data.new_words import NewWord
from keytune.data.tokenizer import Tokenizer
from keytune.evaluation.app import App, Query
from keytune.evaluation.standing import letters_of
from keytune.tuning.lessons import Lessons, window_of

_CONTEXTS = 6
_LENGTHS = 2  # the first numbers of letters after which the word is due
_END_TOKENS = 2


def against_garbling(
    word: NewWord, app: App, tokenizer: Tokenizer, real: Collection[str], any_context: Callable[[], str]
) -> Lessons:
    """Each wrong start is banned where it parts from the right one. `real` words are no garbling."""
    right = tuple(tokenizer.encode(word.text).tolist())
    contexts = ["", *(any_context() for _ in range(_CONTEXTS - 1))]
    queries = [Query(context, word.text[:count]) for context in contexts for count in word.letters[:_LENGTHS]]
    bans = []
    for query, offer in zip(queries, app.offers(queries), strict=True):
        if not offer.words or letters_of(offer.words[0]) in real:
            continue
        first = offer.tokens[0]
        if first[-_END_TOKENS:] == right[-_END_TOKENS:]:
            fork = next(at for at, pair in enumerate(zip(first, right, strict=False)) if pair[0] != pair[1])
            bans.append(window_of(app, query, first[:fork], [first[fork]]))
    return Lessons.banning(bans)

"""Finds the words that come first where a new word is due, though they have no claim to.

One kind is garbled, as `fumbrix` for `flumbrix`: the end is learned so well that it follows almost any start.
The other does not even start with the typed letters, as `funk` after `flum`. The app's search credits a beam
with the likeliest one's probability, so an unlikely start wins if its end is certain.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

from keytune.data.batch import Window
from keytune.keyboard.app.app import App, Query
from keytune.keyboard.app.standing import is_as_typed, letters_of
from keytune.keyboard.word_choice import NewWord
from keytune.keyboard.words.lessons import Lessons, window_of
from keytune.tokenizers.tokenizer import Tokenizer

_CONTEXTS = 6
_LENGTHS = 2  # the first numbers of letters after which the word is due
_NEAR_MISSES = 5  # beams. What this search finds, the app's may find in another context
_TOLERATED = 1  # of those prompts. Each ban changes another row of the head, and costs a fit


def against_usurpers(
    word: NewWord, app: App, tokenizer: Tokenizer, own: Collection[str], any_context: Callable[[], str]
) -> Lessons:
    """The word is taught there again. One of the person's `own` that starts alike may come first."""
    right = tokenizer.encode(word.text).tolist()
    contexts = ["", *(any_context() for _ in range(_CONTEXTS - 1))]
    queries = [Query(context, word.text[:count]) for context in contexts for count in word.letters[:_LENGTHS]]
    reminders = []
    bans: list[Window] = []
    for query, offer in zip(queries, app.offers(queries), strict=True):
        if offer.words and not _has_claim(letters_of(offer.words[0]), letters_of(query.typed), own):
            reminders.append(window_of(app, query, (), right))
            bans += _ban(app, query, offer.tokens[0], right)
    return Lessons(reminders) + Lessons.banning(bans) if len(reminders) > _TOLERATED else Lessons()


def against_typos(
    typos: Sequence[tuple[str, str]], app: App, tokenizer: Tokenizer, any_context: Callable[[], str]
) -> Lessons:
    """Each with the word that it stands for. The app puts a typo first if the search finds it at all."""
    reminders = []
    bans: list[Window] = []
    for typed, meant in typos:
        right = tokenizer.encode(meant).tolist()
        queries = [Query(context, typed) for context in ("", *(any_context() for _ in range(_CONTEXTS - 1)))]
        for query, offer in zip(queries, app.offers(queries, _NEAR_MISSES), strict=True):
            for word, tokens in zip(offer.words, offer.tokens, strict=True):
                if is_as_typed(word, typed):
                    reminders.append(window_of(app, query, (), right))
                    bans += _ban(app, query, tokens, right)
    return Lessons(reminders) + Lessons.banning(bans)


def _has_claim(first: str, typed: str, own: Collection[str]) -> bool:
    return first == typed or (first in own and first.startswith(typed))


def _ban(app: App, query: Query, tokens: Sequence[int], right: Sequence[int]) -> Iterator[Window]:
    """Where it parts from the word, unless that is its last token. Those are the commonest words' rows."""
    pairs = enumerate(zip(tokens[:-1], right, strict=False))
    fork = next((at for at, (its, own) in pairs if its != own), None)
    if fork is not None:
        yield window_of(app, query, tokens[:fork], [tokens[fork]])

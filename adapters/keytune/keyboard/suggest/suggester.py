"""The suggestion engine, as a keyboard's developer uses it."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

from pydantic import BaseModel, Field

from keytune.corpus.corpus import AnyExample, as_example
from keytune.data.documents import Conversation
from keytune.data.example import Correction
from keytune.data.privacy import Screen
from keytune.engine.network import Network
from keytune.errors import InputError
from keytune.ggml.device import Device
from keytune.heap import return_freed_memory
from keytune.keyboard.app.features import layout_of
from keytune.keyboard.app.glossary import dictionary_entries
from keytune.keyboard.app.layout import LAYOUTS
from keytune.keyboard.app.typist import Taps
from keytune.keyboard.suggest import english
from keytune.keyboard.suggest.fixes import Fixes
from keytune.keyboard.suggest.habits import Habits
from keytune.keyboard.suggest.next_words import NextWords
from keytune.keyboard.suggest.ranking import Ranking, Sources
from keytune.keyboard.suggest.space_bar import correction_of
from keytune.keyboard.suggest.speller import Speller
from keytune.keyboard.suggest.terms import LONGEST_WORD, is_word, terms_of, tidy
from keytune.keyboard.suggest.unlisted import Unlisted
from keytune.keyboard.suggest.vocabulary import Vocabulary
from keytune.keyboard.suggest.word_list import COMMON, words_of
from keytune.keyboard.word_lists import WordLists
from keytune.keyboard.words.typos import INSISTED
from keytune.model import Model, StrPath, open_model
from keytune.privacy.phrase import holds_any

MAX_COUNT = 20
_READ_CONTEXT = 1024  # characters
_ENTRY = 1e-4  # the probability of a dictionary's entry, in any context
_ALL_ENTRIES = 0.02


class Suggested(BaseModel):
    word: str
    probability: float = Field(description="That it is the word that is meant, whatever its capitals.")
    joins: bool = Field(False, description="Whether it replaces the context's last word too.")


class Suggestions(BaseModel):
    suggestions: list[Suggested] = Field(description="The likeliest first.")
    autocorrect: str | None = Field(description="What the space bar should put in place of the letters.")
    joins: bool = Field(False, description="Whether that replaces the context's last word too.")


class Suggester:
    """Next words, completions and corrections for any keyboard. A context manager, for one thread at a time.

    Args:
        model: a keyboard's model or a chat model. By default, the starter.
        dictionary: words and phrases to offer, which the space bar never replaces.
        block: words never to offer, in any letter case. `damn*` stands for damn with any ending.
        layout: auto, qwerty, qwertz or azerty. auto is the usual one of the model's language.
        threads: more than one pays only for a large model.
    """

    def __init__(
        self,
        model: StrPath | None = None,
        dictionary: Iterable[str] = (),
        block: Iterable[str] = (),
        *,
        layout: str = "auto",
        threads: int = 1,
    ) -> None:
        if threads < 1:
            raise InputError("threads must be at least 1.")
        if layout not in ("auto", *LAYOUTS):
            raise InputError(f"layout: choose one of auto, {', '.join(LAYOUTS)}.")
        self._lists = WordLists.of((), block)
        entries = [tidy(entry) for entry in dictionary_entries(dictionary)]
        self._screen = Screen()
        self._ranking: Ranking | None = None
        with open_model(model) as opened, ExitStack() as stack:
            network = Network(stack.enter_context(Device(threads)), opened.file, opened.shape)
            self._open: Sources | None = _sources(opened, network, entries, self._lists, layout)
            self._resources = stack.pop_all()
        return_freed_memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open = self._ranking = None
        self._resources.close()

    def learn(self, example: AnyExample) -> int | None:
        """A message or a correction, oldest first. It counts at once.

        It gives a number for `unlearn`, or None if the example holds a secret or a forgotten phrase.
        """
        sources = self._sources
        example = as_example(example)
        if isinstance(example, Conversation):
            raise InputError(
                "A conversation has more than one writer. Give the person's own turns as messages."
            )
        if self._screen.reason(example):
            return None
        self._ranking = None
        if isinstance(example, Correction):
            return _learn_correction(example, sources)
        return sources.habits.add(terms_of(example.text))

    def unlearn(self, numbers: Iterable[int]) -> None:
        """Take examples out of the counts, by the numbers that `learn` gave."""
        sources = self._sources
        numbers = set(numbers)
        if not all(isinstance(number, int) and 0 <= number < sources.habits.examples for number in numbers):
            raise InputError("unlearn takes the numbers that this Suggester's learn gave.")
        sources.habits.remove(numbers)
        sources.fixes.remove(numbers)
        self._ranking = None

    def forget(self, phrase: str) -> None:
        """Take out each example and dictionary entry that has its words, and learn none with it again."""
        sources = self._sources
        if not isinstance(phrase, str):
            raise InputError(f"A phrase to forget must be a string, not {type(phrase).__name__}.")
        self._screen = Screen([*self._screen.phrases, phrase])
        for word in [*sources.dictionary]:
            if holds_any(sources.vocabulary.words[word], self._screen.phrases):
                del sources.dictionary[word]
        self.unlearn(sources.habits.holding(terms_of(phrase)))

    def suggest(self, context: str, typed: str = "", count: int = 3, taps: Taps | None = None) -> Suggestions:
        """What is meant by the letters `typed` after `context`, or with no letters, what comes next.

        Args:
            taps: an (x, y) for each character of `typed`, from 0 to 1 across and down the keyboard.
        """
        sources = self._sources
        if not (isinstance(context, str) and isinstance(typed, str)):
            raise InputError("context and typed must be strings.")
        if not (isinstance(count, int) and 1 <= count <= MAX_COUNT):
            raise InputError(f"count must be from 1 to {MAX_COUNT}.")
        if len(typed) > LONGEST_WORD:
            raise InputError(f"typed may have at most {LONGEST_WORD} characters.")
        taps = _checked(taps, typed)
        letters = tidy(typed).strip()
        self._ranking = self._ranking or Ranking(sources)
        place = self._ranking.after(context[-_READ_CONTEXT:])
        guesses = place.guesses(letters, taps if len(letters) == len(typed) else None, count)
        is_blocked = self._lists.blocks_suggestion
        shown = [guess for guess in guesses.best if not is_blocked(guess.text)]
        correction = correction_of(letters, guesses._replace(best=shown), sources)
        if correction and (is_blocked(letters) or is_blocked(correction.text)):
            correction = None
        return Suggestions(
            suggestions=[
                Suggested(word=guess.text, probability=guess.weight / guesses.total, joins=bool(guess.joined))
                for guess in shown[:count]
            ],
            autocorrect=correction.text if correction else None,
            joins=bool(correction and correction.joined),
        )

    @property
    def _sources(self) -> Sources:
        if not self._open:
            raise InputError("This Suggester is closed. Use it inside its `with` block.")
        return self._open


def _checked(taps: Taps | None, typed: str) -> Taps | None:
    try:
        points = () if taps is None else tuple((float(x), float(y)) for x, y in taps)
    except (TypeError, ValueError):
        raise InputError("taps must be a list of (x, y).") from None
    as_example(Correction("", typed, "", points or None))  # which checks their number and their range
    return points or None


def _learn_correction(correction: Correction, sources: Sources) -> int:
    vocabulary = sources.vocabulary
    terms = terms_of(correction.committed)[1:]
    number = sources.habits.add(terms, terms_of(correction.context[-_READ_CONTEXT:])[-2:])
    typed = tidy(correction.typed).strip().lower()
    meant = " ".join(terms)
    if correction.importance == INSISTED:
        sources.fixes.insist(number, meant.lower(), vocabulary.find(meant.lower()))
    elif not meant.lower().startswith(typed) and 0 < len(meant) <= LONGEST_WORD and all(map(is_word, terms)):
        word = vocabulary.number(meant.lower())
        if len(terms) > 1:
            sources.spellings[word] = meant
        typo = 0 if vocabulary.frequencies.values[vocabulary.find(typed)] else vocabulary.find(typed)
        sources.fixes.add(number, typed, typo, word)
    return number


def _sources(model: Model, network: Network, entries: list[str], lists: WordLists, layout: str) -> Sources:
    word_list, frequencies = words_of(model, network)
    vocabulary = Vocabulary(word_list, frequencies, lists)
    del frequencies  # 6 MiB
    next_words = NextWords(network, model.tokenizer, vocabulary.words, vocabulary.frequencies.values)
    unlisted = Unlisted(vocabulary.outlines)
    own = {vocabulary.number(entry.lower()): entry for entry in entries if entry}
    # A friend called Will does not give a capital to every will.
    spellings = {word: text for word, text in own.items() if vocabulary.frequencies.values[word] < COMMON}
    if word_list.is_english:
        spellings = {vocabulary.find(word): text for word, text in english.SPELLINGS.items()} | spellings
    return Sources(
        word_list=word_list,
        vocabulary=vocabulary,
        unlisted=unlisted,
        spellings=spellings,
        dictionary=dict.fromkeys(own, min(_ENTRY, _ALL_ENTRIES / max(1, len(own)))),
        next_words=next_words,
        habits=Habits(vocabulary),
        fixes=Fixes(),
        speller=Speller(layout_of(model, None, layout)),
    )

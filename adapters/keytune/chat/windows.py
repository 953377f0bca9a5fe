"""Examples as the chat task learns them: whole, in windows that fit a row."""

from contextlib import suppress

import numpy as np

from keytune.corpus.corpus import Corpus
from keytune.data.batch import Question, Window
from keytune.data.documents import Conversation, Document, Preference
from keytune.data.example import final_text
from keytune.data.packing import windows
from keytune.errors import ChatRefused, InputError

_ONE_ANSWER = "DPO takes one chosen answer and one rejected one, which the model's template must accept."


def pair_up(corpus: Corpus) -> None:
    """Make each preference one window, from which its rejected answer branches off."""
    paired = []
    for entry in corpus.entries:
        assert isinstance(entry.example, Preference)
        with suppress(ChatRefused):
            sides = [*entry.lines, *corpus.tokenizer.encode_whole(entry.example.rejected)]
            if [len(side.answer_starts()) for side in sides] == [1, 1]:
                paired.append(entry._replace(lines=[_pair(*sides)]))
    if not paired:
        raise InputError(f"{_ONE_ANSWER} To learn the chosen answers alone, set beta to 0.")
    if left_out := len(corpus.entries) - len(paired):
        corpus.add_notes([f"Left out {left_out:,} of the pairs. {_ONE_ANSWER}"])
    corpus.keep_fitting(paired)


def are_pairs(corpus: Corpus) -> bool:
    return bool(corpus.entries) and all(isinstance(entry.example, Preference) for entry in corpus.entries)


def _pair(chosen: Window, rejected: Window) -> Window:
    """An answer's first token can take in the end of the prompt, so the two may part before either starts."""
    [start] = rejected.answer_starts()
    fork = min(start, *chosen.answer_starts()) - 1
    fed = np.array([rejected.start, *rejected.tokens], np.int32)
    return chosen._replace(questions=(Question(fork, fed[fork + 1 : start + 1], rejected.tokens[start:]),))


def fit_documents(corpus: Corpus, context: int) -> None:
    """Make each example a document, in parts that fit a row. A note tells of longer conversations."""
    fitted = []
    shortened = 0
    for entry in corpus.entries:
        example = entry.example
        if not isinstance(example, Document):
            entry = entry._replace(lines=corpus.tokenizer.encode_whole(Document(final_text(example))))
        lines = windows(entry.lines, context)
        if lines and isinstance(example, Conversation):
            shortened += sum(len(line.answer_ends()) for line in lines) < len(example.answers)
        if lines:
            fitted.append(entry._replace(lines=lines))
    left_out = len(corpus.entries) - len(fitted)
    if left_out and not fitted:
        raise InputError(f"No conversation's first answer ends within {context:,} tokens, the context.")
    if shortened or left_out:
        note = (
            f"Some conversations are longer than the context of {context:,} tokens: "
            f"{shortened:,} lost their last answers, and {left_out:,} were left out."
        )
        corpus.add_notes([note])
    corpus.keep_fitting(fitted)

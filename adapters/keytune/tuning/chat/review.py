"""Which chats a run would leave out for the model's sake, without running it."""

from collections.abc import Sequence

from keytune.data.corpus import Corpus
from keytune.data.documents import Document
from keytune.data.example import Correction, Example
from keytune.model import StrPath, open_model

UNFIT = "too long, or refused by the template"


def unfit_chats(
    examples: Sequence[Example | Correction], model: StrPath | None
) -> tuple[set[int], list[str]]:
    """Their indices, and the notes that the run's report would have."""
    if not any(isinstance(example, Document) for example in examples):
        return set(), []
    with open_model(model) as opened:
        corpus = Corpus(opened.tokenizer, opened.keyboard)
        for example in examples:
            corpus.add(example)
        corpus.fit_documents(opened.longest_row)
    return set(range(len(examples))) - {entry.place for entry in corpus.entries}, corpus.notes

"""Which chats a run would leave out for the model's sake, without running it."""

from collections.abc import Sequence

from keytune.chat.windows import fit_documents
from keytune.corpus.attrition import REFUSED, TOO_LONG
from keytune.corpus.corpus import Corpus
from keytune.data.documents import Document
from keytune.data.example import Correction, Example
from keytune.model import StrPath, open_model


def unfit_chats(
    examples: Sequence[Example | Correction], model: StrPath | None
) -> tuple[dict[int, str], list[str]]:
    """Why, by their indices, and the notes that the run's report would have."""
    if not any(isinstance(example, Document) for example in examples):
        return {}, []
    with open_model(model) as opened:
        corpus = Corpus(opened.tokenizer, opened.keyboard)
        causes = {index: TOO_LONG if corpus.add(each) else REFUSED for index, each in enumerate(examples)}
        fit_documents(corpus, opened.longest_row)
    for entry in corpus.entries:
        del causes[entry.place]
    return causes, corpus.notes

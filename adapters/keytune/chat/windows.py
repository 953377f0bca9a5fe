"""Examples as the chat task learns them: whole, in windows that fit a row."""

from keytune.corpus.corpus import Corpus
from keytune.data.documents import Conversation, Document
from keytune.data.example import final_text
from keytune.data.packing import windows
from keytune.errors import InputError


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

"""Examples as the keyboard task learns them: a line at a time."""

from keytune.corpus.corpus import Corpus, tokenized
from keytune.data.documents import Document
from keytune.data.entry import Entry
from keytune.data.example import Example


def as_messages(corpus: Corpus) -> list[Entry]:
    """The entries, with each document cut into lines as a message is."""

    def cut(entry: Entry) -> Entry:
        if not isinstance(entry.example, Document):
            return entry
        return entry._replace(lines=tokenized(Example(entry.example.text), corpus.tokenizer).lines)

    return [entry for entry in map(cut, corpus.entries) if entry.lines]

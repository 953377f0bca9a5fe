"""The examples of one run, tokenized."""

from keytune.data.batch import Tokens
from keytune.data.text_file import split_lines
from keytune.data.tokenizer import Tokenizer


class Corpus:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.lines: list[Tokens] = []
        self.examples = self.tokens = 0

    def add(self, text: str) -> bool:
        """Whether there was anything to add. Each line stands alone, as it does for the keyboard."""
        lines = [tokens for line in split_lines(text) if len(tokens := self._tokenizer.encode(line))]
        self.lines += lines
        self.examples += bool(lines)
        self.tokens += sum(map(len, lines))
        return bool(lines)

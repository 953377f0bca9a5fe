"""The keyboard's search in PyTorch, from the text of its prompts, with no cache and no batching."""

import re

import sentencepiece
import torch

from factory import TOKENIZER
from references import TorchLlama

_TOKENIZER = sentencepiece.SentencePieceProcessor(model_proto=TOKENIZER)
_PIECES = [_TOKENIZER.id_to_piece(token) for token in range(_TOKENIZER.vocab_size())]


def _where(pattern):
    return torch.tensor([bool(re.search(pattern, piece)) for piece in _PIECES])


_PUNCTUATED = _where(r"""[.!@#$%^&*()_=?/,\\\][{};:"><+`~|]""")
_NEVER_FIRST = _where("^[▁'-]")
_LOWER_CASE = _where("^[a-z]")
_CLOSES = _where("^<XEC>$")


def _bare(word):
    return re.sub("['-]", "", word.lower())


class TorchKeyboard:
    """For contexts that are too short to be cut."""

    def __init__(self, path, dictionary=()):
        self.llama = TorchLlama(path)
        self.glossary = f"(Glossary: {', '.join(dictionary)})\n\n" if dictionary else ""

    def suggestions(self, context, typed=""):
        """Pairs of a word and its probability, best first."""
        before = (self.glossary + context).strip()
        text = f"{before} " if before or not typed else ""
        if typed:
            text += "<XBU>" + "".join(f"<CHAR_{key.upper()}>" for key in typed if key.isalpha()) + "<XBC>"
        prompt = [1, *_TOKENIZER.encode(text)]
        growing = [(1.0, [])]
        found = []
        while growing and len(growing[0][1]) < 10:
            room = 3 - len(found)
            options = []
            for _, tokens in growing:
                values, best = self._next(prompt, tokens, typed).topk(room)
                for place in range(room):
                    weight = growing[place][0] if tokens else 1
                    options.append((weight * values[place].item(), [*tokens, best[place].item()]))
            growing = []
            for probability, tokens in sorted(options, reverse=True)[:room]:
                spelled = "".join(_PIECES[token] for token in tokens)
                if spelled.endswith(("▁", "<XEC>")):
                    found.append((spelled.removesuffix("<XEC>").strip("▁"), probability))
                else:
                    growing.append((probability, tokens))
        return sorted(found, key=lambda pair: (_bare(pair[0]) != _bare(typed), -pair[1]))

    def words(self, context, typed=""):
        return [word for word, _ in self.suggestions(context, typed)]

    def replacement(self, context, typed):
        (word, first), (_, second), *_ = self.suggestions(context, typed)
        return word if len(typed) > 1 and _bare(word) != _bare(typed) and first > 4 * second else None

    def keys_saved(self, context, word):
        for keys in range(min(5, len(word))):
            if word in self.words(context, word[:keys]):
                return len(word) - keys
        return 0

    def _next(self, prompt, tokens, typed):
        with torch.no_grad():
            p = self.llama.logits(prompt + tokens)[-1].softmax(0)
        banned = _PUNCTUATED & ~_CLOSES if typed else _PUNCTUATED
        p[_PIECES.index("▁")] += p[banned].sum()
        if not tokens:
            banned = banned | _NEVER_FIRST | (_LOWER_CASE & typed[:1].isupper())
        return p.masked_fill(banned, 0)

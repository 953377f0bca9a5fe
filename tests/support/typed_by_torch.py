"""The keyboard's search in PyTorch, from the text of its prompts, with no KV cache and no batching."""

import re
from functools import cache

import torch

from references import TorchLlama, pieces_of


def _bare(word):
    return re.sub("['-]", "", word.lower())


class TorchKeyboard:
    """For contexts that are too short to be cut."""

    def __init__(self, path, dictionary=()):
        self.llama = TorchLlama(path, dtype=torch.float32)
        self.glossary = f"(Glossary: {', '.join(dictionary)})\n\n" if dictionary else ""
        self._tokenizer = pieces_of(path)
        self._pieces = self._tokenizer.id_to_piece([*range(len(self._tokenizer))])
        self._space = self._pieces.index("▁")
        self._punctuated = self._where(r"""[.!@#$%^&*()_=?/,\\\][{};:"><+`~|]""")
        self._never_first = self._where("^[▁'-]")
        self._lower_case = self._where("^[a-z]")
        self._closes = self._where("^<XEC>$")
        self.suggestions = cache(self._search)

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

    def _search(self, context, typed=""):
        """Pairs of a word and its probability, best first."""
        before = (self.glossary + context).strip()
        text = f"{before} " if before or not typed else ""
        if typed:
            text += "<XBU>" + "".join(f"<CHAR_{key.upper()}>" for key in typed if key.isalpha()) + "<XBC>"
        prompt = [1, *self._tokenizer.encode(text)]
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
                spelled = "".join(self._pieces[token] for token in tokens)
                if spelled.endswith(("▁", "<XEC>")):
                    found.append((spelled.removesuffix("<XEC>").strip("▁"), probability))
                else:
                    growing.append((probability, tokens))
        return sorted(found, key=lambda pair: (_bare(pair[0]) != _bare(typed), -pair[1]))

    def _next(self, prompt, tokens, typed):
        with torch.inference_mode():
            p = self.llama.linear("output", self.llama.states(prompt + tokens)[-1]).softmax(0)
            banned = self._punctuated & ~self._closes if typed else self._punctuated
            p[self._space] += p[banned].sum()
        if not tokens:
            banned = banned | self._never_first | (self._lower_case & typed[:1].isupper())
        return p.masked_fill(banned, 0)

    def _where(self, pattern):
        return torch.tensor([*map(bool, map(re.compile(pattern).search, self._pieces))])

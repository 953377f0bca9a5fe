"""What keytune is held against: the gguf package's reader, PyTorch's autograd, and llama.cpp."""

from contextlib import closing
from copy import copy
from functools import cached_property, lru_cache
from tempfile import NamedTemporaryFile

import gguf
import llama_cpp
import numpy as np
import sentencepiece
import torch
import torch.nn.functional as F


class _Reader(gguf.GGUFReader):
    """It takes an array of numbers whole, and slices no memory map. A tokenizer would take seconds."""

    def _get_field_parts(self, offset, kind):
        self.data, array = np.asarray(self.data), gguf.GGUFValueType.ARRAY
        if kind != array or (item := self._get(offset, np.uint32)[0]) not in self.gguf_scalar_to_np:
            return super()._get_field_parts(offset, kind)
        items = self._get(offset + 12, self.gguf_scalar_to_np[item], self._get(offset + 4, np.uint64)[0])
        return 12 + items.nbytes, [items], [0], [array, gguf.GGUFValueType(item)]


@lru_cache(maxsize=8)
def _reader(content):
    with NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        reader = _Reader(file.name)
    return reader, {key: field.contents() for key, field in reader.fields.items()}


class Stored:
    """A GGUF as the gguf package reads it."""

    def __init__(self, path):
        reader, self.values = _reader(path.read_bytes())
        self.types = {key: field.types for key, field in reader.fields.items()}
        self.tensor_types = {t.name: t.tensor_type for t in reader.tensors}
        self.data = {t.name: t.data.tobytes() for t in reader.tensors}
        self._tensors = reader.tensors

    @cached_property
    def weights(self):
        return {t.name: np.array(gguf.quants.dequantize(t.data, t.tensor_type)) for t in self._tensors}


def pieces_of(path):
    """A keyboard model's tokenizer, as SentencePiece reads it."""
    proto = bytes(Stored(path).values["keyboardlm.ext_tokenizer_data"])
    return sentencepiece.SentencePieceProcessor(model_proto=proto)


class TorchLlama:
    """One sequence at a time, with no packing, no mask of its own and no written-out derivative."""

    def __init__(self, path, adapter=None, dtype=torch.float64):
        stored = Stored(path)
        self.key = lambda name: stored.values[f"llama.{name}"]
        self.weights = {name: torch.tensor(w, dtype=dtype) for name, w in stored.weights.items()}
        self.base = {"output.weight": self.weights["token_embd.weight"]} | self.weights
        self.whole = {
            name: torch.tensor(values, dtype=dtype, requires_grad=True)
            for name, values in (adapter.whole if adapter else {}).items()
        }
        self.weights |= self.whole
        self.weights.setdefault("output.weight", self.weights["token_embd.weight"])
        self.gain = adapter and adapter.alpha / adapter.rank
        self.factors = {
            name: [torch.tensor(f, dtype=dtype, requires_grad=True) for f in pair]
            for name, pair in (adapter.factors if adapter else {}).items()
        }
        self.parameters = [factor for pair in self.factors.values() for factor in pair]
        self.parameters += self.whole.values()

    def linear(self, name, x):
        y = x @ self.weights[f"{name}.weight"].T
        if pair := self.factors.get(f"{name}.weight"):
            y = y + self.gain * x @ pair[0].T @ pair[1]
        return y

    def norm(self, name, x):
        epsilon = self.key("attention.layer_norm_rms_epsilon")
        return F.rms_norm(x, x.shape[-1:], self.weights[f"{name}.weight"], epsilon)

    def logits(self, tokens, offsets=0):
        return self.linear("output", self.states(tokens, offsets))

    def states(self, tokens, offsets=0):
        """What the head reads."""
        size, length = self.key("rope.dimension_count"), len(tokens)
        speeds = self.key("rope.freq_base") ** -(torch.arange(0, size, 2, dtype=torch.float64) / size)
        speeds = speeds / self.weights.get("rope_freqs.weight", 1)
        turns = torch.exp(1j * torch.outer(torch.arange(length), speeds))[:, None]

        def rotated(x):
            pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)))
            return torch.view_as_real(pairs * turns.to(pairs.dtype)).flatten(-2)

        x = self.weights["token_embd.weight"][list(tokens)] + offsets
        for block in (f"blk.{layer}" for layer in range(self.key("block_count"))):
            h = self.norm(f"{block}.attn_norm", x)
            q, k, v = (self.linear(f"{block}.attn_{part}", h).view(length, -1, size) for part in "qkv")
            by_head = (t.transpose(0, 1) for t in (rotated(q), rotated(k), v))
            mixed = F.scaled_dot_product_attention(*by_head, is_causal=True, enable_gqa=True)
            x = x + self.linear(f"{block}.attn_output", mixed.transpose(0, 1).flatten(1))
            h = self.norm(f"{block}.ffn_norm", x)
            inner = F.silu(self.linear(f"{block}.ffn_gate", h)) * self.linear(f"{block}.ffn_up", h)
            x = x + self.linear(f"{block}.ffn_down", inner)
        return self.norm("output_norm", x)

    def loss(self, windows):
        """The mean over the windows' scored tokens."""
        losses = []
        for tokens, lead, questions, anchor, *_ in windows:
            anchors = np.full(len(tokens), anchor)[lead:]
            losses.append(self.losses([1, *tokens[:-1].tolist()], tokens[lead:], anchors))
            losses += [self.answer_losses(tokens, question) for question in questions]
        return torch.cat(losses).mean()

    def answer_losses(self, tokens, question):
        """With the question written out after its context, as the keyboard asks it."""
        fork, prompt, answer, offsets, anchor, weight = question
        fed = [1, *tokens[:fork].tolist(), *prompt.tolist(), *answer[:-1].tolist()]
        offsets = 0 if offsets is None else F.pad(torch.tensor(offsets), (0, 0, fork + 1, len(answer) - 1))
        losses = self.losses(fed, answer, anchor, offsets)
        return weight * (losses.clamp(max=-np.log(1e-5)) if weight < 0 else losses)

    def losses(self, fed, last_targets, anchor, offsets=0):
        last = slice(len(fed) - len(last_targets), None)
        logits, targets = self.logits(fed, offsets)[last], torch.tensor(last_targets, dtype=torch.int64)
        if np.any(anchor):
            base = copy(self)
            base.factors, base.weights = {}, self.base
            one_hot = F.one_hot(targets, logits.shape[-1]).double()
            shares = torch.tensor(anchor).double().reshape(-1, 1)
            targets = one_hot.lerp(base.logits(fed, offsets)[last].softmax(-1), shares)
        return F.cross_entropy(logits, targets, reduction="none")


def llama_cpp_logits(path, tokens, lora=None):
    """[tokens, vocabulary]"""
    options = {"lora_path": lora and str(lora), "logits_all": True, "verbose": False, "n_threads_batch": 1}
    with closing(llama_cpp.Llama(str(path), n_ctx=256, **options)) as model:
        model.eval(list(tokens))
        return model.scores[: len(tokens)].copy()


def cosine(a, b):
    a, b = np.ravel(a).astype(np.float64), np.ravel(b).astype(np.float64)
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))


def relative_error(ours, reference):
    return np.linalg.norm(np.subtract(ours, reference)) / np.linalg.norm(reference)

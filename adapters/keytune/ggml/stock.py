"""A transformer's functions and their derivatives, composed of ggml's own operations, which any device has.

Activations are [tokens, width], with the rows of a batch one after another. A derivative takes the
function's inputs again, so nothing else is kept for it. Where there is a `plus`, it is added.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from keytune.ggml.device import Count, Tensor
from keytune.ggml.graph import Graph, Rope


class LoraPair(NamedTuple):
    """The map x -> u @ up, where u = gain * x @ downᵀ."""

    down: Tensor
    up: Tensor
    gain: float


class Gating(NamedTuple):
    """The activation x * sigmoid(linear * x + cubic * x³)."""

    linear: float
    cubic: float


SILU = Gating(1.0, 0.0)
GELU = Gating(math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi))
"""Its tanh form. ggml's own operation reads it from a table of float16."""


class Mapped(NamedTuple):
    y: Tensor
    u: Tensor | None


class TokenSum(NamedTuple):
    """total += xᵀ @ y"""

    total: Tensor
    x: Tensor
    y: Tensor


class Places(NamedTuple):
    """Where each token stands, and what it may see."""

    positions: Tensor  # [tokens]
    mask: Tensor  # [rows, 1, context, keys]
    head_size: int
    rope: Rope


class KVCache(NamedTuple):
    """One layer's keys and values so far, and the slots for the next."""

    keys: Tensor  # [rows, kv_heads, length, size]
    values: Tensor
    slots: Tensor  # [context]


UNLIKELY = 1e-5
"""A token with a negative weight is made less likely, down to this probability."""


class Goal(NamedTuple):
    """What each place should predict: a mix of a token and of all that the base predicts there."""

    tokens: Tensor
    hard: Tensor  # [tokens, 1]: the token's weight
    soft: Tensor  # and the base's


class StockGraph(Graph):
    @contextmanager
    def first_rows(self, count: Count | None) -> Iterator[None]:
        """Within it only the first `count` tokens matter, and the others' results are undefined. None is all.

        ggml's operations compute them all the same, so their gradients must be zero.
        """
        yield

    @contextmanager
    def long_prompt(self) -> Iterator[None]:
        """Within it many tokens join a KV cache at once, and each sees nearly all of those before it."""
        yield

    def plus(self, x: Tensor, other: Tensor | None) -> Tensor:
        return self.add(x, other) if other else x

    def norm(self, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        """weight * x / rms(x)"""
        return self.multiply(self.rms_norm(x, epsilon), weight)

    def norm_back(self, dy: Tensor, x: Tensor, weight: Tensor, epsilon: float, plus: Tensor | None) -> Tensor:
        return self.plus(self.rms_norm_back(self.multiply(dy, weight), x, epsilon), plus)

    def add_norm_gradient(self, total: Tensor, dy: Tensor, x: Tensor, epsilon: float) -> None:
        self.accumulate_rows(total, self.multiply(self.rms_norm(x, epsilon), dy))

    def glu(self, gate: Tensor, up: Tensor, gating: Gating) -> Tensor:
        """activation(gate) * up"""
        if gating == SILU:
            return self.swiglu(gate, up)
        return self.multiply(self.multiply(self._opening(gate, gating), gate), up)

    def glu_back(self, dy: Tensor, gate: Tensor, up: Tensor, gating: Gating) -> tuple[Tensor, Tensor]:
        """d_gate and d_up."""
        if gating == SILU:
            return self.silu_back(self.multiply(dy, up), gate), self.swiglu(gate, dy)
        opening = self._opening(gate, gating)
        slope = self.scale(self.multiply(gate, gate), 3 * gating.cubic, gating.linear)
        growth = self.scale(self.multiply(self.multiply(slope, gate), self.scale(opening, -1, 1)), 1, 1)
        d = self.multiply(dy, opening)
        return self.multiply(self.multiply(growth, d), up), self.multiply(d, gate)

    def _opening(self, x: Tensor, gating: Gating) -> Tensor:
        return self.sigmoid(self.multiply(self.scale(self.multiply(x, x), gating.cubic, gating.linear), x))

    def narrow(self, x: Tensor, lora: LoraPair) -> Tensor:
        """Its u."""
        return self.scale(self.product(x, lora.down), lora.gain)

    def low_rank(self, x: Tensor, lora: LoraPair, plus: Tensor) -> Mapped:
        u = self.narrow(x, lora)
        return Mapped(self.add(plus, self.thin_product(u, lora.up)), u)

    def add_outer_products(self, first: TokenSum, second: TokenSum) -> None:
        for total, x, y in first, second:
            self.accumulate(total, self.outer(x, y))

    def dense(self, x: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
        """x @ wᵀ, for a w in float32."""
        return self.plus(self.product(x, w), plus)

    def dense_back(self, dy: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
        return self.plus(self.product(dy, self.transpose(w)), plus)

    def add_dense_gradient(self, total: Tensor, dy: Tensor, x: Tensor) -> None:
        self.accumulate(total, self.outer(dy, x))

    def pick(self, x: Tensor, columns: Tensor) -> Tensor:
        """[rows, 1]: one value of each row."""
        rows = x.shape[0]
        picked = self.take(self.reshape(x, *x.shape, 1), self.reshape(columns, rows, 1))
        return self.copy(self.reshape(picked, rows, 1))

    def replace(self, x: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        """Set what `pick` gets, in place."""
        rows = x.shape[0]
        table = self.reshape(x, *x.shape, 1)
        places = self.reshape(columns, rows, 1)
        return self.reshape(self.put(table, places, self.reshape(values, rows, 1, 1)), *x.shape)

    def probabilities(self, logits: Tensor) -> Tensor:
        """Their softmax. The logits may be spoilt."""
        return self.softmax(logits)

    def standing(self, logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, 1] each: its token's probability, and how many are likelier. The logits may be spoilt."""
        p = self.softmax(logits)
        likelihood = self.pick(p, tokens)
        return likelihood, self.row_sums(self.step(self.subtract(p, likelihood)))

    def cross_entropy(
        self, logits: Tensor, base: Tensor | None, goal: Goal, floor: float
    ) -> tuple[Tensor, Tensor]:
        """Each token's probability, and d_logits = hard * (p - onehot) + soft * (p - q).

        q is the softmax of the `base`'s logits. Without them, soft must be zero. Both may be spoilt.
        A negative hard counts as zero once its token's probability is down to `floor`.
        """
        p = self.softmax(logits)
        likelihood = self.pick(p, goal.tokens)
        is_too_likely = self.step(self.scale(likelihood, 1, -floor))
        hard = self.multiply(goal.hard, self.step(self.add(self.step(goal.hard), is_too_likely)))
        d = self.multiply(p, self.add(hard, goal.soft))
        if base:
            d = self.subtract(d, self.multiply(self.softmax(base), goal.soft))
        return likelihood, self.replace(d, goal.tokens, self.subtract(self.pick(d, goal.tokens), hard))

    def attention(self, q: Tensor, k: Tensor, v: Tensor, at: Places, cache: KVCache | None = None) -> Tensor:
        """softmax(rope(q) @ rope(k)ᵀ / √size + mask) @ v, head by head."""
        q, k, v = self._by_head(q, k, v, at)
        if cache:
            k = self.put(cache.keys, cache.slots, k)
            v = self.put(cache.values, cache.slots, v)
        return self._join(self.product(self._probabilities(q, k, at), self.transpose(v)), at, rotate=False)

    def attention_back(self, dy: Tensor, q: Tensor, k: Tensor, v: Tensor, at: Places) -> list[Tensor]:
        """dq, dk and dv."""
        q, k, v = self._by_head(q, k, v, at)
        p = self._probabilities(q, k, at)
        dy = self._split(dy, at, k.shape[1], rotate=False)
        d_scores = self.softmax_back(self.product(dy, v), p, at.head_size**-0.5)  # as p
        dq = self.product(d_scores, self.transpose(k))  # d_scores @ k
        dk = self.product(self.transpose(d_scores), self.transpose(q))  # d_scoresᵀ @ q
        dv = self.product(self.transpose(p), self.transpose(dy))  # pᵀ @ dy
        return [self._join(d, at, rotate=d is not dv) for d in (dq, dk, dv)]

    def _by_head(self, q: Tensor, k: Tensor, v: Tensor, at: Places) -> list[Tensor]:
        return [self._split(x, at, k.shape[-1] // at.head_size, rotate=x is not v) for x in (q, k, v)]

    def _probabilities(self, q: Tensor, k: Tensor, at: Places) -> Tensor:
        scores = self.product(q, k)  # [rows, kv_heads, group * context, keys]
        rows, _, context, keys = at.mask.shape
        by_head = self.reshape(scores, rows, scores.size // at.mask.size, context, keys)
        return self.reshape(self.softmax(by_head, at.mask, at.head_size**-0.5), *scores.shape)

    def _split(self, x: Tensor, at: Places, kv_heads: int, *, rotate: bool) -> Tensor:
        """[tokens, heads * size] to [rows, kv_heads, group * context, size], through RoPE if asked.

        The queries of all heads that share a key-value head are stacked into one matrix. Grouped-query
        attention then needs no copies of k and v, and their gradients sum over the group by themselves.
        """
        rows, _, context, _ = at.mask.shape
        size = at.head_size
        heads = x.shape[-1] // size
        if rotate:
            x = self.rope(self.reshape(x, rows * context, heads, size), at.positions, at.rope)
        x = self.swap(self.reshape(x, rows, context, heads, size), -3, -2)
        return self.reshape(x, rows, kv_heads, heads // kv_heads * context, size)

    def _join(self, x: Tensor, at: Places, *, rotate: bool) -> Tensor:
        """The inverse of `_split`, which is also its derivative."""
        rows, _, context, _ = at.mask.shape
        size = at.head_size
        heads = x.size // (rows * context * size)
        x = self.swap(self.reshape(x, rows, heads, context, size), -3, -2)
        if rotate:
            x = self.rope_back(self.reshape(x, rows * context, heads, size), at.positions, at.rope)
        return self.reshape(x, rows * context, heads * size)

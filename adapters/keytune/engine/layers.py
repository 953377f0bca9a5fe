"""A transformer's layers, each with its forward and backward pass.

Both add operations to a graph and compute nothing. `forward` keeps what `backward` will need, so a
`backward` belongs to the latest `forward`. What is cheap to find again is not kept. `learn` is the
backward pass of the lowest trained layer, where nothing needs dx.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import NamedTuple

from keytune.engine.linear import Input, Linear, Vector
from keytune.ggml.device import Tensor
from keytune.ggml.stock import Gating, KVCache, Places, StockGraph


class Norm:
    """y = weight * x / rms(x). If the weight is shorter than a row, each head is normalised by itself."""

    def __init__(self, weight: Vector, epsilon: float) -> None:
        self._weight, self._gradient = weight
        self._epsilon = epsilon

    def forward(self, g: StockGraph, x: Tensor) -> Tensor:
        self.keep(g, x)
        return self.again(g)()

    def keep(self, g: StockGraph, x: Tensor) -> None:
        """As much of the forward pass as the backward pass needs."""
        self._shape = x.shape
        self._x = self._by_head(g, x)

    def again(self, g: StockGraph) -> Input:
        x = self._x

        @cache
        def normed() -> Tensor:
            with self._on_its_rows(g):
                return self._by_token(g, g.norm(x, self._weight, self._epsilon))

        return normed

    def backward(self, g: StockGraph, dy: Tensor, plus: Tensor | None = None) -> Tensor:
        dy = self._by_head(g, dy)
        with self._on_its_rows(g):
            if self._gradient:
                g.add_norm_gradient(self._gradient, dy, self._x, self._epsilon)
            return self._by_token(g, g.norm_back(dy, self._x, self._weight, self._epsilon, plus))

    def _on_its_rows(self, g: StockGraph) -> AbstractContextManager[None]:
        """Where each head is a row, a count of tokens says nothing about which rows matter."""
        return nullcontext() if self._x.shape == self._shape else g.first_rows(None)

    def _by_head(self, g: StockGraph, x: Tensor) -> Tensor:
        size = self._weight.size
        return x if x.shape[-1] == size else g.reshape(x, x.size // size, size)

    def _by_token(self, g: StockGraph, x: Tensor) -> Tensor:
        return x if x.shape == self._shape else g.reshape(x, *self._shape)


class NormedLinear:
    """y = plus + norm(linear(x)). It stands in for a `Linear` in the families that have such a norm."""

    def __init__(self, linear: Linear, norm: Norm) -> None:
        self._linear = linear
        self._norm = norm
        self.trained = linear.trained

    def forward(self, g: StockGraph, x: Tensor, plus: Tensor | None = None) -> Tensor:
        return g.plus(self._norm.forward(g, self._linear.forward(g, x)), plus)

    def again(self, g: StockGraph, x: Input) -> None:
        self._norm.keep(g, self._linear.forward(g, x()))

    def result(self, g: StockGraph) -> Tensor:
        """The forward pass's y without its `plus`, found again."""
        return self._norm.again(g)()

    def backward(self, g: StockGraph, dy: Tensor, x: Input, plus: Tensor | None = None) -> Tensor:
        return self._linear.backward(g, self._norm.backward(g, dy), x, plus)

    def learn(self, g: StockGraph, dy: Tensor, x: Input) -> None:
        if self.trained:
            self._linear.learn(g, self._norm.backward(g, dy), x)


Projection = Linear | NormedLinear


class FeedForward:
    """y = x + down(activation(gate(h)) * up(h)), where h = norm(x)"""

    def __init__(
        self, norm: Norm, gate: Projection, up: Projection, down: Projection, gating: Gating
    ) -> None:
        self._norm = norm
        self._gate = gate
        self._up = up
        self._down = down
        self._gating = gating
        self.trained = gate.trained or up.trained or down.trained

    def forward(self, g: StockGraph, x: Tensor) -> Tensor:
        return self._down.forward(g, self._inner(g, x)(), plus=x)

    def again(self, g: StockGraph, x: Tensor) -> None:
        self._down.again(g, self._inner(g, x))

    def backward(self, g: StockGraph, dy: Tensor) -> Tensor:
        d_gate, d_up = self._inner_gradients(g, dy)
        h = self._norm.again(g)
        dh = self._up.backward(g, d_up, h, plus=self._gate.backward(g, d_gate, h))
        return self._norm.backward(g, dh, plus=dy)

    def learn(self, g: StockGraph, dy: Tensor) -> None:
        d_gate, d_up = self._inner_gradients(g, dy)
        h = self._norm.again(g)
        self._gate.learn(g, d_gate, h)
        self._up.learn(g, d_up, h)

    def _inner(self, g: StockGraph, x: Tensor) -> Input:
        h = self._norm.forward(g, x)
        gate = self._gate.forward(g, h)  # [tokens, feed_forward]
        self._saved = gate, self._up.forward(g, h), self._gating
        return partial(g.glu, *self._saved)

    def _inner_gradients(self, g: StockGraph, dy: Tensor) -> tuple[Tensor, Tensor]:
        return g.glu_back(self._down.backward(g, dy, partial(g.glu, *self._saved)), *self._saved)


class Attention:
    """y = x + out(attention(q(h), k(h), v(h))), where h = norm(x)"""

    def __init__(self, norm: Norm, q: Projection, k: Projection, v: Projection, out: Projection) -> None:
        self._norm = norm
        self._qkv = (q, k, v)
        self._out = out
        self.trained = any(linear.trained for linear in (q, k, v, out))

    def forward(self, g: StockGraph, x: Tensor, at: Places, kv_cache: KVCache | None = None) -> Tensor:
        h = self._norm.forward(g, x)
        q, k, v = (linear.forward(g, h) for linear in self._qkv)
        self._saved = (q, k, v)
        self._at = at
        self._mixed = g.attention(q, k, v, at, kv_cache)
        return self._out.forward(g, self._mixed, plus=x)

    def backward(self, g: StockGraph, dy: Tensor) -> Tensor:
        dq, dk, dv = self._inner_gradients(g, dy)
        q, k, v = self._qkv
        h = self._norm.again(g)
        dh = v.backward(g, dv, h, plus=k.backward(g, dk, h, plus=q.backward(g, dq, h)))
        return self._norm.backward(g, dh, plus=dy)

    def learn(self, g: StockGraph, dy: Tensor) -> None:
        gradients = self._inner_gradients(g, dy)
        h = self._norm.again(g)
        for linear, d in zip(self._qkv, gradients, strict=True):
            linear.learn(g, d, h)

    def _inner_gradients(self, g: StockGraph, dy: Tensor) -> list[Tensor]:
        d_mixed = self._out.backward(g, dy, lambda: self._mixed)
        # A norm keeps its input anyway, so its result need not be kept too.
        q, k, v = (
            linear.result(g) if isinstance(linear, NormedLinear) else saved
            for linear, saved in zip(self._qkv, self._saved, strict=True)
        )
        return g.attention_back(d_mixed, q, k, v, self._at)


class Block:
    def __init__(self, attention: Attention, feed_forward: FeedForward) -> None:
        self._attention = attention
        self._feed_forward = feed_forward
        self.trained = attention.trained or feed_forward.trained

    def forward(self, g: StockGraph, x: Tensor, at: Places, kv_cache: KVCache | None = None) -> Tensor:
        self._input = x, at
        return self._feed_forward.forward(g, self._attention.forward(g, x, at, kv_cache))

    def again(self, g: StockGraph) -> None:
        """Just before the backward pass. Then nothing reads the first pass's values, so they are not kept."""
        self._feed_forward.again(g, self._attention.forward(g, *self._input))

    def backward(self, g: StockGraph, dy: Tensor) -> Tensor:
        return self._attention.backward(g, self._feed_forward.backward(g, dy))

    def learn(self, g: StockGraph, dy: Tensor) -> None:
        if self._attention.trained:
            self._attention.learn(g, self._feed_forward.backward(g, dy))
        else:
            self._feed_forward.learn(g, dy)


class Head(NamedTuple):
    """logits = output(norm(x)). Training runs `output` only where there is a target."""

    norm: Norm
    output: Linear

    def forward(self, g: StockGraph, x: Tensor) -> Tensor:
        return self.output.forward(g, self.norm.forward(g, x))  # [tokens, vocabulary]

"""A Llama's layers, each with its forward and backward pass.

Both add operations to a graph and compute nothing. `forward` keeps what `backward` will need, so a
`backward` belongs to the latest `forward`. What is cheap to find again is not kept. `learn` is the
backward pass of the lowest trained layer, where nothing needs dx.
"""

from functools import cache, partial

from keytune.engine.linear import Input, Linear
from keytune.ggml.device import Tensor
from keytune.ggml.stock import KVCache, Places, StockGraph


class Norm:
    """y = weight * x / rms(x)"""

    def __init__(self, weight: Tensor, epsilon: float, gradient: Tensor | None = None) -> None:
        self._weight = weight
        self._epsilon = epsilon
        self._gradient = gradient

    def forward(self, g: StockGraph, x: Tensor) -> Tensor:
        self._x = x
        return self.again(g)()

    def again(self, g: StockGraph) -> Input:
        return cache(partial(g.norm, self._x, self._weight, self._epsilon))

    def backward(self, g: StockGraph, dy: Tensor, plus: Tensor | None = None) -> Tensor:
        if self._gradient:
            g.accumulate_rows(self._gradient, g.multiply(g.rms_norm(self._x, self._epsilon), dy))
        return g.norm_back(dy, self._x, self._weight, self._epsilon, plus)


class FeedForward:
    """y = x + down(silu(gate(h)) * up(h)), where h = norm(x)"""

    def __init__(self, norm: Norm, gate: Linear, up: Linear, down: Linear) -> None:
        self._norm = norm
        self._gate = gate
        self._up = up
        self._down = down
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
        self._saved = self._gate.forward(g, h), self._up.forward(g, h)  # [tokens, feed_forward]
        return partial(g.swiglu, *self._saved)

    def _inner_gradients(self, g: StockGraph, dy: Tensor) -> tuple[Tensor, Tensor]:
        return g.swiglu_back(self._down.backward(g, dy, partial(g.swiglu, *self._saved)), *self._saved)


class Attention:
    """y = x + out(attention(q(h), k(h), v(h))), where h = norm(x)"""

    def __init__(self, norm: Norm, q: Linear, k: Linear, v: Linear, out: Linear) -> None:
        self._norm = norm
        self._qkv = (q, k, v)
        self._out = out
        self.trained = any(linear.trained for linear in (q, k, v, out))

    def forward(self, g: StockGraph, x: Tensor, at: Places, kv_cache: KVCache | None = None) -> Tensor:
        h = self._norm.forward(g, x)
        q, k, v = (linear.forward(g, h) for linear in self._qkv)
        self._saved = (q, k, v, at)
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
        return g.attention_back(self._out.backward(g, dy, lambda: self._mixed), *self._saved)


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


class Head:
    """logits = output(norm(x))"""

    def __init__(self, norm: Norm, output: Linear) -> None:
        self._norm = norm
        self._output = output

    def forward(self, g: StockGraph, x: Tensor) -> Tensor:
        self.states = self._norm.forward(g, x)
        return self._output.forward(g, self.states)  # [tokens, vocabulary]

    def backward(self, g: StockGraph, d_logits: Tensor, targets: Tensor) -> Tensor:
        return self._norm.backward(g, self._output.backward(g, d_logits, lambda: self.states, exact=targets))

    def learn(self, g: StockGraph, d_logits: Tensor) -> None:
        self._output.learn(g, d_logits, lambda: self.states)

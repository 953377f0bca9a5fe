"""A Llama's layers, each with its forward and backward pass.

Both add operations to a graph and compute nothing. `forward` keeps what `backward` will need, so a
`backward` belongs to the latest `forward`. Activations are [tokens, width], with the rows of a batch
one after another.
"""

from keytune.engine.inputs import Inputs, Targets
from keytune.engine.linear import Linear
from keytune.files.llama import Architecture
from keytune.ggml.device import Device, Tensor
from keytune.ggml.graph import Graph


class Norm:
    """y = weight * x / rms(x)"""

    def __init__(self, weight: Tensor, epsilon: float) -> None:
        self._weight, self._epsilon = weight, epsilon

    def forward(self, g: Graph, x: Tensor) -> Tensor:
        self._x = x
        return g.multiply(g.rms_norm(x, self._epsilon), self._weight)

    def backward(self, g: Graph, dy: Tensor) -> Tensor:
        return g.rms_norm_back(g.multiply(dy, self._weight), self._x, self._epsilon)


class FeedForward:
    """y = x + down(silu(gate(h)) * up(h)), where h = norm(x)"""

    def __init__(self, norm: Norm, gate: Linear, up: Linear, down: Linear) -> None:
        self._norm, self._gate, self._up, self._down = norm, gate, up, down

    def forward(self, g: Graph, x: Tensor) -> Tensor:
        h = self._norm.forward(g, x)
        gate, up = self._saved = self._gate.forward(g, h), self._up.forward(g, h)  # [tokens, feed_forward]
        return g.add(x, self._down.forward(g, g.swiglu(gate, up)))

    def backward(self, g: Graph, dy: Tensor) -> Tensor:
        gate, up = self._saved
        d_inner = self._down.backward(g, dy)  # [tokens, feed_forward]
        d_up = g.swiglu(gate, d_inner)
        d_gate = g.silu_back(g.multiply(d_inner, up), gate)
        dh = g.add(self._gate.backward(g, d_gate), self._up.backward(g, d_up))
        return g.add(dy, self._norm.backward(g, dh))


class Memory:
    """One layer's keys and values so far, for lines that grow by a token at `place`."""

    def __init__(self, device: Device, shape: Architecture, rows: int, length: int, place: Tensor) -> None:
        self._keys, self._values = (
            device.zeros((rows, shape.kv_heads, length, shape.head_size)) for _ in "kv"
        )
        self._place = place

    def extend(self, g: Graph, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        return g.put(self._keys, self._place, k), g.put(self._values, self._place, v)


class Attention:
    """y = x + out(softmax(q @ kᵀ / √size + mask) @ v), where q, k and v are maps of norm(x)

    The queries of all heads that share a key-value head are stacked into one matrix. Grouped-query
    attention then needs no copies of k and v, and their gradients sum over the group by themselves.
    """

    def __init__(self, shape: Architecture, norm: Norm, q: Linear, k: Linear, v: Linear, out: Linear) -> None:
        self._shape, self._norm, self._qkv, self._out = shape, norm, (q, k, v), out
        self._scale = shape.head_size**-0.5

    def forward(self, g: Graph, x: Tensor, inputs: Inputs, memory: Memory | None = None) -> Tensor:
        self._inputs = inputs
        rows, context = inputs.rows, inputs.context
        h = self._norm.forward(g, x)
        q = self._split(g, self._qkv[0].forward(g, h), rotate=True)  # [rows, kv_heads, group * context, size]
        k = self._split(g, self._qkv[1].forward(g, h), rotate=True)  # [rows, kv_heads, context, size]
        v = self._split(g, self._qkv[2].forward(g, h), rotate=False)  # as k
        if memory:
            k, v = memory.extend(g, k, v)
        scores = g.product(q, k)  # [rows, kv_heads, group * context, keys]
        by_head = g.reshape(scores, rows, self._shape.heads, context, scores.shape[-1])
        p = g.reshape(g.softmax(by_head, inputs.mask, self._scale), *scores.shape)
        self._saved = q, k, v, p
        mixed = self._join(g, g.product(p, g.transpose(v)), rotate=False)  # [tokens, heads * size]
        return g.add(x, self._out.forward(g, mixed))

    def backward(self, g: Graph, dy: Tensor) -> Tensor:
        dq, dk, dv = (f.backward(g, d) for f, d in zip(self._qkv, self._to_qkv(g, dy), strict=True))
        return g.add(dy, self._norm.backward(g, g.add(g.add(dq, dk), dv)))

    def learn(self, g: Graph, dy: Tensor) -> None:
        """The backward pass where nothing below needs dx."""
        for linear, d in zip(self._qkv, self._to_qkv(g, dy), strict=True):
            linear.learn(g, d)

    def _to_qkv(self, g: Graph, dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v, p = self._saved
        d_mixed = self._split(g, self._out.backward(g, dy), rotate=False)  # as q
        d_scores = g.softmax_back(g.product(d_mixed, v), p, self._scale)  # as p
        dq = g.product(d_scores, g.transpose(k))  # d_scores @ k
        dk = g.product(g.transpose(d_scores), g.transpose(q))  # d_scoresᵀ @ q
        dv = g.product(g.transpose(p), g.transpose(d_mixed))  # pᵀ @ d_mixed
        return self._join(g, dq, rotate=True), self._join(g, dk, rotate=True), self._join(g, dv, rotate=False)

    def _split(self, g: Graph, x: Tensor, *, rotate: bool) -> Tensor:
        """[tokens, heads * size] to [rows, kv_heads, group * context, size], through RoPE if asked."""
        rows, context = self._inputs.rows, self._inputs.context
        kv_heads, size = self._shape.kv_heads, self._shape.head_size
        heads = x.shape[-1] // size
        if rotate:
            x = g.rope(
                g.reshape(x, rows * context, heads, size), self._inputs.positions, self._shape.rope_base
            )
        x = g.swap(g.reshape(x, rows, context, heads, size), -3, -2)
        return g.reshape(x, rows, kv_heads, heads // kv_heads * context, size)

    def _join(self, g: Graph, x: Tensor, *, rotate: bool) -> Tensor:
        """The inverse of `_split`, which is also its derivative."""
        rows, context, size = self._inputs.rows, self._inputs.context, self._shape.head_size
        heads = x.size // (rows * context * size)
        x = g.swap(g.reshape(x, rows, heads, context, size), -3, -2)
        if rotate:
            x = g.reshape(x, rows * context, heads, size)
            x = g.rope_back(x, self._inputs.positions, self._shape.rope_base)
        return g.reshape(x, rows * context, heads * size)


class Head:
    """logits = output(norm(x)), and their cross-entropy."""

    def __init__(self, norm: Norm, output: Linear) -> None:
        self._norm, self._output = norm, output

    def forward(self, g: Graph, x: Tensor) -> Tensor:
        self.states = self._norm.forward(g, x)
        return self._output.forward(g, self.states)  # [tokens, vocabulary]

    def likelihood(self, g: Graph, logits: Tensor, targets: Targets) -> Tensor:
        """Each target token's probability. Its negative logarithm is the loss."""
        tokens, vocabulary = logits.shape
        p, places = g.softmax(logits), g.reshape(targets.tokens, tokens, 1)
        self._saved = p, places, targets
        return g.take(g.reshape(p, tokens, vocabulary, 1), places)  # [tokens, 1, 1]

    def backward(self, g: Graph, q: Tensor | None) -> Tensor:
        """From the weighted sum of the losses, whose d_logits is hard * (p - onehot) + soft * (p - q).

        q is the base's prediction. Without it, soft is zero.
        """
        p, places, targets = self._saved
        tokens, vocabulary = p.shape
        if q:
            d_logits = g.multiply(p, g.add(targets.hard, targets.soft))
            d_logits = g.subtract(d_logits, g.multiply(q, targets.soft))
        else:
            d_logits = g.multiply(p, targets.hard)

        # A quantised product rounds its input relative to the block's largest value, so the one-hot
        # term would wipe out its small neighbours. It is a row of W, taken exactly instead.
        exact = g.multiply(g.take(self._output.weight, targets.tokens), targets.hard)
        dh = g.subtract(self._output.transposed.pull_back(g, d_logits), exact)  # [tokens, width]

        if self._output.trained:
            by_token = g.reshape(d_logits, tokens, vocabulary, 1)
            at_target = g.subtract(g.take(by_token, places), g.reshape(targets.hard, tokens, 1, 1))
            d_logits = g.reshape(g.put(by_token, places, at_target), tokens, vocabulary)
            dh = self._output.backward(g, d_logits, through_base=dh)
        return self._norm.backward(g, dh)

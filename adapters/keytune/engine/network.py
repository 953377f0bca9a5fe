"""A whole Llama on a device, with or without an adapter."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache, partial
from typing import Self

import numpy as np

from keytune.engine.adapter import Adapter, Factors
from keytune.engine.inputs import Inputs
from keytune.engine.layers import Attention, FeedForward, Head, Memory, Norm
from keytune.engine.linear import Linear, LowRank, Parameter
from keytune.engine.weights import Transposed, load
from keytune.files.llama import EMBEDDING, HEAD, LAYER_MAPS, Architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.graph import Graph

_OPERATIONS_PER_LAYER = 400


class Network:
    """The file must stay open until the last graph is built."""

    def __init__(
        self, device: Device, file: GgufFile, shape: Architecture, adapter: Adapter | None = None
    ) -> None:
        self.device, self.shape = device, shape
        self.loras = (
            {
                name: LowRank(Parameter.of(device, a), Parameter.of(device, b), adapter.gain)
                for name, (a, b) in adapter.factors.items()
            }
            if adapter
            else {}
        )
        self._file, self._tensor = (
            file,
            cache(partial(load, device, file)),
        )  # a tied head shares the embedding's
        self._assemble()

    def without_adapter(self) -> Self:
        """The base alone, on the same tensors."""
        base = copy(self)
        base.loras = {}
        base._assemble()
        return base

    def _assemble(self) -> None:
        shape, tensor = self.shape, self._tensor

        def norm(name: str) -> Norm:
            return Norm(tensor(name), shape.rms_epsilon)

        def linear(name: str) -> Linear:
            stored = shape.stored_name(name)
            transpose = partial(Transposed, self.device, self._file, stored)
            return Linear(tensor(stored), transpose, self.loras.get(name))

        self._embedding = tensor(EMBEDDING)
        self._blocks: list[tuple[Attention, FeedForward]] = []
        for layer in range(shape.layers):
            q, k, v, out, gate, up, down = (linear(f"blk.{layer}.{name}.weight") for name in LAYER_MAPS)
            attention = Attention(shape, norm(f"blk.{layer}.attn_norm.weight"), q, k, v, out)
            self._blocks.append(
                (attention, FeedForward(norm(f"blk.{layer}.ffn_norm.weight"), gate, up, down))
            )
        self.head = Head(norm("output_norm.weight"), linear(HEAD))

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for lora in self.loras.values() for parameter in (lora.a, lora.b)]

    def read_factors(self) -> dict[str, Factors]:
        return {name: lora.read() for name, lora in self.loras.items()}

    def write_factors(self, factors: Mapping[str, Factors], scale: float = 1.0) -> None:
        for name, (a, b) in factors.items():
            self.loras[name].a.value.write(a)
            self.loras[name].b.value.write(b * np.float32(scale))

    def graph(self) -> Graph:
        """An empty graph with room for two forward passes and a backward one."""
        return Graph(self.device, (self.shape.layers + 1) * _OPERATIONS_PER_LAYER)

    def forward(self, g: Graph, inputs: Inputs, memories: Sequence[Memory] = ()) -> Tensor:
        """From the tokens to what the head reads."""
        x = g.add(g.take(self._embedding, inputs.tokens), inputs.offsets)  # [tokens, width]
        for layer, (attention, feed_forward) in enumerate(self._blocks):
            x = feed_forward.forward(
                g, attention.forward(g, x, inputs, memories[layer] if memories else None)
            )
        return x

    def predict(self, g: Graph, inputs: Inputs, memories: Sequence[Memory] = ()) -> Tensor:
        """[tokens, vocabulary]: the probabilities of what follows each token."""
        return g.softmax(self.head.forward(g, self.forward(g, inputs, memories)))

    def backward(self, g: Graph, dx: Tensor) -> None:
        """Add to every parameter's gradient."""
        for attention, feed_forward in reversed(self._blocks[1:]):
            dx = attention.backward(g, feed_forward.backward(g, dx))
        attention, feed_forward = self._blocks[0]
        attention.learn(g, feed_forward.backward(g, dx))  # the embeddings are fixed

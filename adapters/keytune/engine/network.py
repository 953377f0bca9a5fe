"""A whole Llama on a device, with or without an adapter."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache, partial
from itertools import dropwhile
from typing import Self

import numpy as np

from keytune.engine.adapter import Adapter, Factors
from keytune.engine.inputs import Inputs
from keytune.engine.layers import Attention, Block, FeedForward, Head, Norm
from keytune.engine.linear import Linear, LowRank, Parameter, Weight
from keytune.engine.stored import StoredWeight
from keytune.engine.tiled import TiledWeight
from keytune.engine.weights import load
from keytune.files.container import TensorType
from keytune.files.llama import EMBEDDING, HEAD, LAYER_MAPS, Architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.fused import new_graph
from keytune.ggml.heap import return_freed_memory
from keytune.ggml.stock import Memory, StockGraph

_OPERATIONS_PER_LAYER = 600


class Network:
    """The file must stay open until the last backward pass is built.

    Without an adapter it computes with the weights exactly as they are stored, as the keyboard does.
    """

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
        tensor = self._tensor = cache(partial(load, device, file))  # a tied head shares the embedding's

        @cache
        def weight(name: str) -> Weight:
            info = file.tensors[name]
            if device.kernels and (info.quantised if adapter else info.type == TensorType.Q6_K):
                return TiledWeight(device, file, name, device.kernels.constant("weight_bits"))
            return StoredWeight(device, file, name, tensor(name))

        self._weight = weight
        self._assemble()
        return_freed_memory()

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
            return Linear(self._weight(shape.stored_name(name)), self.loras.get(name))

        self._embedding, self._blocks = tensor(EMBEDDING), list[Block]()
        for layer in range(shape.layers):
            q, k, v, out, gate, up, down = (linear(f"blk.{layer}.{name}.weight") for name in LAYER_MAPS)
            attention = Attention(norm(f"blk.{layer}.attn_norm.weight"), q, k, v, out)
            feed_forward = FeedForward(norm(f"blk.{layer}.ffn_norm.weight"), gate, up, down)
            self._blocks.append(Block(attention, feed_forward))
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

    def graph(self) -> StockGraph:
        """An empty graph with room for three forward passes and a backward one."""
        return new_graph(self.device, (self.shape.layers + 3) * _OPERATIONS_PER_LAYER)

    def forward(self, g: StockGraph, inputs: Inputs, memories: Sequence[Memory] = ()) -> Tensor:
        """From the tokens to what the head reads."""
        x = g.add(g.take(self._embedding, inputs.tokens), inputs.offsets)  # [tokens, width]
        for layer, block in enumerate(self._blocks):
            x = block.forward(g, x, inputs.places, memories[layer] if memories else None)
        return x

    def logits(self, g: StockGraph, inputs: Inputs, memories: Sequence[Memory] = ()) -> Tensor:
        """[tokens, vocabulary], for what follows each token."""
        return self.head.forward(g, self.forward(g, inputs, memories))

    @property
    def trains_layers(self) -> bool:
        return any(block.trained for block in self._blocks)

    def backward(self, g: StockGraph, dx: Tensor, *, recompute: bool) -> None:
        """From the head's input down to the lowest layer that is trained, adding to the gradients."""
        blocks = list(dropwhile(lambda block: not block.trained, self._blocks))
        for block in reversed(blocks):
            if recompute:
                block.again(g)
            if block is not blocks[0]:
                dx = block.backward(g, dx)
        blocks[0].learn(g, dx)

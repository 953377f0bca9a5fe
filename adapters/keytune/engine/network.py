"""A whole Llama on a device, with or without an adapter."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import dropwhile
from typing import Self

import numpy as np

from keytune.engine.adapter import Adapter, Factors, blend
from keytune.engine.dense import DenseWeight
from keytune.engine.inputs import Inputs
from keytune.engine.layers import Attention, Block, FeedForward, Head, Norm
from keytune.engine.linear import Linear, LowRank, Weight
from keytune.engine.parameter import Parameter, Treatment
from keytune.engine.stored import StoredWeight
from keytune.engine.tiled import TiledWeight
from keytune.engine.weights import load, read_whole
from keytune.files.container import TensorType
from keytune.files.llama import EMBEDDING, HEAD, LAYER_MAPS, Architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.fused import new_graph
from keytune.ggml.stock import KVCache, StockGraph
from keytune.heap import return_freed_memory

_OPERATIONS_PER_LAYER = 700


class Network:
    """The file must stay open until the last backward pass is built.

    Without an adapter it computes with the weights exactly as they are stored, as the keyboard does.
    """

    def __init__(
        self, device: Device, file: GgufFile, shape: Architecture, adapter: Adapter | None = None
    ) -> None:
        self.device = device
        self.shape = shape
        self.file = file
        self.catch_up: Callable[[], None] = lambda: None
        """To be called before the parameters are used, since a GPU may have trained them further."""
        self.revision = 0
        """How often they have been written."""
        trained = adapter or Adapter(1, 1, {})
        may_round = adapter is not None
        self._blank = Adapter(trained.rank, trained.alpha, {})
        self._loras = {
            name: LowRank(Parameter.of(device, a), Parameter.of(device, b), trained.gain)
            for name, (a, b) in trained.factors.items()
        }
        self.whole = {
            name: Parameter.of(device, values, Treatment.of_whole(name, values))
            for name, values in trained.whole.items()
        }
        tensor = self._tensor = cache(partial(load, device, file))  # a tied head shares the embedding's

        @cache
        def weight(name: str) -> Weight:
            info = file.tensors[name]
            if device.kernels and (info.quantised if may_round else info.type == TensorType.Q6_K):
                return TiledWeight(device, file, name, device.kernels.constant("weight_bits"))
            return StoredWeight(device, file, name, tensor(name))

        self._weight = weight
        self._assemble()
        return_freed_memory()

    def without_adapter(self) -> Self:
        """The base alone, on the same tensors."""
        base = copy(self)
        base._loras = {}
        base.whole = {}
        base._assemble()
        return base

    def _assemble(self) -> None:
        shape = self.shape
        whole = self.whole

        def tensor(name: str) -> Tensor:
            return whole[name].value if name in whole else self._tensor(name)

        def norm(name: str) -> Norm:
            return Norm(tensor(name), shape.rms_epsilon, whole[name].gradient if name in whole else None)

        def linear(name: str) -> Linear:
            trained = whole.get(name) or whole.get(shape.stored_name(name))
            if trained:
                return Linear(DenseWeight(trained), None)
            return Linear(self._weight(shape.stored_name(name)), self._loras.get(name))

        self._embedding = tensor(EMBEDDING)
        self._blocks = list[Block]()
        for layer in range(shape.layers):
            q, k, v, out, gate, up, down = (linear(f"blk.{layer}.{name}.weight") for name in LAYER_MAPS)
            attention = Attention(norm(f"blk.{layer}.attn_norm.weight"), q, k, v, out)
            feed_forward = FeedForward(norm(f"blk.{layer}.ffn_norm.weight"), gate, up, down)
            self._blocks.append(Block(attention, feed_forward))
        self.head = Head(norm("output_norm.weight"), linear(HEAD))

    @property
    def parameters(self) -> list[Parameter]:
        return [*(p for lora in self._loras.values() for p in (lora.a, lora.b)), *self.whole.values()]

    def adapter(self, arrays: Iterable[Floats] | None = None) -> Adapter:
        """A copy of what is trained, as it is now or with other values for the parameters."""
        self.catch_up()
        values = iter(arrays or (p.value.read() for p in self.parameters))
        factors = {name: Factors(next(values), next(values)) for name in self._loras}
        return replace(self._blank, factors=factors, whole={name: next(values) for name in self.whole})

    def write(self, adapter: Adapter, scale: float = 1.0) -> None:
        """Become base + scale * adapter."""
        self.catch_up()
        self.revision += 1
        for name, (a, b) in adapter.factors.items():
            self._loras[name].a.value.write(a)
            self._loras[name].b.value.write(b * np.float32(scale))
        for name, values in adapter.whole.items():
            if scale != 1:
                values = blend(read_whole(self.file, self.shape.stored_name(name)), values, scale)
            self.whole[name].value.write(values)

    def graph(self) -> StockGraph:
        """An empty graph with room for three forward passes and a backward one."""
        return new_graph(self.device, (self.shape.layers + 3) * _OPERATIONS_PER_LAYER)

    def forward(self, g: StockGraph, inputs: Inputs, kv_caches: Sequence[KVCache] = ()) -> Tensor:
        """From the tokens to what the head reads."""
        x = g.add(g.take(self._embedding, inputs.tokens), inputs.offsets)  # [tokens, width]
        for layer, block in enumerate(self._blocks):
            x = block.forward(g, x, inputs.places, kv_caches[layer] if kv_caches else None)
        return x

    def logits(self, g: StockGraph, inputs: Inputs, kv_caches: Sequence[KVCache] = ()) -> Tensor:
        """[tokens, vocabulary], for what follows each token."""
        return self.head.forward(g, self.forward(g, inputs, kv_caches))

    @property
    def trains_layers(self) -> bool:
        return bool(self.whole) or any(block.trained for block in self._blocks)

    def backward(self, g: StockGraph, dx: Tensor, inputs: Inputs, *, recompute: bool) -> None:
        """From the head's input down to the lowest layer that is trained, adding to the gradients."""
        blocks = list(dropwhile(lambda block: not (block.trained or self.whole), self._blocks))
        for block in reversed(blocks):
            if recompute:
                block.again(g)
            if self.whole or block is not blocks[0]:
                dx = block.backward(g, dx)
        if not self.whole:
            blocks[0].learn(g, dx)
        elif embedding := self.whole.get(EMBEDDING):
            g.accumulate_at(embedding.gradient, inputs.tokens, dx)

"""A whole model on a device, with or without an adapter."""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import dropwhile
from typing import Self

import numpy as np

from keytune.engine.adapter import Adapter, Factors, blend
from keytune.engine.dense import DenseWeight, RoundedDenseWeight
from keytune.engine.embedding import EmbeddingFile
from keytune.engine.inputs import Inputs
from keytune.engine.layers import Attention, Block, FeedForward, Head, Norm, NormedLinear, Projection
from keytune.engine.linear import Linear, LowRank, Vector, Weight
from keytune.engine.parameter import Parameter, Treatment
from keytune.engine.stored import StoredWeight
from keytune.engine.tiled import Rounding, TiledWeight, can_tile
from keytune.engine.weights import load, read_whole
from keytune.files.architecture import EMBEDDING, LAYER_MAPS, Architecture, kind_of
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device, Tensor
from keytune.ggml.formats import Floats
from keytune.ggml.fused import new_graph
from keytune.ggml.stock import GELU, SILU, KVCache, StockGraph
from keytune.heap import return_freed_memory

LARGE_TABLE = 1 << 15
"""Past this many tokens, training leaves the embeddings in their file."""
_OPERATIONS_PER_LAYER = 900
_GATINGS = {"silu": SILU, "gelu": GELU}
_NORM_AFTER = {
    "attn_q": "attn_q_norm",
    "attn_k": "attn_k_norm",
    "attn_output": "post_attention_norm",
    "ffn_down": "post_ffw_norm",
}


class Network:
    """By default it computes with the weights exactly as they are stored, as the keyboard does.

    To train, or with `rounding`, the file must stay open. Trained weights count as singles.
    """

    def __init__(
        self,
        device: Device,
        file: GgufFile,
        shape: Architecture,
        adapter: Adapter | None = None,
        rounding: Rounding = Rounding.NONE,
    ) -> None:
        self.device = device
        self.shape = shape
        self.file = file
        self.rounding = rounding
        self.catch_up: Callable[[], None] = lambda: None
        """To be called before the parameters are used, since a GPU may have trained them further."""
        self.revision = 0
        """How often they have been written."""
        trained = adapter or Adapter(1, 1, {})
        learns = bool(trained.arrays())  # `weight` must not keep the adapter, which may be a whole model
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
            if device.kernels and can_tile(file.tensors[name], rounding):
                bits = device.kernels.constant("weight_bits")
                return TiledWeight(device, file, name, bits, backward=learns)
            return StoredWeight(device, file, name, tensor(name))

        self._weight = weight
        self._dense = RoundedDenseWeight if Rounding.SINGLES in rounding and device.kernels else DenseWeight
        in_file = rounding and shape.vocabulary > LARGE_TABLE and EMBEDDING not in self.whole
        self._table = EmbeddingFile(file) if in_file else None
        self._embedding_scale = math.sqrt(shape.width) if shape.family.scaled_embeddings else None
        self._assemble()
        return_freed_memory()

    def without_adapter(self) -> Self:
        """The base alone, on the same tensors."""
        base = copy(self)
        base._loras = {}
        base.whole = {}
        base._assemble()
        return base

    def apart(self) -> Self:
        """The same tensors. Its graphs and inputs are on a device of their own, which can close sooner."""
        network = copy(self)
        network.device = self.device.part()
        return network

    def _assemble(self) -> None:
        self._embedding = None if self._table else self._vector(EMBEDDING).value
        self._blocks = [self._block(f"blk.{layer}") for layer in range(self.shape.layers)]
        self.head = Head(self._norm("output_norm"), self._linear("output"))

    def _block(self, block: str) -> Block:
        def projection(kind: str) -> Projection:
            linear = self._linear(f"{block}.{kind}")
            if _NORM_AFTER.get(kind) not in self.shape.layer_norms():
                return linear
            return NormedLinear(linear, self._norm(f"{block}.{_NORM_AFTER[kind]}"))

        q, k, v, out, gate, up, down = map(projection, LAYER_MAPS)
        attention = Attention(self._norm(f"{block}.attn_norm"), q, k, v, out)
        gating = _GATINGS[self.shape.family.activation]
        return Block(attention, FeedForward(self._norm(f"{block}.ffn_norm"), gate, up, down, gating))

    def _linear(self, module: str) -> Linear:
        name = f"{module}.weight"
        stored = self.shape.stored_name(name)
        bias = self._vector(f"{module}.bias") if kind_of(name) in self.shape.family.biased_maps else None
        trained = self.whole.get(name) or self.whole.get(stored)
        if trained:
            return Linear(self._dense(trained), None, bias)
        return Linear(self._weight(stored), self._loras.get(name), bias)

    def _norm(self, module: str) -> Norm:
        return Norm(self._vector(f"{module}.weight"), self.shape.rms_epsilon)

    def _vector(self, name: str) -> Vector:
        trained = self.whole.get(name)
        return Vector(trained.value, trained.gradient) if trained else Vector(self._tensor(name))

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

    def inputs(self, rows: int, context: int, keys: int | None = None) -> Inputs:
        return Inputs(self.device, self.shape, rows, context, keys, self._table)

    def forward(self, g: StockGraph, inputs: Inputs, kv_caches: Sequence[KVCache] = ()) -> Tensor:
        """From the tokens to what the head reads."""
        x = g.take(self._embedding, inputs.tokens) if self._embedding else inputs.embeddings
        assert x is not None
        x = self._scaled(g, g.add(x, inputs.offsets))  # [tokens, width]
        for layer, block in enumerate(self._blocks):
            x = block.forward(g, x, inputs.places(layer), kv_caches[layer] if kv_caches else None)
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
            g.accumulate_at(embedding.gradient, inputs.tokens, self._scaled(g, dx))

    def _scaled(self, g: StockGraph, x: Tensor) -> Tensor:
        return g.scale(x, self._embedding_scale) if self._embedding_scale else x

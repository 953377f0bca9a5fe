"""The first starter in PyTorch, with one adapter for each of several experiments that run side by side."""

import gguf
import numpy as np
import torch
import torch.nn.functional as F

from keytune.model import Model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Tensors = dict[str, torch.Tensor]


class Llama:
    """Inputs are [experiments, rows, context]."""

    def __init__(self, model: Model) -> None:
        self.shape, self.w = model.shape, {}
        for name, info in model.file.tensors.items():
            data = np.frombuffer(model.file.read(name, range(info.rows)), np.uint8)
            values = gguf.quants.dequantize(data, gguf.GGMLQuantizationType(info.type)).reshape(info.shape)
            self.w[name.removesuffix(".weight")] = torch.tensor(values, device=DEVICE)
        size = self.shape.head_size
        self._speeds = self.shape.rope_base ** -(torch.arange(0, size, 2, device=DEVICE) / size)
        self.a: Tensors = {}
        self.b: Tensors = {}
        self.magnitudes: Tensors = {}
        self.scale, self.dropout, self.noise = 1.0, 0.0, 0.0
        self.moments: Tensors | None = None
        """If set, it collects the second moment of each map's inputs."""
        self.moment_weights = torch.ones(())
        self.token_gains: torch.Tensor | float = 1.0

    def logits(self, tokens: torch.Tensor, positions: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        count, rows, context = tokens.shape
        angles = positions.view(-1, 1, context, 1) * self._speeds
        turns, mask = torch.polar(torch.ones_like(angles), angles), visible.view(-1, 1, context, context)

        def heads(x: torch.Tensor, rotate: bool) -> torch.Tensor:
            x = x.view(count * rows, context, self.shape.heads, -1).transpose(1, 2)
            if rotate:
                x = torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns).flatten(-2)
            return x

        x = self.w["token_embd"][tokens.flatten(1)]
        if self.noise:
            x = x + self.noise * self.w["token_embd"].std() * torch.randn_like(x)
        for block in (f"blk.{layer}." for layer in range(self.shape.layers)):
            h = self._norm(block + "attn_norm", x)
            q, k, v = (heads(self._linear(block + "attn_" + part, h), part != "v") for part in "qkv")
            mixed = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(x.shape)
            x = x + self._linear(block + "attn_output", mixed)
            h = self._norm(block + "ffn_norm", x)
            inner = F.silu(self._linear(block + "ffn_gate", h)) * self._linear(block + "ffn_up", h)
            x = x + self._linear(block + "ffn_down", inner)
        return self._linear("output", self._norm("output_norm", x))

    def _norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return F.rms_norm(x, x.shape[-1:], self.w[name], self.shape.rms_epsilon)

    def _linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight = self.w[name]
        if self.moments is not None:
            self.moments[name] = x.mT @ (x * self.moment_weights[..., None]) / x.shape[1]
        if name not in self.a or not self.scale:
            return x @ weight.T
        if name in self.magnitudes:
            merged = weight + self.b[name].mT @ self.a[name]
            merged = (
                F.normalize(merged, dim=-1) * (weight.norm(dim=-1) * (1 + self.magnitudes[name]))[..., None]
            )
            return x @ (weight + self.scale * (merged - weight)).mT
        low = F.dropout(x, self.dropout) @ self.a[name].mT
        b = self.b[name] * self.token_gains if name == "output" else self.b[name]
        return torch.baddbmm(x @ weight.T, low, b, alpha=self.scale)

"""A LoRA as a folder of the PEFT library."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from keytune.converting.hub_layout import hub_module, in_gguf_order, in_hub_order
from keytune.converting.reading import read_json
from keytune.converting.safetensors import tensors_in
from keytune.engine.adapter import MAX_RANK, Adapter, Factors
from keytune.engine.weights import require_finite
from keytune.errors import DestinationError, ModelError
from keytune.files.architecture import Architecture
from keytune.files.destination import destination
from keytune.files.draft import replacing

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
_PREFIX = "base_model.model."
_CHANGES_MORE = "use_dora", "lora_bias", "modules_to_save", "layer_replication", "alora_invocation_tokens"
_CHANGES_THE_BASE = "pissa", "olora", "corda", "loftq"
_Alpha = Annotated[float, Field(gt=0, le=1e6)]


class _Config(BaseModel, extra="allow"):
    peft_type: str = "LORA"
    base_model_name_or_path: str | None = None
    lora_alpha: _Alpha = 8
    alpha_pattern: dict[str, _Alpha] | None = None
    use_rslora: bool = False
    init_lora_weights: bool | str = True

    def gain(self, module: str, rank: int) -> float:
        alphas = (
            alpha for name, alpha in (self.alpha_pattern or {}).items() if f".{module}".endswith(f".{name}")
        )
        return next(alphas, self.lora_alpha) / (math.sqrt(rank) if self.use_rslora else rank)


def read_peft(folder: Path, shape: Architecture) -> Adapter:
    config = _read_config(folder)
    found = tensors_in(folder / WEIGHTS)
    updates = {}
    for name, (outputs, inputs) in shape.linear_maps().items():
        module = hub_module(name, shape)
        found.pop(f"{_PREFIX}{module}.base_layer.weight", None)  # PEFT saves the head beside its adapter
        a, b = (found.pop(f"{_PREFIX}{module}.lora_{part}.weight", None) for part in "AB")
        if a is None and b is None:
            continue
        rank = a.shape[0] if a and a.shape else 0
        if not (a and b and 1 <= rank <= MAX_RANK):
            raise ModelError(f"The adapter's factors for {module} are damaged, or of a rank over {MAX_RANK}.")
        a.require((rank, inputs))
        b.require((outputs, rank))
        up = in_gguf_order(require_finite(b.read(), b.name), name, shape)
        updates[name] = Factors(require_finite(a.read(), a.name), up.T), config.gain(module, rank)
    if found:
        raise ModelError(f"The adapter's {min(found)[:100]!r} is no LoRA on a linear map of this model.")
    return Adapter.of_updates(updates)


def base_named_in(folder: Path) -> str:
    return _read_config(folder).base_model_name_or_path or ""


def write_peft(folder: Path, adapter: Adapter, shape: Architecture, base_name: str, *, force: bool) -> None:
    import safetensors.numpy

    arrays = {}
    ranks = {}
    for name, a, b in adapter.stored_factors():
        module = hub_module(name, shape)
        arrays[f"{_PREFIX}{module}.lora_A.weight"] = np.ascontiguousarray(a)
        arrays[f"{_PREFIX}{module}.lora_B.weight"] = np.ascontiguousarray(in_hub_order(b, name, shape))
        ranks[module] = len(a)
    config: dict[str, Any] = {
        "peft_type": "LORA",
        "base_model_name_or_path": base_name or None,
        "task_type": "CAUSAL_LM",
        "r": adapter.rank,
        "lora_alpha": adapter.alpha,
        "target_modules": _targets(list(ranks), shape),
        "rank_pattern": {module: rank for module, rank in ranks.items() if rank != adapter.rank},
        "inference_mode": True,
    }
    _make_folder(folder)
    with destination(folder / CONFIG, force), destination(folder / WEIGHTS, force):
        with replacing(folder / WEIGHTS) as out:
            out.write(safetensors.numpy.save(arrays, {"format": "pt"}))
        with replacing(folder / CONFIG) as out:  # last, since it is what makes the folder an adapter
            out.write(f"{json.dumps(config, indent=2)}\n".encode())


def _read_config(folder: Path) -> _Config:
    if not ((folder / CONFIG).exists() and (folder / WEIGHTS).exists()):
        raise ModelError(f"{folder} is no PEFT adapter: it needs {CONFIG} and {WEIGHTS}.")
    config = read_json(folder / CONFIG, _Config)
    if config.peft_type.upper() != "LORA":
        raise ModelError(f"The adapter is of the type {config.peft_type[:40]!r}, and only LORA is supported.")
    for option in _CHANGES_MORE:
        if getattr(config, option, None):
            raise ModelError(f"An adapter with {option} is not supported, only a plain LoRA.")
    if str(config.init_lora_weights).startswith(_CHANGES_THE_BASE):
        raise ModelError(
            "This adapter's init_lora_weights changed its base. Have PEFT save it as a plain LoRA."
        )
    if not all(re.fullmatch(r"[\w.]+", name) for name in config.alpha_pattern or ()):
        raise ModelError(
            "In the adapter's alpha_pattern, only modules' names are supported, and no patterns."
        )
    return config


def _targets(modules: list[str], shape: Architecture) -> list[str]:
    """By their short names, as people write them, unless some layers are left out."""
    kinds = {module.rpartition(".")[2] for module in modules}
    everywhere = [hub_module(name, shape) for name in shape.linear_maps()]
    is_whole = sum(module.rpartition(".")[2] in kinds for module in everywhere) == len(modules)
    return sorted(kinds) if is_whole else modules


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise DestinationError(f"Cannot write {folder}: {error.strerror}.") from error

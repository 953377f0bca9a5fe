"""keytune beside PEFT on the standard workload, in turn, each in a process of its own.

usage: python benchmarks/speed.py [--rounds N] [--steps N] [--threads N] [--model GGUF]

The workload: a 36M-parameter Llama of the official keyboard model's shape, LoRA of rank 16 on all
seven linear maps, 4 rows of 64 real tokens a step, a full softmax, clipping and AdamW.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, CONTEXT, RANK, WARM_UP = 4, 64, 16, 2
WIDTH, LAYERS, HEADS, FEED_FORWARD, VOCABULARY = 512, 8, 8, 1024, 15008


def write_model(path: Path) -> None:
    """Random Q6_K weights. The starter's tokenizer is smaller than the head, which costs the same."""
    import numpy as np

    from keytune.files.container import TensorInfo, TensorType, Value, ValueType
    from keytune.files.llama import Architecture
    from keytune.files.writer import write_gguf
    from keytune.ggml.formats import quantise
    from keytune.model import open_model

    shape = Architecture(
        LAYERS, WIDTH, FEED_FORWARD, HEADS, HEADS, WIDTH // HEADS, VOCABULARY, 2048, 1e-6, 1e4, False
    )
    sizes = {
        "block_count": LAYERS,
        "embedding_length": WIDTH,
        "feed_forward_length": FEED_FORWARD,
        "attention.head_count": HEADS,
        "attention.head_count_kv": HEADS,
    }
    with open_model(None) as starter:
        metadata = {
            key: value for key, value in starter.file.metadata.items() if not key.startswith("tokenizer.")
        }
    metadata |= {f"llama.{key}": Value.of(ValueType.UINT32, size) for key, size in sizes.items()}
    tensors = [
        TensorInfo(name, TensorType.Q6_K if len(sides) == 2 else TensorType.F32, sides)
        for name, sides in shape.tensors().items()
    ]
    rng = np.random.default_rng(0)

    def data_of(info: TensorInfo) -> list[bytes]:
        values = rng.normal(0, 0.02, info.shape) if len(info.shape) == 2 else np.ones((1, WIDTH))
        return [quantise(values.astype(np.float32), info.type)]

    with path.open("wb") as out:
        write_gguf(out, metadata, tensors, data_of)


def run_keytune(model: Path, steps: int, threads: int) -> list[float]:
    """The whole public job, so that its memory includes loading, merging and writing."""
    import keytune

    words = keytune.read_examples(Path(__file__).parents[1] / "examples" / "messages.txt")
    settings = {"preset": "classic", "batch": ROWS, "context": CONTEXT, "accumulate": 1, "rank": RANK}
    speeds, last = [], time.perf_counter()

    def on_event(event: keytune.Event) -> None:
        nonlocal last
        if isinstance(event, keytune.StepEvent):
            speeds.append(event.tokens / ((now := time.perf_counter()) - last))
            last = now

    with tempfile.TemporaryDirectory() as folder:
        options = settings | {"steps": steps, "threads": threads}
        keytune.tune(
            words, model=model, output=Path(folder) / "out.gguf", settings=options, on_event=on_event
        )
    return speeds


def run_peft(_: Path, steps: int, threads: int) -> list[float]:
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.set_num_threads(threads)
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        intermediate_size=FEED_FORWARD,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        use_cache=False,
    )
    maps = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]
    model = get_peft_model(LlamaForCausalLM(config), LoraConfig(r=RANK, lora_alpha=RANK, target_modules=maps))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser, speeds = torch.optim.AdamW(trained, lr=1e-3, weight_decay=0.1, fused=True), []
    for _step in range(steps):
        start, tokens = time.perf_counter(), torch.randint(VOCABULARY, (ROWS, CONTEXT + 1))
        logits = model(input_ids=tokens[:, :-1]).logits
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()).backward()
        del logits
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        speeds.append(ROWS * CONTEXT / (time.perf_counter() - start))
    return speeds


TRAINERS = {"keytune": run_keytune, "peft": run_peft}


def proc_field(file: str, name: str) -> str:
    match = re.search(rf"^{name}\s*:\s*(.*)", Path("/proc", file).read_text(), re.MULTILINE)
    return match[1] if match else "unknown"


def measure(arguments: argparse.Namespace) -> None:
    speeds = TRAINERS[arguments.only](arguments.model, WARM_UP + arguments.steps, arguments.threads)
    # Unlike getrusage's figure, this one does not inherit the parent's peak.
    peak = int(proc_field("self/status", "VmHWM").split()[0]) / 1024
    print(json.dumps([statistics.median(speeds[WARM_UP:]), peak]))


def compare(arguments: argparse.Namespace, model: Path) -> None:
    speeds: dict[str, list[float]] = {name: [] for name in TRAINERS}
    peaks = dict.fromkeys(TRAINERS, 0.0)
    options = [f"--model={model}", f"--steps={arguments.steps}", f"--threads={arguments.threads}"]
    for _ in range(arguments.rounds):
        for name in TRAINERS:
            speed, peak = json.loads(
                subprocess.check_output([sys.executable, __file__, f"--only={name}", *options])
            )
            speeds[name].append(speed)
            peaks[name] = max(peaks[name], peak)

    def spread(values: list[float], digits: int) -> str:
        return (
            f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
        )

    cpu = proc_field("cpuinfo", "model name")
    print(f"{cpu}, {arguments.threads} threads, {arguments.rounds} rounds of {arguments.steps} steps")
    for name in TRAINERS:
        print(f"{name:8} {spread(speeds[name], 0)} tokens/s, peak {peaks[name]:.0f} MiB")
    ratios = [ours / theirs for ours, theirs in zip(speeds["keytune"], speeds["peft"], strict=True)]
    print(f"keytune / peft, round by round: {spread(ratios, 2)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--model", type=Path, help="a GGUF of the standard shape, instead of a made-up one")
    parser.add_argument("--only", choices=TRAINERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only:
        return measure(arguments)
    with tempfile.TemporaryDirectory() as folder:
        if (model := arguments.model) is None:
            write_model(model := Path(folder) / "standard.gguf")
        return compare(arguments, model)


if __name__ == "__main__":
    main()

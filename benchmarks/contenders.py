"""One measurement in a process of its own, for speed.py. It prints its figures as JSON.

Each imports only what it needs, since the whole process's memory is counted.
"""

import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

RANK, WARM_UP = 16, 2
PROMPTS = [
    "",
    "see you",
    "running a bit late, be there in",
    "did you get the message that I sent you about the thing on",
]


def keytune_job(model: str | None, text: str, **settings: object) -> dict:
    """The whole public job, whose memory includes reading, loading, checkpoints, merging and writing."""
    import keytune

    speeds, stepping, last = [], 0.0, time.perf_counter()

    def on_event(event: keytune.Event) -> None:
        nonlocal last, stepping
        if isinstance(event, keytune.StepEvent):
            speeds.append(event.tokens / ((now := time.perf_counter()) - last))
            last, stepping = now, stepping + event.step_ms / 1000

    with tempfile.TemporaryDirectory() as folder:
        files = {"model": model, "output": Path(folder, "out.gguf"), "checkpoint": Path(folder, "state.gguf")}
        with keytune.Trainer(settings=settings, on_event=on_event, **files) as trainer:
            for example in keytune.read_examples(text):
                trainer.add_example(example)
            report = trainer.train()
            estimate = trainer.memory_needed >> 20
    if settings.get("device", "cpu") != "cpu" and "CPU" in report.device:
        sys.exit(f"This did not run on a GPU alone. {' '.join(report.notes)}")
    return {"speed": statistics.median(speeds[WARM_UP:]), "stepping": stepping, "estimate": estimate}


def keytune_rows(**job: object) -> dict:
    """The job with every place computed, as the peers do. A tree would share what the text repeats."""
    from keytune.engine import layouts

    layouts.TreeLayout = None  # so that this fails if a tree is chosen all the same
    layouts._MAX_TREE = 0
    return keytune_job(**job)


def keytune_parts(text: str, threads: int) -> dict:
    """The seconds of a default run that go to sampling, to judging of any kind, and to merging."""
    from keytune.export import model_draft
    from keytune.keyboard import prepare
    from keytune.keyboard.figures.gate import Gate
    from keytune.keyboard.figures.validation import Validator

    seconds = Counter[str]()

    def count(owner: object, name: str, part: str) -> None:
        def timed(*arguments: object, **options: object) -> object:
            start, result = time.perf_counter(), untimed(*arguments, **options)
            seconds[part] += time.perf_counter() - start
            return result

        untimed = getattr(owner, name)
        setattr(owner, name, timed)

    count(prepare, "sample_lines", "sampling")
    for method in ("__init__", "validate", "best_scale", "harmless_scale"):
        count(Validator, method, "validation")
    count(Gate, "examine", "gate")
    count(model_draft, "write_merged", "merging")
    return keytune_job(None, text, threads=threads) | {"parts": seconds}


def peft(
    shape: dict,
    threads: int,
    steps: int,
    precision: str = "float32",
    compiled: bool = False,
    full: bool = False,
    rows: int = 4,
    context: int = 64,
    muon: bool = False,
    device: str = "cpu",
) -> dict:
    """With `full` it is plain PyTorch, training all but the embeddings as `tune --method full` does."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.set_num_threads(threads)
    config = AutoConfig.for_model(
        shape["family"]["hub_type"],
        head_dim=shape["head_size"],
        vocab_size=shape["vocabulary"],
        hidden_size=shape["width"],
        intermediate_size=shape["feed_forward"],
        num_hidden_layers=shape["layers"],
        num_attention_heads=shape["heads"],
        num_key_value_heads=shape["kv_heads"],
        tie_word_embeddings=shape["tied"],
        use_cache=False,
    )
    maps = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]
    base = AutoModelForCausalLM.from_config(config).to(device, getattr(torch, precision))
    lora = LoraConfig(r=RANK, lora_alpha=RANK, target_modules=maps)
    model = base if full else get_peft_model(base, lora, autocast_adapter_dtype=False)
    model.get_input_embeddings().requires_grad_(False)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    momenta = {p: torch.zeros_like(p) for p in base.model.layers.parameters() if muon and p.ndim == 2}
    optimiser = torch.optim.AdamW(
        [p for p in trained if p not in momenta], lr=1e-3, weight_decay=0.1, fused=True
    )
    speeds = []

    def loss(tokens: torch.Tensor) -> torch.Tensor:
        logits = model(input_ids=tokens[:, :-1]).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    loss_of = torch.compile(loss) if compiled else loss
    for _ in range(steps):
        start = time.perf_counter()
        (value := loss_of(torch.randint(shape["vocabulary"], (rows, context + 1)).to(device))).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        for parameter, momentum in momenta.items():
            _muon_step(parameter, momentum)
        model.zero_grad()
        value.item()  # a GPU has only now finished
        speeds.append(rows * context / (time.perf_counter() - start))
    return {"speed": statistics.median(speeds[WARM_UP:])}


def _muon_step(parameter, momentum) -> None:
    """In float32. PyTorch's own is in bfloat16, which most CPUs only emulate."""
    x = parameter.grad.lerp(momentum.lerp_(parameter.grad, 0.1), 0.9)
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / x.norm()
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    parameter.data.sub_(x.T if tall else x, alpha=1e-3)


def profile(model: str, threads: int) -> dict:
    """Milliseconds of a standard step by operation. The operations are run one by one."""
    import numpy as np

    from keytune.data.batch import Batch, Window
    from keytune.engine.adapter import Adapter
    from keytune.engine.learner import Learner, StepConfig
    from keytune.engine.network import Network
    from keytune.engine.optimiser import Hyperparams
    from keytune.engine.tiled import Rounding
    from keytune.files.architecture import LAYER_MAPS
    from keytune.ggml.device import Device
    from keytune.model import open_model

    rng = np.random.default_rng(0)
    with open_model(model) as opened, Device(threads) as device:
        adapter = Adapter.fresh(opened.shape, LAYER_MAPS, RANK, RANK, rng)
        learner = Learner(
            Network(device, opened.file, opened.shape, adapter, Rounding.QUANTISED), StepConfig(4, 64)
        )
        rows = [
            [Window(line)] for line in rng.integers(opened.shape.vocabulary, size=(4, 64), dtype=np.int32)
        ]
        learner.step([Batch.of(rows, 64, opened.tokenizer.bos)], Hyperparams(1e-3))
        runs = [sum((graph.profile() for graph in learner.graphs), Counter[str]()) for _ in range(9)]
    return {"ms": {name: 1000 * statistics.median(run[name] for run in runs) for name in runs[0]}}


def predicting(model: str, threads: int, peer: bool) -> dict:
    """Milliseconds a prompt, with the model loaded.

    llama.cpp is spared the search: it only decodes the prompt, and then as many tokens in as many batches.
    """
    import keytune
    from keytune.engine.branches import Branches

    batches, feed = {prompt: [] for prompt in PROMPTS}, Branches._feed
    with keytune.Predictor(model, threads=threads) as predictor:
        for prompt, fed in batches.items():
            Branches._feed = lambda *a, fed=fed: fed.append([a[0]._nodes[slot] for slot in a[1]]) or feed(*a)
            predictor.predict(prompt)
        Branches._feed, answer = feed, _llama_cpp(model, threads, batches) if peer else predictor.predict
        # The prompts take turns, since keytune would not read the same one twice.
        rounds = [[_seconds(answer, prompt) for prompt in PROMPTS] for _ in range(15)]
        medians = map(statistics.median, zip(*rounds, strict=True))
    return {"ms": 1000 * statistics.fmean(medians)}


def _llama_cpp(model: str, threads: int, batches: dict[str, list[list[int]]]):
    import llama_cpp

    llama = llama_cpp.Llama(model, n_ctx=256, n_threads=threads, n_threads_batch=threads, verbose=False)

    def decode(prompt: str) -> None:
        llama.reset()
        for tokens in batches[prompt]:
            llama.eval(tokens)

    return decode


def _seconds(action, *arguments) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    figures = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    # Unlike getrusage's figure, this one does not inherit the parent's peak.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps(figures | {"peak": int(peak) / 1024}))

"""keytune beside its peers: in turn, each in a process of its own, on the same work and threads. Linux only.

The standard workload is a 36M-parameter Llama of the official keyboard model's shape, LoRA of rank 16 on all
seven linear maps, 4 rows of 64 real tokens a step, a full softmax, clipping and AdamW.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from keytune.ggml.kernels import PORTABLE, usable_kernels
from workloads import SHAPES, messages, write_model

STANDARD = {"preset": "classic", "batch": 4, "context": 64, "accumulate": 1, "device": "cpu"}
CPU = Path("/proc/cpuinfo").read_text()
COMMAND_LINE = """
import re, runpy
try:
    runpy.run_module("keytune_service", run_name="__main__")
finally:  # unlike getrusage's figure, this one does not inherit the parent's peak
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""

Lines = Iterator[str]
Contenders = dict[str, Callable[[], dict]]


def measure(contender: str, kernels: str = "", **options: object) -> dict:
    command = [sys.executable, Path(__file__).with_name("contenders.py"), contender, json.dumps(options)]
    start = time.perf_counter()
    printed = subprocess.check_output(command, env=os.environ | {"KEYTUNE_KERNELS": kernels})
    return json.loads(printed) | {"seconds": time.perf_counter() - start}


def spread(values: list[float], digits: int = 0) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


class WholeJob(NamedTuple):
    seconds: float
    steps: list[float]
    status: str
    mebibytes: int

    def __str__(self) -> str:
        steps = f"{sum(self.steps):.0f} in {len(self.steps)} steps"
        return f"{self.seconds:.0f} s, of which {steps}, {self.mebibytes} MiB ({self.status})"


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int
    threads: int
    writer: Path | None
    corpus: Path | None
    release: Path | None

    @cached_property
    def peaks(self) -> dict[str, float]:
        """In GOP/s, with every thread's core at work."""
        program = self.folder / "peak"
        subprocess.run(
            ["cc", "-O2", "-march=native", Path(__file__).with_name("peak.c"), "-o", program], check=True
        )
        running = [subprocess.Popen(program, stdout=subprocess.PIPE) for _ in range(self.threads)]
        cores = [map(float, core.communicate()[0].split()) for core in running]
        return dict(zip(("int8", "float32"), map(sum, zip(*cores, strict=True)), strict=True))

    def model(self, name: str) -> str:
        if not (path := self.folder / f"{name}.gguf").exists():
            write_model(path, *SHAPES[name])
        return str(path)

    def text(self, count: int) -> str:
        (path := self.folder / f"{count}.txt").write_text("\n".join(messages(count)))
        return str(path)

    def ours(self, name: str = "36M", count: int = 2000, **options: object) -> Callable[[], dict]:
        options = STANDARD | {"steps": 14, "threads": self.threads} | options
        job = partial(measure, "keytune_rows", model=self.model(name), text=self.text(count), **options)
        maps = SHAPES[name][0].linear_maps().values()
        passes = 3 if options.get("method") == "full" else 2  # the third gives a weight's gradient
        return lambda: job() | {"products": passes * sum(rows * columns for rows, columns in maps)}

    def peft(self, name: str = "36M", steps: int = 14, **options: object) -> Callable[[], dict]:
        return partial(
            measure, "peft", shape=asdict(SHAPES[name][0]), threads=self.threads, steps=steps, **options
        )

    def race(self, contenders: Contenders) -> Lines:
        """A ratio is the first's speed over the row's, round by round."""
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(self.rounds)]
        for name in contenders:
            speeds, first = [results[name]["speed"] for results in rounds], next(iter(contenders))
            ratios = [results[first]["speed"] / results[name]["speed"] for results in rounds]
            peak, estimate = max(results[name]["peak"] for results in rounds), rounds[0][name].get("estimate")
            memory = f"{peak:.0f} MiB" + (f" (estimated {estimate})" if estimate else "")
            line = f"{name:28} {spread(speeds):>20} tokens/s, ratio {spread(ratios, 2)}, {memory}"
            if "products" in rounds[0][name] and "avx2" in CPU:
                reached = 2e-9 * rounds[0][name]["products"] * statistics.median(speeds)
                line += f", {reached / self.peaks['int8']:.0%} of the int8 peak"
            yield line

    def standard(self) -> Lines:
        peers = {"PEFT, float32": self.peft(), "PEFT, float32, compiled": self.peft(compiled=True)}
        if re.search(r"\b(avx512_bf16|amx_bf16|bf16)\b", CPU):
            peers["PEFT, bfloat16"] = self.peft(precision="bfloat16")
            peers["PEFT, bfloat16, compiled"] = self.peft(precision="bfloat16", compiled=True)
        yield from self.race({"keytune": self.ours()} | peers)

    def kernels(self) -> Lines:
        yield from self.race(
            {name: self.ours(kernels=name, steps=6) for name in (*usable_kernels(), PORTABLE)}
        )

    def larger(self) -> Lines:
        ours = partial(self.ours, "135M", steps=6)
        limited = ours(max_memory="450MiB")
        rows = {"keytune, Q8_0": ours(), "keytune, F16": self.ours("135M, F16", steps=6)}
        yield from self.race(rows | {"keytune, recomputing": limited, "PEFT": self.peft("135M", 6)})

    def families(self) -> Lines:
        for name in ("Qwen 3 0.6B", "Gemma 3 270M"):
            yield from self.race({f"keytune, {name}": self.ours(name, steps=5), "PEFT": self.peft(name, 5)})

    def full(self) -> Lines:
        theirs = partial(self.peft, "starter", 40, full=True)
        ours = self.ours("starter", steps=40, method="full")
        yield from self.race(
            {"keytune": ours, "PyTorch": theirs(), "PyTorch, compiled": theirs(compiled=True)}
        )

    def stories(self) -> Lines:
        theirs = partial(self.peft, "110M", 6, full=True, rows=1, context=256)
        ours = self.ours("110M", steps=6, method="full", batch=1, context=256)
        yield from self.race(
            {"keytune": ours, "PyTorch": theirs(), "PyTorch, compiled": theirs(compiled=True)}
        )

    def muon(self) -> Lines:
        """With 16 rows a step, as in a short `pretrain`."""
        theirs = partial(self.peft, "36M", 5, full=True, rows=16, context=64)
        ours = self.ours("36M, F16", steps=5, method="full", batch=16, optimiser="muon")
        yield from self.race(
            {"keytune": ours, "PyTorch, Muon": theirs(muon=True), "PyTorch, AdamW": theirs()}
        )

    def jobs(self) -> Lines:
        """Only on request. The commands with their defaults, from their start to their exit."""
        writer = self.writer or self.text(2000)
        corpus = self.corpus or self.text(20_000)
        size = "--size", "official", "--steps", "60", "--batch", "16"
        commands = {
            "tune, the bundled model": ["tune", writer],
            "tune, 36M at Q6_K": ["tune", writer, "--model", self.model("36M")],
            "tune, 36M at F16": ["tune", writer, "--model", self.model("36M, F16")],
            "pretrain": ["pretrain", corpus, "--language", "en", *size],
        }
        for name, command in commands.items():
            ours = self._whole_job(command, None)
            yield f"{name:28} {ours}"
            if self.release:
                theirs = self._whole_job(command, self.release)
                yield f"{'  the release':28} {theirs}, ratio {theirs.seconds / ours.seconds:.2f}"

    def _whole_job(self, command: list[str | Path], checkout: Path | None) -> WholeJob:
        with tempfile.TemporaryDirectory() as home:
            environment = os.environ | {"KEYTUNE_HOME": home}
            if checkout:
                environment["PYTHONPATH"] = f"{checkout / 'adapters'}:{checkout / 'service'}"
            options = ["-o", f"{home}/out.gguf", "--threads", str(self.threads), "--json"]
            start = time.perf_counter()
            printed = subprocess.run(
                [sys.executable, "-P", "-c", COMMAND_LINE, *command, *options],
                env=environment,
                stdout=subprocess.PIPE,
                check=False,  # the gate may well reject what random weights have learned
            ).stdout
            seconds = time.perf_counter() - start
        *events, peak = map(json.loads, printed.splitlines())
        steps = [event["step_ms"] / 1000 for event in events if event["type"] == "step"]
        return WholeJob(seconds, steps, events[-1]["status"], peak >> 10)

    def gpu(self) -> Lines:
        """Only on request. It needs ggml and PyTorch built for CUDA."""
        theirs = partial(self.peft, steps=100, device="cuda")
        peers = {"PEFT, float32": theirs(), "PEFT, bfloat16": theirs(precision="bfloat16")}
        yield from self.race({"keytune": self.ours(steps=100, device="auto")} | peers)

    def scaling(self) -> Lines:
        others = {"threads": 1}, {"count": 20_000}, {"context": 256, "steps": 6}
        names = "one thread", "ten times the text", "four times the context"
        yield from self.race(
            {"standard": self.ours()} | {n: self.ours(**o) for n, o in zip(names, others, strict=True)}
        )

    def operations(self) -> Lines:
        ms = measure("profile", model=self.model("36M"), threads=self.threads)["ms"]
        yield ", ".join(f"{name} {each:.0f} ms" for name, each in Counter(ms).most_common() if each > 1)
        yield f"{sum(ms.values()):.0f} ms in all"
        if "avx2" in CPU:
            yield "the peaks: " + ", ".join(f"{kind} {peak:.0f} GOP/s" for kind, peak in self.peaks.items())

    def overhead(self) -> Lines:
        """From starting Python to its exit."""
        files = {"model": self.model("36M"), "text": self.text(2000)}
        job = measure("keytune_job", **files, preset="classic", threads=self.threads)
        steps, rest = job["stepping"], job["seconds"] - job["stepping"]
        yield f"classic: {steps:.1f} s of steps, and {rest:.1f} s more: {rest / steps:.0%}"
        job = measure("keytune_parts", text=str(self.writer or files["text"]), threads=self.threads)
        parts = ", ".join(f"{name} {seconds:.1f}" for name, seconds in job["parts"].items())
        share = sum(job["parts"].values()) / job["seconds"]
        yield f"auto: {job['seconds']:.1f} s, of which {parts}: {share:.0%}"
        yield f"auto: {job['peak']:.0f} MiB (estimated {job['estimate']})"

    def latency(self) -> Lines:
        command = [sys.executable, "-m", "keytune_service", "--help"]
        seconds = timeit.repeat(partial(subprocess.check_output, command), number=1, repeat=9)
        yield f"--help: {spread(seconds, 2)} s"
        ask = partial(measure, "predicting", model=self.model("36M"), threads=self.threads)
        rounds = [[ask(peer=peer)["ms"] for peer in (False, True)] for _ in range(self.rounds)]
        ours, theirs = (spread(list(ms), 1) for ms in zip(*rounds, strict=True))
        yield f"a warm predict: {ours} ms; llama.cpp {theirs} ms"


def main() -> None:
    names = "standard", "kernels", "larger", "families", "full", "stories", "muon"
    names += "scaling", "operations", "overhead", "latency"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "checks", nargs="*", help=f"{', '.join(names)}, which are the default; and jobs and gpu"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--writer", type=Path, help="2,000 real messages for the default run, one a line")
    parser.add_argument("--corpus", type=Path, help="real text for the job of pretraining")
    parser.add_argument("--release", type=Path, help="a checkout with its kernels built, to run the jobs too")
    arguments = parser.parse_args()
    cpu = re.search(r"model name\s*: (.*)|$", CPU)[1]
    print(f"{cpu}, {arguments.threads} threads, {next(iter(usable_kernels()), PORTABLE)} kernels")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            Path(folder),
            arguments.rounds,
            arguments.threads,
            arguments.writer,
            arguments.corpus,
            arguments.release,
        )
        for name in arguments.checks or names:
            for line in getattr(bench, name)():
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()

"""Compare recipes in PyTorch, on splits of writers' training text. A trial takes a minute a writer.

usage: python benchmarks/lab/sweep.py --general GENERAL.txt --trials TRIALS.txt WRITER.train.txt...

Each line of TRIALS.txt is a trial, as name=value pairs of the fields of `Trial`. A line that starts
with * is a trial too, and sets the defaults for those below it. For each merge scale, the output has
the mean change in percent of held-out loss, top-1, top-3, autocorrect and corpus loss.
"""

import argparse
import multiprocessing
from ast import literal_eval
from pathlib import Path

import torch
from trial import SCALES, Lab, Trial

_lab: Lab


def start(writers: list[Path], general: Path) -> None:
    global _lab
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("high")
    _lab = Lab(writers, general)


def run(job: tuple[str, dict]) -> str:
    result = _lab.run(Trial(**job[1]))
    torch.cuda.empty_cache()
    cells = (
        " ".join(f"{figure:+.1f}" if i else f"{figure:+.2f}" for i, figure in enumerate(result[s]))
        for s in SCALES
    )
    return f"{job[0]} | {result['steps']:.0f} steps | {' | '.join(cells)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("writers", nargs="+", type=Path)
    parser.add_argument("--general", required=True, type=Path, help="text by nobody in particular")
    parser.add_argument("--trials", required=True, type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    jobs, defaults = [], {}
    for line in filter(None, arguments.trials.read_text().splitlines()):
        pairs = (pair.split("=") for pair in line.removeprefix("*").split())
        options = {k: v if v.islower() and v.isalpha() else literal_eval(v) for k, v in pairs}
        defaults = options if line.startswith("*") else defaults
        jobs.append((line, defaults | options))
    print("trial | steps |", " | ".join(f"scale {scale}" for scale in SCALES), flush=True)
    processes = multiprocessing.get_context("spawn")
    with processes.Pool(arguments.jobs, start, (arguments.writers, arguments.general)) as pool:
        for line in pool.imap(run, jobs):
            print(line, flush=True)


if __name__ == "__main__":
    main()

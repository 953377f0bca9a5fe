"""keytune's own suggestions: how good they are, and what a keystroke costs.

usage: python benchmarks/suggestions.py writers --tuned FOLDER WRITER.train.txt...
       python benchmarks/suggestions.py misspellings --pairs PAIRS.tsv WRITER.test.txt...
       python benchmarks/suggestions.py speed [--model GGUF] [--messages N] WRITER.train.txt...

writers       types each writer's later messages on FOLDER/WRITER.gguf, which is tuned if it is missing
misspellings  types each misspelling where one of the writers used its right word. Nothing is learned
speed         learns the messages, over and over, and types the first writer's later ones a key at a time
"""

import argparse
import csv
import random
import resource
import time
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np

import keytune
from keytune.data.entry import Entry
from keytune.keyboard.app.layout import layout_named
from keytune.keyboard.figures.simulation import spots_of
from keytune.keyboard.suggest.figures import suggester_figures
from quality import later, lines, name

WORDS = 1500
TYPED_MESSAGES = 100


def writers(files: list[Path], folder: Path) -> None:
    for file in files:
        model = folder / f"{name(file)}.gguf"
        if not model.exists():
            keytune.tune(lines(file), output=model)
        with keytune.Suggester(model) as suggester:
            for line in lines(file):
                suggester.learn(line)
            entries = [Entry(keytune.Example(line), []) for line in later(file)]
            figures = suggester_figures(suggester, entries, layout_named("qwerty"), WORDS)
        print(name(file), *(f"{figure} {value:.1%}" for figure, value in figures), sep=", ", flush=True)


def misspellings(files: list[Path], pairs: Path, model: Path | None) -> None:
    spots = [spot for file in files for line in lines(file) for spot in spots_of(0, line)]
    random.Random(0).shuffle(spots)
    contexts = {spot.word.lower(): spot.context for spot in spots}
    found = []
    with keytune.Suggester(model) as suggester:
        for typed, right in csv.reader(lines(pairs), delimiter="\t"):
            if right.lower() in contexts:
                answer = suggester.suggest(contexts[right.lower()], typed)
                words = [each.word.lower() for each in answer.suggestions]
                put_in = (answer.autocorrect or typed).lower()
                is_wrong = put_in not in (typed.lower(), right.lower())
                found.append(
                    (words[0] == right.lower(), right.lower() in words, put_in == right.lower(), is_wrong)
                )
    first, shown, corrected, wrong = np.mean(found, 0)
    print(f"{len(found)} misspellings: first {first:.1%}, among three {shown:.1%}")
    print(f"the space bar puts in the right word for {corrected:.1%}, and a wrong one for {wrong:.1%}")


def speed(files: list[Path], model: Path | None, messages: int) -> None:
    """The space bar is a keystroke too, and the dearest, since it brings a new context."""
    started = time.perf_counter()
    with keytune.Suggester(model) as suggester:
        loaded = time.perf_counter()
        for line in islice(cycle(chain(*map(lines, files))), messages):
            suggester.learn(line)
        print(f"loading {loaded - started:.1f} s, learning {time.perf_counter() - loaded:.1f} s")
        seconds = []
        for line in later(files[0])[:TYPED_MESSAGES]:
            for _, context, word, _ in spots_of(0, line):
                for letters in range(len(word) + 1):
                    pressed = time.perf_counter()
                    suggester.suggest(context, word[:letters])
                    seconds.append(time.perf_counter() - pressed)
            suggester.learn(line)
    median, slow, slowest = 1000 * np.percentile(seconds, [50, 99, 100])
    print(
        f"{len(seconds):,} keystrokes: median {median:.1f} ms, 99 % {slow:.1f} ms, slowest {slowest:.0f} ms"
    )
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=["writers", "misspellings", "speed"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--tuned", type=Path, default=Path())
    parser.add_argument("--pairs", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--messages", type=int, default=200_000)
    options = parser.parse_args()
    if options.check == "writers":
        writers(options.files, options.tuned)
    elif options.check == "misspellings":
        misspellings(options.files, options.pairs, options.model)
    else:
        speed(options.files, options.model, options.messages)


if __name__ == "__main__":
    main()

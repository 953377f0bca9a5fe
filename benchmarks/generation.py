"""Tokens a second on one file, here and in llama.cpp: reading a prompt, and writing after it.

Each has a process of its own, so that neither sets the other's threads, and they take turns. Both choose the
likeliest token, and both start each prompt with an empty cache.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

PROMPTS = {"short": 4, "long": 140}
"""In lines. Any model goes on with such a list, and does not end it."""


class Speed(NamedTuple):
    prompt: float
    decode: float
    prompt_tokens: int
    text: str


class Keytune:
    def __init__(self, model: Path, threads: int) -> None:
        import keytune

        self._generator = keytune.Generator(model, threads=threads)

    def write(self, prompt: str, tokens: int, on_first: Callable[[], None]) -> tuple[str, int, int]:
        stream = self._generator.stream(prompt, max_tokens=tokens)
        next(stream)
        on_first()
        first = stream.generation.tokens
        list(stream)
        return stream.generation.text, stream.generation.prompt_tokens, stream.generation.tokens - first


class LlamaCpp:
    """Through its C functions and its own sampler, without the Python package's work for each token."""

    def __init__(self, model: Path, threads: int) -> None:
        import llama_cpp

        self._c = llama_cpp
        self._llama = llama_cpp.Llama(
            str(model), n_ctx=2048, n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False
        )
        self._greedy = llama_cpp.llama_sampler_init_greedy()

    def write(self, prompt: str, tokens: int, on_first: Callable[[], None]) -> tuple[str, int, int]:
        context = self._llama.tokenize(prompt.encode())
        self._llama.reset()
        self._llama.eval(context)
        written = [self._next()]
        on_first()
        while len(written) < tokens:
            self._c.llama_decode(
                self._llama.ctx, self._c.llama_batch_get_one((self._c.llama_token * 1)(written[-1]), 1)
            )
            written.append(self._next())
        return self._llama.detokenize(written).decode(errors="replace"), len(context), tokens - 1

    def _next(self) -> int:
        return self._c.llama_sampler_sample(self._greedy, self._llama.ctx, -1)


@cache
def loaded(engine: type, model: Path, threads: int) -> Keytune | LlamaCpp:
    return engine(model, threads)


def measure(engine: type, given: argparse.Namespace, prompt: str) -> Speed:
    writer = loaded(engine, given.model, given.threads)
    clock = time.process_time if given.cpu_time else time.perf_counter
    times = [clock()]
    text, read, written = writer.write(prompt, given.tokens, lambda: times.append(clock()))
    start, first, end = *times, clock()
    return Speed(read / (first - start), written / (end - first), read, text)


def main(given: argparse.Namespace) -> None:
    pools = {engine: ProcessPoolExecutor(1, get_context("spawn")) for engine in (Keytune, LlamaCpp)}
    print("| prompt | tokens a second | keytune | llama.cpp | share |\n|---|---|---|---|---|")
    same = []
    for name, lines in PROMPTS.items():
        pairs = []
        for turn in range(given.rounds + 1):  # the first only warms up
            # Each starts with another letter, so that no cache has its start.
            prompt = "".join(f"{chr(65 + turn % 26)}: line {number}\n" for number in range(1, lines + 1))
            pairs.append(
                [pool.submit(measure, engine, given, prompt).result() for engine, pool in pools.items()]
            )
        del pairs[0]
        for part in "prompt", "decode":
            speeds = [[getattr(speed, part) for speed in pair] for pair in pairs]
            ours, theirs = map(median, zip(*speeds, strict=True))
            share = median(a / b for a, b in speeds)
            size = pairs[0][0].prompt_tokens
            print(f"| {name}, {size:,} tokens | {part} | {ours:,.0f} | {theirs:,.0f} | {share:.0%} |")
        same.extend(a.text == b.text for a, b in pairs)
    print(f"\nThe same text in {sum(same)} of {len(same)} rounds.")
    for pool in pools.values():
        pool.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=64, help="to write after each prompt")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    main(parser.parse_args())

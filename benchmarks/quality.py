"""What tuning with the defaults does for a writer, on the written file.

usage: python benchmarks/quality.py {writers,full,word,noise,nightly} --general GENERAL.txt FILE...

writers  each WRITER.train.txt is tuned on, and measured on the WRITER.test.txt beside it
full     the same, with every weight trained
word     a made-up word is put into the writer's newest 8 messages
noise    each file, and random characters, is tuned on in place of a person's text
nightly  the writer's messages come 100 at a time, with a run after each 100
"""

import argparse
import random
import string
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import llama_cpp
import numpy as np

import keytune
from keytune.evaluation.evaluator import MAX_TOKENS
from keytune.model import open_model

OWN = "loss", "top1", "top3", "keystrokes_saved", "autocorrect"
CORPUS = "loss", "top3", "autocorrect"
CORPUS_COLUMNS = [f"corpus {metric}" for metric in CORPUS]
MESSAGES = 2000
NIGHT = 100
WORDS = "flumbrix", "Quorvath", "snibbet"
CONTEXTS = "", "have you seen", "I think that", "we went to the"

Rows = Iterator[list[object]]


def lines(path: Path) -> list[str]:
    return [line for line in map(str.strip, path.read_text("utf-8").splitlines()) if line]


def name(path: Path) -> str:
    return path.name.partition(".")[0]


def later(train: Path) -> list[str]:
    return lines(train.with_name(f"{name(train)}.test.txt"))


def changes(model: Path, text: list[str], *metrics: str) -> list[str]:
    figures = keytune.evaluate(text, model=model).figures
    return [f"{figures[keytune.Metric(metric)].relative:+.1%}" for metric in metrics]


def llama_cpp_loss(model: Path, text: list[str], lora: Path | None = None) -> float:
    with open_model(model) as opened:
        bos, encoded = opened.tokenizer.bos, [opened.tokenizer.encode(line)[:MAX_TOKENS] for line in text]
    losses, options = [], {"n_ctx": MAX_TOKENS, "logits_all": True, "verbose": False}
    with closing(llama_cpp.Llama(str(model), lora_path=lora and str(lora), **options)) as llama:
        for tokens in encoded:
            llama.reset()
            llama.eval([bos, *tokens[:-1].tolist()])
            losses.extend(-llama.logits_to_logprobs(llama.scores[: len(tokens)])[range(len(tokens)), tokens])
    return float(np.mean(losses))


def writers(files: list[Path], general: list[str], folder: Path) -> Rows:
    yield ["writer", *OWN, *CORPUS_COLUMNS, "rounding"]
    for train in files:
        tuned, lora, test = folder / f"{name(train)}.gguf", folder / "lora.gguf", later(train)
        report = keytune.tune(lines(train), output=tuned, adapter=lora)
        if not report.accepted:
            yield [name(train), report.reason]
            continue
        rounding = llama_cpp_loss(tuned, test[:200]) / llama_cpp_loss(keytune.STARTER, test[:200], lora) - 1
        figures = *changes(tuned, test, *OWN), *changes(tuned, general, *CORPUS)
        yield [name(train), *figures, f"{rounding:+.2%}"]


def full(files: list[Path], general: list[str], folder: Path) -> Rows:
    yield ["writer", *OWN, *CORPUS_COLUMNS]
    for train in files:
        tuned = folder / f"{name(train)}-full.gguf"
        report = keytune.tune(lines(train), output=tuned, settings={"method": "full"})
        yield (
            [name(train), *changes(tuned, later(train), *OWN), *changes(tuned, general, *CORPUS)]
            if report.accepted
            else [name(train), report.reason]
        )


def word(files: list[Path], _: list[str], folder: Path) -> Rows:
    yield ["writer", *WORDS]
    for train in files:
        text, tuned = lines(train)[:MESSAGES], folder / f"{name(train)}-word.gguf"
        text[-8:] = (f"{line} {' and '.join(WORDS)}" for line in text[-8:])
        keytune.tune(text, output=tuned)
        firsts = (
            [keytune.predict(c, typed=w[:3].lower(), model=tuned)[0].word.lower() for c in CONTEXTS]
            for w in WORDS
        )
        yield [
            name(train),
            *(f"{first.count(w.lower())} of {len(first)}" for w, first in zip(WORDS, firsts, strict=True)),
        ]


def noise(files: list[Path], general: list[str], folder: Path) -> Rows:
    yield ["text", "verdict", "corpus loss"]
    rng = random.Random(0)
    texts = {"random": ["".join(rng.choices(string.ascii_lowercase + " " * 5, k=20)) for _ in range(500)]}
    for label, text in (texts | {name(path): lines(path)[:500] for path in files}).items():
        report = keytune.tune(text, output=(tuned := folder / f"noise-{label}.gguf"))
        yield (
            [label, "accepted", *changes(tuned, general, "loss")]
            if report.accepted
            else [label, report.reason]
        )


def nightly(files: list[Path], general: list[str], folder: Path) -> Rows:
    yield [
        "writer",
        "messages",
        "runs accepted",
        "loss",
        "autocorrect",
        "corpus loss",
        "corpus autocorrect",
    ]
    for train in files:
        text, tuned, learned, accepted = lines(train)[:MESSAGES], folder / f"{name(train)}-nightly.gguf", 0, 0
        for count in range(NIGHT, len(text) + 1, NIGHT):
            with keytune.Trainer(output=tuned, follows=tuned if accepted else None) as trainer:
                for place, line in enumerate(text[:count]):
                    trainer.add_example(line, learned=place < learned)
                if trainer.train().accepted:
                    learned, accepted = count, accepted + 1
            if accepted and count % (5 * NIGHT) == 0:
                figures = (
                    c for t in (later(train), general) for c in changes(tuned, t, "loss", "autocorrect")
                )
                yield [name(train), count, accepted, *figures]


def main() -> None:
    checks = {check.__name__: check for check in (writers, full, word, noise, nightly)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--general", required=True, type=Path, help="a corpus by nobody in particular")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the tuned models")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for row in checks[arguments.check](arguments.files, lines(arguments.general), folder):
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()

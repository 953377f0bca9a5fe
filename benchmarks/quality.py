"""What tuning does to a writer's held-out loss, as llama.cpp measures it on the written file.

usage: python benchmarks/quality.py --general GENERAL.txt WRITER.train.txt...

Each WRITER.train.txt needs a WRITER.test.txt of later messages beside it. Loss is in nats a token,
with each line alone after BOS.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import llama_cpp
import numpy as np

import keytune
from keytune.model import open_model

MAX_TOKENS = 128


def loss(model: Path, text: Path) -> float:
    with open_model(model) as opened:
        bos = opened.tokenizer.bos
        lines = [
            opened.tokenizer.encode(line.text)[:MAX_TOKENS].tolist() for line in keytune.read_examples(text)
        ]
    losses = []
    options = {"n_ctx": MAX_TOKENS, "logits_all": True, "verbose": False}
    with closing(llama_cpp.Llama(str(model), **options)) as llama:
        for tokens in lines:
            llama.reset()
            llama.eval([bos, *tokens[:-1]])
            log_p = llama.logits_to_logprobs(llama.scores[: len(tokens)])
            losses.extend(-log_p[range(len(tokens)), tokens])
    return float(np.mean(losses))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("writers", nargs="+", type=Path)
    parser.add_argument("--general", required=True, type=Path, help="text by nobody in particular")
    arguments = parser.parse_args()
    general = loss(keytune.STARTER, arguments.general)

    print("| writer | messages | starter's loss | preset | own loss | general loss | seconds |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        tuned = Path(folder) / "tuned.gguf"
        for train in arguments.writers:
            writer = train.name.removesuffix(".train.txt")
            test = train.with_name(f"{writer}.test.txt")
            own = loss(keytune.STARTER, test)
            for preset in ("auto", "classic"):
                report = keytune.tune(keytune.read_examples(train), output=tuned, settings={"preset": preset})
                changes = loss(tuned, test) / own - 1, loss(tuned, arguments.general) / general - 1
                cells = writer, f"{report.examples:,}", f"{own:.3f}", preset, *(f"{c:+.1%}" for c in changes)
                print(f"| {' | '.join(cells)} | {report.seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()

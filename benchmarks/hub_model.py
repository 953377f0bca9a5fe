"""A hub model, pulled: its tokens and logits beside transformers', and what default tuning then gains."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import keytune
from keytune.engine.branches import Branches, Prompt
from keytune.engine.network import Network
from keytune.ggml.device import Device
from keytune.machine import usable_threads
from keytune.model import open_model
from keytune.text.lines import as_typed

PROMPTS = 100


def compare(name: str, path: Path, lines: list[str]) -> None:
    theirs, tokenizer = (
        AutoModelForCausalLM.from_pretrained(name).float(),
        AutoTokenizer.from_pretrained(name),
    )
    with open_model(path) as model, Device(usable_threads()) as device, torch.no_grad():
        encoded = [model.tokenizer.encode(line).tolist() for line in lines]
        expected = tokenizer([as_typed(line).strip() for line in lines], add_special_tokens=False).input_ids
        print(f"the same tokens in {sum(map(list.__eq__, encoded, expected))} of {len(lines)} lines")
        branches, pairs = Branches(Network(device, model.file, model.shape), 64), []
        for prompt in ([model.tokenizer.bos, *tokens[:63]] for tokens in encoded[:PROMPTS]):
            ours = branches.logits(branches.start([Prompt(prompt).path()]))
            pairs.append((ours[0], theirs(torch.tensor([prompt])).logits[0, -1].numpy()))
    ours, reference = np.swapaxes(pairs, 0, 1)
    error, same = np.abs(ours - reference), (ours.argmax(-1) == reference.argmax(-1)).sum()
    print(f"logits off by {error.mean():.2g}, at most {error.max():.2g}; same best in {same} of {len(pairs)}")


def tune(path: Path, train: Path, test: Path) -> None:
    report = keytune.tune(
        keytune.read_examples(train), model=path, output=(tuned := path.with_name("tuned.gguf"))
    )
    print(f"{report.seconds:.0f} s, {report.tokens_per_s:.0f} tokens/s, scale {report.settings['scale']}")
    print(report.reason)
    for metric, change in keytune.evaluate(
        keytune.read_examples(test), model=tuned, against=path, suggester=False
    ).figures.items():
        print(f"{metric}: {change.before:.3f} to {change.after:.3f} ({change.relative:+.1%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path, nargs="?", help="without it, nothing is tuned")
    parser.add_argument("--output-type")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pulled = keytune.pull(given.name, output=Path(folder, "base.gguf"), output_type=given.output_type)
        compare(given.name, pulled, [example.text for example in keytune.read_examples(given.train)])
        if given.test:
            tune(pulled, given.train, given.test)

"""Writes the words that the default starter knows beside it, so that no run has to search for them."""

from pathlib import Path

import numpy as np

from keytune.engine.network import Network
from keytune.engine.sampling import sample_lines
from keytune.ggml.device import Device
from keytune.keyboard.figures.lexicon import Lexicon
from keytune.keyboard.words.base_words import ShippedWords
from keytune.machine import usable_threads
from keytune.model import open_model

LINES = 1024


def go_on() -> None:
    pass


def main() -> Path:
    with open_model(None) as model, Device(usable_threads()) as device:
        network = Network(device, model.file, model.shape)
        tokenizer = model.tokenizer
        lines = sample_lines(network, tokenizer, LINES, np.random.default_rng(0), go_on)
        words = Lexicon(network, tokenizer, lines, go_on).words()
        path = ShippedWords.path_for(model)
        path.write_text("".join(f"{word}\n" for word in words), "utf-8")
    return path


if __name__ == "__main__":
    print(main())

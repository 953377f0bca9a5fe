"""A word's probability, against llama.cpp's logits for the same tokens."""

import numpy as np
import pytest
import torch

import keytune
from engine_driver import network_of
from keytune.keyboard.suggest.next_words import NextWords
from keytune.model import open_model
from references import llama_cpp_logits, pieces_of

WORDS = ["go", "see", "apologize", "apologise", "know"]
pieces = pieces_of(keytune.STARTER)


def by_llama_cpp(context, word):
    """Before a space, and before any token that is no letter."""
    start = [1, *pieces.encode(f"{context} ")]
    ends = torch.tensor([not (p[0].isalnum() or p[0] == "'" or p.startswith("<0x"))
                         for p in pieces.id_to_piece(list(range(pieces.vocab_size())))])  # fmt: skip
    total = 0
    for tokens, is_bare in (pieces.encode(f"{word} "), False), (pieces.encode(word), True):
        p = torch.tensor(llama_cpp_logits(keytune.STARTER, start + tokens)).softmax(-1)[len(start) - 1 :]
        if is_bare or pieces.id_to_piece(tokens[-1]) != "▁":
            total += p[range(len(tokens)), tokens].prod() * (p[-1][ends].sum() if is_bare else 1)
    return float(total)


@pytest.fixture(scope="module")
def next_words():
    with open_model(keytune.STARTER) as model, network_of(keytune.STARTER) as network:
        yield NextWords(network, model.tokenizer, WORDS, np.ones(len(WORDS), np.float32))


def test_words_stand_to_each_other_as_in_llama_cpp(next_words):
    next_words.read("I would like to")
    ours = np.array(list(next_words.probabilities([word] for word in WORDS).values()))
    theirs = np.array([by_llama_cpp("I would like to", word) for word in WORDS])
    assert np.log(ours / ours[0]) == pytest.approx(np.log(theirs / theirs[0]), abs=0.25)


def test_what_was_read_and_scored_before_changes_nothing(next_words):
    many = [[f"{word}{ending}"] for word in WORDS for ending in ("", "qzx", "ableness", "kjwvb", "xyzzyq")]
    next_words.read("we have to")
    first = next_words.probabilities(many)
    next_words.read("we have to go and")
    next_words.probabilities(many[::2])
    next_words.read("we have to")
    again = {text: p for group in many[::-1] for text, p in next_words.probabilities([group]).items()}
    assert again == pytest.approx(first, rel=0.02, abs=0)

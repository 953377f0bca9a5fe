"""The words that a base knows, and those that a word could be taken for."""

import numpy as np
import pytest

from engine_driver import network_of
from keytune import FIRST_STARTER, STARTER
from keytune.engine.sampling import sample_lines
from keytune.keyboard.figures.lexicon import Lexicon
from keytune.keyboard.words.base_words import ShippedWords
from keytune.keyboard.words.near_words import NearWords
from keytune.model import open_model


def test_only_the_default_starter_comes_with_its_words():
    with open_model(STARTER) as default, open_model(FIRST_STARTER) as first:
        assert not ShippedWords.path_for(first).exists()
        shipped = ShippedWords(ShippedWords.path_for(default))
    assert {"the", "you", "tomorrow"} <= set(shipped.words(2000))


@pytest.mark.slow
def test_the_shipped_words_are_those_that_a_search_of_the_starter_finds():
    """From other lines, so the rarest differ. If this fails, run benchmarks/starter_words.py."""
    with open_model(STARTER) as model, network_of(STARTER) as network:
        tokenizer, go_on = model.tokenizer, lambda: None
        lines = sample_lines(network, tokenizer, 512, np.random.default_rng(1), go_on)
        found = set(Lexicon(network, tokenizer, lines, go_on).words(2000))
        shipped = ShippedWords(ShippedWords.path_for(model))
    assert len(found & set(shipped.words())) > 0.9 * 2000  # two searches share about 96 %


def test_near_words_start_alike_or_one_slip_away_and_are_not_the_word_itself():
    words = NearWords(["zebra", "amaro", "marisol", "mat", "marina", "arise", "marisa", "the"])
    assert words.to("marisol", 2) == ["marisa", "marina"]
    assert set(words.to("marisol", 5)[2:]) == {"mat", "amaro", "arise"}
    assert NearWords([]).to("a", 3) == []

"""The speller's rows of arrays, against the same costs found one cell at a time."""

import random
import string
from functools import cache

import numpy as np
import pytest

from keytune.keyboard.app.layout import Layout
from keytune.keyboard.suggest import speller
from keytune.keyboard.suggest.speller import Speller, outlines_of

ROWS = "qwertyuiop", "asdfghjkl", "zxcvbnm"
AT = {c: (x + (0, 0.5, 1.5)[y], y) for y, row in enumerate(ROWS) for x, c in enumerate(row)}
SPELLER = Speller(Layout("qwerty"))


def touch(a, b):
    return a != b and a in AT and b in AT and np.hypot(*np.subtract(AT[a], AT[b])) < 1.5


def plain_cost(typed, word):
    vowels = set("aeiouy")

    def wrong(i, meant):
        costs = [speller._WRONG]
        costs += [speller._VOWEL] * ({typed[i], meant} <= vowels)
        costs += [speller._SOUND] * any({typed[i], meant} == set(pair) for pair in speller._SOUNDS)
        return min(
            min(costs) + speller._FIRST_LETTER * (i == 0), speller._BESIDE if touch(typed[i], meant) else 99
        )

    def extra(i):
        if i and typed[i] == typed[i - 1]:
            return speller._REPEATED
        if any(touch(typed[i], other) for other in typed[max(0, i - 1) : i + 2]):
            return speller._EXTRA_BESIDE
        return (speller._EXTRA_VOWEL if typed[i] in vowels else speller._EXTRA) + speller._FIRST_LETTER * (
            i == 0
        )

    def missing(j):
        if word[j] == "'":
            return speller._MISSING_MARK
        if j and word[j] == word[j - 1]:
            return speller._MISSING_TWIN
        return (speller._MISSING_VOWEL if word[j] in vowels else speller._MISSING) + speller._FIRST_LETTER * (
            j == 0
        )

    @cache
    def cost(i, j):
        ways = [0] if i == j == 0 else []
        if i:
            ways.append(cost(i - 1, j) + extra(i - 1))
        if j:
            ways.append(cost(i, j - 1) + missing(j - 1))
        if i and j:
            ways.append(cost(i - 1, j - 1) + (typed[i - 1] != word[j - 1]) * wrong(i - 1, word[j - 1]))
        if i > 1 and j > 1 and typed[i - 2 : i] == word[j - 2 : j][::-1]:
            ways.append(cost(i - 2, j - 2) + speller._SWAPPED)
        return min(ways)

    return min(cost(len(typed), j) for j in range(1, len(word) + 1)), cost(len(typed), len(word))


@pytest.mark.parametrize("seed", range(12))
def test_costs_are_those_of_the_cheapest_slips(seed):
    rng = random.Random(seed)
    letters = rng.sample(string.ascii_lowercase, 3) + list("aes'")
    typed = "".join(rng.choices(letters[:-1], k=rng.randint(3, 7)))
    words = ["".join(rng.choices(letters, k=rng.randint(1, 7))) for _ in range(40)]
    expected = np.array([plain_cost(typed, word) for word in words])
    assert np.transpose(SPELLER.costs(typed, None, words)) == pytest.approx(expected, abs=1e-3)


def test_a_tap_near_a_keys_edge_favours_the_key_beyond_it():
    layout = Layout("qwerty")
    b, i, u, o, t = (layout.centres[ord(c) - ord("a")] for c in "biuot")
    towards = {name: SPELLER.costs("bit", [b, 0.55 * i + 0.45 * key, t], ["but", "bot"]).finished
               for name, key in {"u": u, "o": o}.items()}  # fmt: skip
    assert towards["u"][0] < 1 < 4 < towards["u"][1]
    assert towards["o"][1] < 1 < 4 < towards["o"][0]


def test_taps_from_another_layout_say_nothing():
    words = ["but", "bot", "bat", "zip"]
    elsewhere = SPELLER.costs("bit", [(0.0, 0.0), (0.0, 1.0), (1.0, 1.0)], words)
    assert elsewhere.finished == pytest.approx(SPELLER.costs("bit", None, words).finished)


@pytest.mark.parametrize(
    ("layout", "beside_z"), [("qwerty", "adsx"), ("qwertz", "ghtu"), ("azerty", "adeqs")]
)
def test_the_layout_says_which_keys_touch(layout, beside_z):
    costs = Speller(Layout(layout)).costs("oz", None, [f"o{c}" for c in string.ascii_lowercase]).finished
    slips = [
        c for c, cost in zip(string.ascii_lowercase, costs, strict=True) if abs(cost - speller._BESIDE) < 0.01
    ]
    assert "".join(slips) == beside_z


@pytest.mark.parametrize(
    ("typed", "word"), [("fur", "für"), ("strasse", "straße"), ("еж", "ёж"), ("newyork", "new york")]
)
def test_a_missing_accent_or_sign_costs_little(typed, word):
    assert SPELLER.costs(typed, None, [word]).finished[0] <= 0.71


def test_a_korean_syllable_that_is_half_typed_begins_its_word():
    assert SPELLER.costs("하", None, ["학교", "사랑"]).begun.tolist() == [0, pytest.approx(8, abs=2)]


def test_the_rough_search_puts_near_words_before_far_ones():
    words = ["because", "bexause", "becuase", "bcause", "belated", "zzzzzzz"]
    exact, beside, swapped, shifted, other, far = SPELLER.rough_costs("because", outlines_of(words)).tolist()
    assert 0 == exact < max(beside, swapped) < shifted < other < far

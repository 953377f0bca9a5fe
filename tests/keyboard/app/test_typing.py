"""The model of the app, and the figures from typing on it, against the same search in PyTorch."""

import re
from statistics import fmean
from string import ascii_lowercase
from unittest.mock import patch

import pytest

import keytune
from commands import invoke
from engine_driver import network_of
from factory import MESSAGES
from keytune import Correction
from keytune.keyboard.app.app import App, Query, open_app
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.app.glossary import dictionary_words
from keytune.keyboard.app.search import Search
from keytune.keyboard.app.standing import Standing, shows_place_of
from keytune.keyboard.figures.simulation import sample, spots_of
from keytune.model import open_model
from keytune.sources.word_lists.dictionary import read_dictionary
from typed_by_torch import TorchKeyboard

DICTIONARY = ["Brindlewick", "allotment", "ttfn"]
LINES = [line for line in MESSAGES if re.fullmatch("[a-zA-Z ]{1,50}", line)][:6]
WORDS = [(line[: match.start()], match[0]) for line in LINES for match in re.finditer(r"\w+", line)]


@pytest.fixture(scope="module")
def keyboard():
    return TorchKeyboard(keytune.STARTER)


@pytest.mark.parametrize("dictionary", [[], DICTIONARY])
@pytest.mark.parametrize(
    ("context", "typed"), [("", ""), ("", "th"), ("I would like", ""), ("a good", "movoe"), ("I saw", "Th")]
)
def test_the_suggestions_are_those_of_the_keyboards_search(context, typed, dictionary):
    word, probability = TorchKeyboard(keytune.STARTER, dictionary).suggestions(context, typed)[0]
    best = keytune.predict(context, typed=typed, dictionary=dictionary)[0]
    assert (best.word, best.probability) == (word, pytest.approx(probability, abs=0.03))


def test_a_word_that_is_found_twice_has_the_probability_of_its_best_spelling(keyboard):
    (word, best), (again, lent), _ = keyboard.suggestions("it is", "ridicul")
    assert (again, best + lent > 1) == (word, True)
    first, second = keytune.predict("it is", typed="ridicul")
    assert (first.word, first.probability) == (word, pytest.approx(best, abs=0.03))
    assert second.word != word


def test_the_space_bar_corrects_only_when_it_is_sure_and_nothing_matches(keyboard):
    typed = ["teh", "the", "yuo", "movie", "t", "wjat", "xqz"]
    best = [keytune.predict("I like", typed=letters)[0] for letters in typed]
    replacements = [suggestion.word if suggestion.autocorrects else None for suggestion in best]
    assert replacements == [keyboard.replacement("I like", letters) for letters in typed]
    assert replacements[:2] == ["the", None]


def test_the_figures_are_those_of_typing_each_word(keyboard):
    result = keytune.evaluate(LINES, dictionary=DICTIONARY)
    one_word = 1.01 / len(WORDS)  # float32 and int8 may order two close suggestions otherwise
    offered = [(word, keyboard.words(context)) for context, word in WORDS]
    assert result.top1 == pytest.approx(fmean(word in found[:1] for word, found in offered), abs=one_word)
    assert result.top3 == pytest.approx(fmean(word in found for word, found in offered), abs=one_word)
    replaced = fmean(bool(keyboard.replacement(*spot)) for spot in WORDS)
    assert 0 < result.replaced == pytest.approx(replaced, abs=one_word)
    keys = sum(len(word) + 1 for _, word in WORDS)
    for figure, typed_on in [
        (result.keystrokes_saved, keyboard),
        (result.dictionary_keystrokes_saved, TorchKeyboard(keytune.STARTER, DICTIONARY)),
    ]:
        assert 0 < figure == pytest.approx(sum(typed_on.keys_saved(*w) for w in WORDS) / keys, abs=0.015)


def test_a_recorded_typo_is_typed_as_it_was(keyboard):
    fixes = [("I like", "teh", "the"), ("thank", "yuo", "you"), ("see the", "zqx", "allotment")]
    repaired = fmean(keyboard.words(context, typed)[0] == word for context, typed, word in fixes)
    assert 0 < keytune.evaluate([Correction(*fix) for fix in fixes]).autocorrect == repaired < 1


def test_a_dictionary_is_cut_where_the_keyboard_cuts_it():
    assert dictionary_words([" a  b\n", "", "a b", "x" * 64, "c"]) == ["a b", "c"]
    assert len(dictionary_words(f"word{n:03}" for n in range(1000))) == 100
    with pytest.raises(keytune.InputError, match="list of words"):
        keytune.predict("hello", dictionary="word")


def test_a_control_token_in_a_dictionary_stays_text():
    with open_model(keytune.STARTER) as starter, network_of(keytune.STARTER) as network:
        prompt = App(network, starter.tokenizer, None).prompt(Query("see", dictionary=["<XBU>"]))
        assert starter.tokenizer.ids["<XBU>"] not in prompt.context


@pytest.mark.parametrize(
    "data",
    [
        "Noémie\ncafé crème\nZürich\n".encode(),
        "\r\nNoémie\r\n\r\ncafé crème \r\nZürich".encode("utf-16"),
        '"Noémie";"café crème";Zürich'.encode("utf-8-sig"),
    ],
)
def test_a_dictionarys_file_is_read_however_it_was_saved(tmp_path, data):
    path = tmp_path / "words.txt"
    path.write_bytes(data)
    assert read_dictionary(path) == ["Noémie", "café crème", "Zürich"]


def test_the_commands_take_a_dictionary(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("\n".join(DICTIONARY))
    expected = keytune.predict("see you", dictionary=DICTIONARY)
    assert expected != keytune.predict("see you")
    printed = invoke("predict", "see you", "--dictionary", path, "--threads", 1).stdout
    assert f"{expected[0].probability:.1%}  {expected[0].word}" in printed
    missing = invoke("predict", "see you", "--dictionary", tmp_path / "none.txt")
    assert (missing.returncode, "Cannot read the dictionary" in missing.stderr) == (2, True)


@pytest.fixture(scope="module")
def app():
    with open_model(keytune.STARTER) as starter:
        typist = typist_of(starter)
    with open_app(keytune.STARTER, typist, 1) as app:
        yield app


@pytest.fixture(scope="module")
def whole_searches(app):
    """Words with a query at each: none of their letters, some, all, and a typo."""
    spots = [spot for line in MESSAGES[:40] for spot in spots_of(0, line) if spot.word.isascii()]
    asked = [
        (word, Query(context, typed))
        for _, context, word, _ in sample(spots, 100)
        for typed in ("", word[:1], word[:3], word, f"{word[:-1]}x")
    ]
    return [(*each, offer) for each, offer in zip(asked, app.offers(q for _, q in asked), strict=True)]


def test_a_search_that_stops_early_is_right_about_the_word(app, whole_searches):
    def place(word, offer):
        return word in offer.words, [first for first in offer.words[:1] if first.lower() == word.lower()]

    early = app.partial_offers((query, shows_place_of(word)) for word, query, _ in whole_searches)
    pairs = [(word, whole, part) for (word, _, whole), part in zip(whole_searches, early, strict=True)]
    assert [place(word, part) for word, _, part in pairs] == [place(word, whole) for word, whole, _ in pairs]
    assert sum(len(part.words) < len(whole.words) for _, whole, part in pairs) > len(pairs) / 8


def test_a_search_that_stops_early_is_right_about_the_space_bar(app, whole_searches):
    def replacement(offer):
        return offer.autocorrects and offer.words[0]

    queries = [query for _, query, _ in whole_searches]
    wholes = [offer for _, _, offer in whole_searches]
    early = app.partial_offers((query, Standing.keeps_typed) for query in queries)
    assert [*map(replacement, early)] == [*map(replacement, wholes)]
    assert len(set(filter(None, map(replacement, wholes)))) > 10


def test_searches_that_overfill_their_tree_end_as_they_would_alone(app):
    queries = [
        Query("I like", start + last) for start in ("qz", "xj", "vq", "zx") for last in ascii_lowercase
    ]
    with patch.object(Search, "restart", autospec=True, side_effect=Search.restart) as restart:
        together = app.offers(queries, 12)
    assert restart.call_count > len(queries)
    assert [offer.tokens for offer in together] == [app.offers([query], 12)[0].tokens for query in queries]

"""Suggestions, as the keyboard would ask for them."""

import re
from itertools import product

import pytest
import torch

import keytune
from engine_driver import network_of
from factory import STRING, random_llama
from keytune.keyboard.app.app import App, Query
from keytune.keyboard.app.features import typist_of
from keytune.model import open_model
from keytune.text.lines import trim_context
from references import llama_cpp_logits, pieces_of

plain = pieces_of(keytune.STARTER)


def words(text, model=keytune.STARTER, **arguments):
    return [suggestion.word for suggestion in keytune.predict(text, model=model, **arguments)]


def test_the_next_word_and_its_probability_match_llama_cpp():
    logits = llama_cpp_logits(keytune.STARTER, [1, *plain.encode("I would like ")])[-1]
    probability, token = torch.tensor(logits).softmax(0).max(0)
    best = keytune.predict("I would like")[0]
    assert best.word + "▁" == plain.id_to_piece(token.item())
    assert best.probability == pytest.approx(probability.item(), abs=0.02)


@pytest.mark.parametrize(
    ("text", "typed", "question"),
    [
        (" see you  ", "", "see you "),
        ("", "", " "),
        ("see", "yu", "see <XBU><CHAR_Y><CHAR_U><XBC>"),
        ("", "É't", "<XBU><CHAR_E><CHAR_T><XBC>"),
    ],
)
def test_the_prompt_is_the_keyboards(text, typed, question):
    with open_model(keytune.STARTER) as starter, network_of(keytune.STARTER) as network:
        prompt = App(network, starter.tokenizer, typist_of(starter)).prompt(Query(text, typed))
    assert [*prompt.context, *prompt.question] == [1, *plain.encode(question)]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("first line\nsecond line. still, all of it", "second line. still, all of it"),
        ("a " * 20 + "stop. the last sentence, whole", "the last sentence, whole"),
        ("a " * 20 + ", two clauses, that fit", "two clauses, that fit"),
        ("a " * 20 + "one two three four five", "one two three four five"),
        ("a," * 100_000 + "b", "a," * 34 + "b"),
        ("x" * 145, ""),
    ],
    ids=range(6),
)
def test_a_long_context_is_cut_as_the_keyboard_cuts_it(text, kept):
    assert trim_context(text) == kept


def test_typed_letters_are_corrected_and_capitals_respected():
    assert words("I like", typed="teh")[0] == "the"
    assert {word[0].isupper() for word in words("I like", typed="Teh")} == {True}
    assert {word.isupper() for word in words("", typed="OK")} == {True}


def test_suggestions_are_distinct_words_without_punctuation():
    for text in ("", "how are", "thank you very much", "<XBU>"):
        found = words(text)
        assert 1 <= len(found) == len(set(found)) <= 3
        assert all(word.replace("'", "").replace("-", "").isalnum() for word in found)


def test_a_correction_and_its_probability_match_llama_cpp():
    prompt = [1, *plain.encode("I like <XBU><CHAR_T><CHAR_E><CHAR_H><XBC>")]
    probabilities = torch.tensor(llama_cpp_logits(keytune.STARTER, prompt)[-1]).softmax(0)
    best = keytune.predict("I like", typed="teh")[0]
    assert best.probability == pytest.approx(probabilities[plain.piece_to_id("the▁")].item(), abs=0.03)


@pytest.mark.parametrize("word", ["don't", "can't", "didn't", "isn't", "doesn't"])
def test_a_word_spelled_as_typed_comes_first_with_its_apostrophe(word):
    """The app weighs a beam by its place, so `Don't` ties with `don't` whenever it is searched at all."""
    assert words("I", typed=word.replace("'", ""))[0].lower() == word


def test_a_predictor_answers_each_prompt_as_if_it_were_the_first():
    prompts = [("I like", "Teh"), ("see you", ""), ("\N{SNOWMAN}" * 60, "a" * 40), ("I like", "teh")]
    with keytune.Predictor(keytune.STARTER) as predictor:
        for text, typed in prompts:
            assert predictor.predict(text, typed=typed) == keytune.predict(text, typed=typed)
    with pytest.raises(keytune.InputError, match="closed"):
        predictor.predict("see you")


def test_what_cannot_be_asked_is_refused(tmp_path):
    with pytest.raises(keytune.InputError, match="letters a to z"):
        keytune.predict("hello", typed="a" * 49)
    path = random_llama(tmp_path / "m.gguf", metadata={"keyboardlm.features": ("inverted_space", STRING)})
    with pytest.raises(keytune.InputError, match="no autocorrect"):
        keytune.predict("hello", model=path, typed="abc")


def test_what_has_no_letters_gets_no_suggestion_and_none_is_no_letters():
    with keytune.Predictor(keytune.STARTER) as predictor:
        assert [predictor.predict("at", typed=typed) for typed in ("42", "🙂", "да")] == [[], [], []]
        assert predictor.predict("at", typed=None) == predictor.predict("at") != []


def test_distinct_gives_three_words_with_the_typed_among_them_and_the_apps_choice_first():
    fewer = 0
    with keytune.Predictor(keytune.STARTER) as predictor:
        for typed in ["", "t", "I", "the", "teh", "people", "Tomorrow", "because", "xqzt", "don't"]:
            plain = predictor.predict("and then", typed=typed)
            distinct = predictor.predict("and then", typed=typed, distinct=True)
            words = {suggestion.word.lower() for suggestion in distinct}
            assert (len(words), not typed or typed.lower() in words, distinct[0]) == (3, True, plain[0])
            fewer += len({suggestion.word.lower() for suggestion in plain}) < 3
    assert fewer


def test_a_blocked_word_is_never_shown_and_the_bar_stays_full():
    block = ["good", "SORRY", "thank*"]
    contexts = "", "Have a", "sounds", "I am so", "that is"
    starts = "", "g", "Goo", "goid", "good", "GOOD", "sor", "sorty", "tha", "thanks"
    changed = 0
    with keytune.Predictor() as predictor:
        for context, typed in product(contexts, starts):
            free = predictor.predict(context, typed=typed)
            shown = predictor.predict(context, typed=typed, block=block)
            allowed = [each.word for each in free if not re.fullmatch("(?i)good|sorry|thank.*", each.word)]
            assert not any(re.fullmatch("(?i)good|sorry|thank.*", each.word) for each in shown)
            assert (len(shown), shown[0].word) == (len(free), (allowed or [shown[0].word])[0])
            if free[0].word not in allowed:
                assert not any(each.autocorrects for each in shown)
            changed += shown != free
    assert changed > 30


def test_the_space_bar_neither_puts_in_a_blocked_word_nor_replaces_one():
    def first(*block):
        best = keytune.predict("I like", typed="teh", block=block)[0]
        return best.word == "the", best.autocorrects

    assert (first("that"), first("the"), first("teh")) == ((True, True), (False, False), (True, False))


def test_neither_the_dictionary_nor_a_wider_search_brings_a_blocked_word_back():
    assert "Wexcombe" not in words("to", typed="Wexcombe", dictionary=["Wexcombe"], block=["wexcombe"])
    shown = [word.lower() for word in words("Have a", typed="goo", distinct=True, block=["good"])]
    assert (len(set(shown)), "goo" in shown, "good" in shown) == (3, True, False)


def test_the_blacklist_has_each_spelling_that_the_app_could_show():
    with keytune.Predictor() as predictor:
        found = predictor.blacklist(["McCoy", "hate*"], ["a hater of hats, McCoy\u2019s", "the McCoys"])
        assert [predictor.offers(word) for word in ("eric", "Snorkelwood", "Eric Smith")] == [
            True,
            False,
            False,
        ]
    assert found[:3] == ["hate", "Hate", "HATE"]
    assert {"mccoy", "Mccoy", "McCoy", "MCCOY", "McCoy's", "hater", "Hater"} < set(found)
    assert {"hates", "hated"} < set(found)  # in no message
    assert not {"hats", "McCoys", "hate*"} & set(found)

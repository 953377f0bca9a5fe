"""Typos, taps, a person's own words, and what is held out."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from factory import STRING, random_llama
from keytune import STARTER, Correction, Example
from keytune.corpus.corpus import Corpus
from keytune.data.batch import Question, Window
from keytune.data.packing import packed
from keytune.data.split import hold_out
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.app.layout import KEY, Layout, keys_of
from keytune.keyboard.rows.asked_line import AskedLine, asked_in_full
from keytune.keyboard.rows.glossaries import Glossaries
from keytune.keyboard.rows.trigrams import Trigrams
from keytune.keyboard.words.typos import mend_typos
from keytune.model import open_model
from references import Stored


@pytest.fixture(scope="module")
def starter():
    with open_model(STARTER) as model:
        yield model


def entries_of(model, examples, learned=0):
    corpus = Corpus(model.tokenizer, model.keyboard)
    for place, example in enumerate(examples):
        corpus.add(example, place < learned)
    return corpus.oldest_first()


def letters_of(model, question):
    return "".join(model.tokenizer.pieces[token][-2].lower() for token in question.prompt[1:-1])


@pytest.mark.parametrize(
    ("locale", "layout", "letter", "beside"),
    [
        (None, "auto", "t", "ry"),
        ("de-AT", "auto", "t", "rz"),
        ("fr_CA", "qwerty", "w", "qe"),
        ("fr", "auto", "z", "ae"),
    ],
)
def test_typos_fall_on_the_layouts_neighbouring_keys(starter, locale, layout, letter, beside):
    typist, rng = typist_of(starter, locale, layout), np.random.default_rng(0)
    typed = Counter(letters_of(starter, typist.mistyped(0, letter, rng, as_taps=False)) for _ in range(600))
    hit, *misses = (key for key, _ in typed.most_common(3))
    assert (hit, set(misses)) == (letter, set(beside))
    assert 0.8 < typed[hit] / 600 < 0.95


def test_a_tap_is_shared_by_the_area_under_the_finger():
    layout, (g, h) = Layout("qwerty"), keys_of("gh")
    taps = layout.centres[g] + np.array([[0, 0], [0.5, 0], [0.5 - 0.146, 0]]) * KEY
    segment = (np.pi / 3 - np.sin(2 * np.pi / 3) / 2) / np.pi  # of a disc, cut at half its radius
    expected = np.array([[1, 0], [0.5, 0.5], [1 - segment, segment]])
    assert layout.shares(taps)[:, [g, h]] == pytest.approx(expected, abs=0.03)
    assert layout.shares(np.array([[0.5, 1.0]])).argmax() == keys_of("v")[0]  # on the space bar


@pytest.mark.parametrize("linear", [False, True])
def test_taps_are_fed_as_the_keyboard_feeds_them(tmp_path, linear):
    features = (
        "inverted_space xbu_char_autocorrect_v1 char_embed_mixing_v1"
        + linear * " experiment_linear_208_209_210"
    )
    path = random_llama(tmp_path / "m.gguf", metadata={"keyboardlm.features": (features, STRING)})
    rows, (x, y) = Stored(path).weights["token_embd.weight"], (0.2, 0.125)  # between w and e
    with open_model(path) as model:
        question = typist_of(model).recorded(0, Correction("", "w", "we", taps=((x, y),)))
        w, e = (rows[model.tokenizer.ids[piece]] for piece in ("<CHAR_W>", "<CHAR_E>"))
    fed = rows[question.prompt] + question.offsets
    assert fed[1] == pytest.approx(
        rows[210] + x * rows[208] + y * rows[209] if linear else (w + e) / 2, abs=0.02
    )
    assert not question.offsets[[0, -1]].any()


@pytest.mark.parametrize("lines", [0, 1, 200])
def test_phrases_are_counted_within_lines_and_not_in_their_context(lines):
    rng, ids = np.random.default_rng(0), np.array([0, 1, 7, 262_143], np.int32)
    written = [Window(rng.choice(ids, rng.integers(1, 9)), rng.integers(3)) for _ in range(lines)]

    def threes(tokens):
        return [tuple(tokens[max(0, end - 2) : end + 1]) for end in range(len(tokens))]

    expected = Counter(three for line in written for three in threes(line.tokens)[line.lead :])
    for tokens in [rng.choice(ids, 40), *(line.tokens for line in written[:20])]:
        assert Trigrams(written).counts(tokens).tolist() == [expected[three] for three in threes(tokens)]


def test_an_example_without_a_time_follows_those_that_arrived_before_it(starter):
    examples = [
        Example("a"),
        Example("c", time=20),
        Example("b", time=10),
        Example("d"),
        Example("e", time=30),
    ]
    assert "".join(entry.example.text for entry in entries_of(starter, examples)) == "abcde"


@pytest.mark.parametrize(
    ("count", "learned", "held"), [(99, 0, 0), (100, 0, 50), (1000, 0, 120), (1000, 860, 70), (1000, 901, 0)]
)
def test_the_newest_examples_that_were_never_learned_are_held_out(starter, count, learned, held):
    split = hold_out(entries_of(starter, [Example("hi", time=n) for n in range(count)], learned))
    assert [entry.example.time for entry in split.train + split.validation + split.test] == list(range(count))
    assert len(split.held_out) == held


def test_a_learned_example_is_not_held_out_even_if_it_is_the_newest(starter):
    split = hold_out(entries_of(starter, [Example("hi", time=-n) for n in range(300)], learned=100))
    assert {entry.example.time for entry in split.held_out} == set(range(-149, -99))


@pytest.mark.parametrize(
    ("evidence", "mended"),
    [
        ([Correction("I", "Recieve", "Receive")] * 2, True),
        (["did you recieve it", "*receive"] * 2, True),
        ([Correction("I", "recieve", "receive")], False),
        (
            [Correction("I", "recieve", "receive"), Correction("I", "recieve", "recieve", importance=3)] * 2,
            False,
        ),
    ],
)
def test_a_typo_that_is_often_corrected_is_mended_where_it_slipped_through(starter, evidence, mended):
    entries = entries_of(starter, [*evidence, "Recieve it, or recieve this"])
    line = mend_typos(entries, starter.tokenizer)[-1].lines[0]
    assert starter.tokenizer.decode(line.tokens.tolist()).lower().count("receive") == 2 * mended


def test_a_word_that_was_corrected_to_another_stays_a_word(starter):
    entries = entries_of(starter, [*[Correction("", "then", "than")] * 3, "see you then"])
    assert mend_typos(entries, starter.tokenizer)[-1].example.text == "see you then"


def test_another_lines_first_word_that_fits_no_row_is_not_asked(starter):
    """Packing would wait for it for ever, and give empty rows meanwhile."""
    link = Question(0, starter.tokenizer.encode(""), starter.tokenizer.encode("x7q/" * 14))
    line = Window(starter.tokenizer.encode("see you soon"))
    glossaries = Glossaries(starter, ["Amara"], [], 64, np.random.default_rng(0))
    assert len(link.answer) > glossaries.room
    (row,) = islice(glossaries.rows([AskedLine(line, [], link)]), 5)
    assert row[-1].tokens is line.tokens
    with pytest.raises(ValueError, match="longer than a row"):
        next(packed([Window(link.answer)], glossaries.room))


@pytest.mark.parametrize("room", [8, 20, 40, 64])
def test_every_group_is_asked_in_one_row_as_far_as_it_fits(room):
    rng = np.random.default_rng(room)
    line = Window(np.arange(8, dtype=np.int32))
    groups = [
        [Question(number, np.zeros(size, np.int32), line.tokens[:1]) for size in rng.integers(1, 20, count)]
        for number, count in enumerate(rng.integers(1, 4, 100))
    ]
    rows = [asked.in_one(room) for asked in asked_in_full(line, groups, room)]
    assert max(row.size for row in rows) <= room
    for number, group in enumerate(groups):
        sizes = [question.size for question in group]
        fitting = [size for size, end in zip(sizes, np.cumsum(sizes), strict=True) if end <= room - 8]
        in_rows = ([question.size for question in row.questions if question.fork == number] for row in rows)
        assert [*filter(None, in_rows)] == [*filter(None, [fitting])]

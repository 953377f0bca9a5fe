"""That pretraining trains on the very prompts which the keyboard sends."""

import re
from collections import Counter

import numpy as np
import pytest
import sentencepiece

from engine_driver import moved_weights, network_of
from factory import MESSAGES, TOKENIZER
from keytune.data.batch import Batch
from keytune.keyboard.app.features import layout_of, typist_of
from keytune.keyboard.app.layout import keys_that_arrive
from keytune.model import open_model
from keytune.pretraining.dataset import PretrainDataset
from keytune.pretraining.script import Script
from keytune.pretraining.text import Text

CONTEXT = 256
LINES = [*MESSAGES * 3, *["ein Café für dich"] * 150]
plain = sentencepiece.SentencePieceProcessor(model_proto=TOKENIZER)


@pytest.fixture(scope="module")
def epoch(models, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "text"
    path.write_text("".join(f"{line}\n" for line in LINES), "utf-8")
    with (
        open_model(models("plain")) as model,
        network_of(models("plain"), moved_weights(models("plain"))) as network,
    ):
        dataset = PretrainDataset(
            Text(path, [], 0), model, Script(True, True), layout_of(model, None, "qwerty"), CONTEXT
        )
        return list(dataset.rows(network, np.random.default_rng(0)).make_block(0))


@pytest.fixture(scope="module")
def prompts(epoch):
    """The text that each scored place sees after BOS."""
    batch = Batch.of(epoch, CONTEXT, 1)
    tokens, _ = batch.fed()
    visible = batch.visible()
    seen = (tokens[row][visible[row, place]].tolist() for row, place in np.argwhere(batch.scored))
    return [
        "".join(map(plain.id_to_piece, ids[1:])).replace("▁", " ").replace("<0x0A>", "\n") for ids in seen
    ]


def asked(epoch):
    """Each question's letters and its answer."""
    for question in (question for row in epoch for window in row for question in window.questions):
        letters = "".join(re.findall("<CHAR_(.)>", plain.decode(question.prompt.tolist()))).lower()
        yield letters, plain.decode(question.answer.tolist()).removesuffix("<XEC>").strip()


def test_every_token_of_the_text_is_a_target_once(epoch):
    """But for a first word after a glossary, which is asked once more without the line ends."""
    scored = Counter(t for row in epoch for window in row for t in window.tokens[window.lead :].tolist())
    written = Counter(token for line in LINES for token in plain.encode(f"{line} "))
    assert not written - scored
    assert (scored - written).total() < 0.03 * written.total()


def test_a_first_word_is_asked_after_a_lone_space_and_after_a_glossary_alone(prompts):
    assert prompts.count(" ") > 0.3 * len(LINES)
    assert any(re.fullmatch(r"\(Glossary: [^()]+\) ", prompt) for prompt in prompts)


def test_glossaries_come_in_every_length(prompts):
    found = (re.match(r"\(Glossary: ([^()]+)\)\n\n\S", prompt) for prompt in prompts)
    lengths = {len(match[1].split(", ")) for match in found if match}
    assert min(lengths) == 1
    assert lengths & set(range(8, 21))
    assert max(lengths) >= 30


def test_words_are_begun_mistyped_and_typed_well(epoch):
    questions = [(letters, word.lower()) for letters, word in asked(epoch) if letters and word.isascii()]
    kinds = Counter(
        "well" if typed == word else "begun" if word.startswith(typed) else "slip"
        for typed, word in questions
    )
    assert min(kinds[kind] for kind in ("well", "begun", "slip")) > 0.05 * len(questions)


def test_a_wrong_key_touches_the_right_one(models):
    with open_model(models("starter")) as model:
        typist, rng = typist_of(model), np.random.default_rng(0)
    typed = {typist.letters_in(typist.with_wrong_keys(0, "g", rng, as_taps=False)) for _ in range(100)}
    assert typed == set("tyfhcvb")


def test_an_accented_word_is_asked_as_the_app_garbles_it_and_on_plain_keys(epoch):
    typed = Counter(letters for letters, word in asked(epoch) if word == "Café")
    assert typed["cafe"]
    assert typed["caf"]
    assert len({letters for letters, word in asked(epoch) if word == "für" and len(letters) == 2}) > 2


@pytest.mark.parametrize(
    ("typed", "arriving"),
    [("don't", "dont"), ("für", "f?"), ("möchte", "mhte?"), ("café", "caf"), ("über", "er?"), ("ü", "")],
)
def test_what_arrives_of_an_accented_word(typed, arriving):
    assert "".join("?" if key is None else chr(ord("a") + key) for key in keys_that_arrive(typed)) == arriving

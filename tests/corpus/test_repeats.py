"""Text that repeats itself: copies prove no gain, habits do, and neither breaks a run."""

import random

import numpy as np
import pytest

import keytune
from factory import MESSAGES, random_llama
from jobs import NO_HEAD, TINY
from keytune import Correction
from keytune.corpus.corpus import Corpus
from keytune.data.split import hold_out
from keytune.model import open_model
from references import Stored

PHRASE = "ok see you soon"
HUNDRED = [*MESSAGES[:90], *(f"ok {number}" for number in range(10))]
random.Random(0).shuffle(HUNDRED)


def split_of(examples, learned=0):
    with open_model(keytune.STARTER) as model:
        corpus = Corpus(model.tokenizer, model.keyboard)
    for place, example in enumerate(examples):
        corpus.add(example, place < learned)
    return hold_out(corpus.oldest_first())


def texts(entries):
    return [" ".join(entry.example.text.lower().split()) for entry in entries]


@pytest.mark.parametrize(
    "examples",
    [
        HUNDRED * 5,
        [line for line in HUNDRED for _ in range(5)],
        random.Random(0).sample(HUNDRED * 5, 500),
        [*HUNDRED, *(line.upper().replace(" ", "  ") for line in HUNDRED)],
        [*HUNDRED, *HUNDRED[:30]],
    ],
    ids=["five files", "in a row", "shuffled", "respelled", "overlapping"],
)
def test_no_copy_crosses_the_split(examples):
    split = split_of(examples)
    measured = texts(split.validation + split.test)
    assert len(measured) == len(set(measured)) == 50
    assert set(measured).isdisjoint(texts(split.train))
    assert sorted(entry.place for entry in split.train + split.held_out) == list(range(len(examples)))


def test_a_correction_that_was_posted_twice_is_a_copy():
    corrections = [Correction(line, "teh", "the") for line in MESSAGES[:100]]
    assert [entry.place for entry in split_of(corrections * 2).test] == list(range(66, 100))


def test_a_short_phrase_that_is_typed_again_and_again_is_fair_evidence():
    split = split_of([text for line in MESSAGES[:100] for text in (line, PHRASE)])
    assert (texts(split.test).count(PHRASE), PHRASE in texts(split.train)) == (17, True)


def test_a_copy_of_a_learned_example_is_nothing_new():
    assert split_of(MESSAGES + MESSAGES[:150], learned=len(MESSAGES)).held_out == []


@pytest.mark.slow
def test_five_copies_of_a_text_are_judged_on_what_it_had_not_seen(models, out):
    events = []
    settings = TINY | NO_HEAD | {"steps": 20}
    report = keytune.tune(
        HUNDRED * 5, model=models("plain"), output=out, settings=settings, on_event=events.append
    )
    assert (report.examples, report.held_out) == (500, 34)
    unseen = keytune.evaluate(HUNDRED[66:], model=models("plain"), against=models("plain"))
    assert report.figures["loss"].before == pytest.approx(unseen.loss, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "examples",
    [[PHRASE] * 300, ["hello"] * 600],
    ids=["phrase", "word"],
)
def test_one_text_over_and_over_is_learned(out, examples):
    report = keytune.tune(examples, output=out)
    assert report.accepted, report.reason
    assert report.figures["loss"].relative < -0.5


@pytest.mark.slow
def test_a_base_that_is_already_certain_of_the_text_gets_a_verdict(models, tmp_path, out):
    with open_model(models("plain")) as plain:
        (token,) = plain.tokenizer.encode("the")
    weights = Stored(models("plain")).weights
    embeddings = weights["token_embd.weight"].copy()
    head = np.zeros_like(weights["output.weight"])
    embeddings[:, 0] = 50
    head[token, 0] = 6
    base = random_llama(
        tmp_path / "base.gguf", tensors={"token_embd.weight": embeddings, "output.weight": head}
    )
    report = keytune.tune(["the"] * 100, model=base, output=out, settings=TINY | {"steps": 4})
    assert report.figures["loss"].before < 1e-6
    assert "not clearly better" in report.reason

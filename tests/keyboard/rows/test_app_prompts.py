"""That a run trains on the very prompts which the keyboard sends."""

import numpy as np
import pytest
import torch

from engine_driver import busy_adapter, loss_and_gradients, network_of
from factory import MESSAGES
from keytune import FIRST_STARTER, STARTER, Settings
from keytune.data.batch import Batch, Opening, Question, Window
from keytune.engine.sampling import sample_lines
from keytune.keyboard.app.cuts import as_the_app_cuts
from keytune.keyboard.figures.lexicon import Lexicon
from keytune.keyboard.presets import practice_for
from keytune.keyboard.rows.asked_line import AskedLine
from keytune.keyboard.rows.glossaries import Glossaries
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.word_lists import WordLists
from keytune.keyboard.words.counts import WordCounts
from keytune.model import open_model
from references import TorchLlama, pieces_of, relative_error

plain = pieces_of(STARTER)


@pytest.fixture(scope="module")
def starter():
    with open_model(STARTER) as model:
        yield model


def asked_line(model, text):
    questions = Questions(
        practice_for(Settings(), model),
        0.2,
        model.tokenizer,
        None,
        WordCounts([]),
        [],
        WordLists(),
        np.random.default_rng(0),
    )
    window = Window(model.tokenizer.encode(text))
    return AskedLine(window, [], questions.first_word(window))


def prompts_in(row):
    """The tokens that each scored place sees, each with its target."""
    batch = Batch.of([row], 64, 1)
    tokens, _ = batch.fed()
    for place in np.flatnonzero(batch.scored[0]):
        yield tokens[0][batch.visible()[0, place]].tolist(), batch.targets[0, place]


def test_a_first_word_is_trained_after_a_lone_space(starter):
    prompts = [*prompts_in([asked_line(starter, "see you").in_one(64)])]
    assert ([1, *plain.encode(" ")], plain.piece_to_id("see▁")) in prompts


def test_a_line_is_trained_after_a_glossary_as_the_keyboard_writes_it(starter):
    glossaries = Glossaries(starter, ["Moss"], ["Moss", "fern"], 64, np.random.default_rng(0))
    rows = [row for _ in range(20) for row in glossaries.rows([asked_line(starter, "see you")])]
    prompts = [prompt for row in rows for prompt in prompts_in(row)]
    assert ([1, *plain.encode("(Glossary: Moss, fern) ")], plain.piece_to_id("see▁")) in prompts
    assert ([1, *plain.encode("(Glossary: Moss, fern)\n\nsee ")], plain.piece_to_id("you▁")) in prompts


def test_a_long_line_is_trained_in_the_parts_that_the_keyboard_shows(starter):
    first = "Well I went to the shop today. It was closed, so I walked home again through the rain. "
    text = first + "Then I slept " + "on and " * 12 + "on "
    parts = [*as_the_app_cuts(Window(starter.tokenizer.encode(text)), starter.tokenizer)]
    scored = [token for part in parts for token in part.tokens[part.lead :]]
    assert scored == plain.encode(text)
    contexts = [plain.decode(part.tokens[: part.lead].tolist()).strip() for part in parts]
    assert contexts[:4] == ["", "It was closed, so I walked home again through", "", "on and on and on"]


def test_after_a_glossary_the_anchor_is_the_base_without_it(models):
    path = models("plain")
    adapter = busy_adapter(path)
    glossary, line, prompt, answer = map(np.int32, ([9, 40, 41, 7], [300, 301, 302], [20, 21], [400, 401]))
    question = Question(1, prompt, answer, anchor=0.5, weight=3)
    window = Window(line, questions=(question,), anchor=0.25, opening=Opening(4, 7, 4))
    _, gradients = loss_and_gradients(path, adapter, [[Window(glossary, lead=4), window]], 24)

    tuned = TorchLlama(path, adapter)
    losses = []
    for fed, targets, anchor, weight in [
        (line[:-1], line, 0.25, 1),
        ([*line[:1], *prompt, *answer[:-1]], answer, 0.5, 3),
    ]:
        logits = tuned.logits([1, *glossary, *fed])[-len(targets) :]
        base = TorchLlama(path).logits([1, *fed])[-len(targets) :].softmax(-1)
        wanted = torch.eye(logits.shape[-1]).double()[targets.tolist()].lerp(base, anchor)
        losses.append(weight * torch.nn.functional.cross_entropy(logits, wanted, reduction="none"))
    expected = torch.autograd.grad(torch.cat(losses).mean(), tuned.parameters)
    assert (
        max(relative_error(ours, its.numpy()) for ours, its in zip(gradients, expected, strict=True)) < 1e-3
    )


@pytest.mark.parametrize(
    ("path", "count"), [(FIRST_STARTER, 1000), (STARTER, 2000)], ids=["first", "default"]
)
def test_the_lexicon_has_the_languages_common_words_and_not_a_persons(path, count):
    with open_model(path) as starter, network_of(path) as network:
        lines = sample_lines(network, starter.tokenizer, 128, np.random.default_rng(0), lambda: None)
        words = Lexicon(network, starter.tokenizer, lines, lambda: None).words(count)
    assert len(words) == len(set(words)) == count
    assert {"the", "you", "because", "people", "morning"} <= set(words)
    assert "allotment" in " ".join(MESSAGES)
    assert "allotment" not in words

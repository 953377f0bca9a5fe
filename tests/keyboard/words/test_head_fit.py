"""Fitting the head: that it gets near the optimum, and that a later fit repeats no work."""

import numpy as np
import pytest
import torch

from engine_driver import BOS, network_of, random_rows
from factory import MESSAGES
from keytune import STARTER
from keytune.engine.passes import StatesPass
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.word_choice import NewWord, Threat, WordChoice
from keytune.keyboard.words import head_fit
from keytune.keyboard.words.head_inputs import HeadInputs
from keytune.keyboard.words.new_words import NewWordLessons
from keytune.model import open_model
from references import TorchLlama, relative_error


def test_the_rows_are_as_good_as_those_of_pytorchs_lbfgs():
    rng = np.random.default_rng(0)
    states = rng.normal(0, 1, (4000, 32)).astype(np.float32)
    now = rng.uniform(0, 0.01, (4000, 6)).astype(np.float32)
    others = 1 - now.sum(-1, keepdims=True)
    wanted = now.copy()
    for token in range(6):
        taught = slice(20 * token, 20 * token + 20)
        states[taught, token] += 5
        wanted[taught] = np.eye(6)[token]
    aims = head_fit._Aims(now, wanted, others, np.ones_like(others))
    ours = head_fit._solve(states, states[:0], aims, lambda: None)

    def objective(rows):
        changes = torch.tensor(states).double() @ rows.T
        totals = torch.tensor(others[:, 0]) + (torch.tensor(now) * changes.exp()).sum(-1)
        return (
            totals.log().sum() - (torch.tensor(wanted) * changes).sum() + changes.square().mean(0).sum() / 2
        )

    best = torch.zeros(6, 32, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([best], max_iter=200, line_search_fn="strong_wolfe")

    def closure():
        optimiser.zero_grad()
        (value := objective(best)).backward()
        return value

    optimiser.step(closure)
    assert objective(best) < -100
    assert objective(torch.tensor(ours).double()).item() == pytest.approx(objective(best).item(), rel=0.01)


def test_states_come_in_the_windows_order_and_only_new_windows_are_computed(models, monkeypatch):
    reference = TorchLlama(models("grouped"))
    first, second, third, fourth = random_rows([[100, 60, 20, 12]])[0]
    computed = []
    run = StatesPass.run
    monkeypatch.setattr(StatesPass, "run", lambda self, batch: computed.append(batch) or run(self, batch))
    with network_of(models("grouped")) as network:
        inputs = HeadInputs(network, BOS, lambda: None)
        inputs.of([first, second, third])
        computed.clear()
        windows = [third, fourth, first]
        places = inputs.of(windows)
    assert [batch.scored.sum() for batch in computed] == [fourth.scored_places]
    expected = [reference.logits([BOS, *w.tokens[:-1]])[w.lead :].numpy() for w in windows]
    head = reference.weights["output.weight"].numpy()
    assert relative_error(places.states @ head.T, np.concatenate(expected)) < 1e-4
    assert places.targets.tolist() == [token for w in windows for token in w.tokens[w.lead :]]


def test_defending_a_word_adds_lessons_and_keeps_the_others():
    choice = WordChoice([NewWord("flumbrix", range(3, 9))])
    with open_model(STARTER) as model:
        lines = [model.tokenizer.encode(text) for text in MESSAGES[:20]]
        neighbours = {"flumbrix": ["flute", "plumber"]}
        lessons = NewWordLessons(
            neighbours, lines, model.tokenizer, typist_of(model), np.random.default_rng(0)
        )
        before = lessons.for_choice(choice)
        after = lessons.for_choice(choice.defending([Threat("flute", "flumbrix")], []))
        assert set(model.tokenizer.encode("flute")) <= set(after.tokens)
    assert set(map(id, before.windows)) < set(map(id, after.windows))

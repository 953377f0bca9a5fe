"""That the proof by typing reaches words which are not spelled like the new one."""

import keytune
from keytune.keyboard.app.app import open_app
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.words import lookalikes
from keytune.model import open_model
from typed_by_torch import TorchKeyboard


def test_a_word_that_the_model_takes_for_the_new_one_is_found_however_it_is_spelled(monkeypatch):
    """The base stands in for a fitted model, and a word that it puts in another's place for a new one."""
    monkeypatch.setattr(lookalikes, "_NEAREST", 2)
    new = TorchKeyboard(keytune.STARTER).replacement("I", "rgink")
    assert new == "think"
    with (
        open_model(keytune.STARTER) as model,
        open_app(keytune.STARTER, typist_of(model), 1) as app,
    ):
        known = ["thing", "thin", "house", "rgink", "water"]
        found = lookalikes.Lookalikes([new], known, model.tokenizer, lambda: "I")
        assert "rgink" not in found.type_on(app, [new]).replaced
        found.widen(app)
        assert found.of[new][2:] == ["rgink"]
        assert found.type_on(app, [new]).replaced["rgink"] == new

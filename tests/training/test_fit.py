"""When `fit` validates, which step it keeps, and when it stops early."""

import numpy as np
import pytest

from keytune import EvalEvent, Settings
from keytune.data.batch import Window
from keytune.events import ignore
from keytune.ggml.device import Device
from keytune.keyboard.presets import AUTO
from keytune.model import open_model
from keytune.training.checkpoint import Checkpoint
from keytune.training.clock import Clock
from keytune.training.fit import Stage, fit
from keytune.training.plan import VALIDATE_AT, Plan
from keytune.training.recipe import make_recipe
from keytune.training.setup import Setup, create_learner, create_network
from keytune.training.stream import Sampler, Stream


class ScriptedValidator:
    """It gives the losses that a test asks for, and notes the weights at each."""

    def __init__(self, network, losses):
        self.network = network
        self.losses = iter(losses)
        self.weights = {}

    def validate(self, step):
        self.weights[step] = self.network.adapter().arrays()
        return EvalEvent(step=step, loss=next(self.losses), loss_before=9)


@pytest.mark.parametrize(
    ("losses", "early_stopping", "validated", "kept"),
    [
        ([4, 3, 2, 1], True, [4, 6, 8, 10], 10),
        ([4, 3, 3.1, 3.2], True, [4, 6, 8, 10], 6),
        ([4, 5, 3, 3.001], True, [4, 6, 8, 10], 10),  # within the noise, the later step wins
        ([4, 4.012, 4.012, 4.008], True, [4, 6, 8, 10], 10),  # as on a writer who is near the base
        ([4, 5, 6, 1], True, [4, 6, 8], 4),
        ([4, 5, 6, 1], False, [4, 6, 8, 10], 10),
    ],
)
def test_the_best_validated_step_is_kept(models, losses, early_stopping, validated, kept):
    rng = np.random.default_rng(0)
    rows = Stream(lambda _: iter([[Window(rng.integers(4, 4096, 8, np.int32))]]), Sampler(rng))
    with open_model(models("plain")) as model, Device(1) as device:
        recipe = make_recipe(AUTO, Settings(batch=1, context=8, rank=2), model)
        network = create_network(device, model, recipe, rng)
        learner = create_learner(network, recipe, Clock(), ignore)
        setup = Setup(model, recipe, network, learner, Clock(), Checkpoint(None, ""), ignore)
        validator = ScriptedValidator(network, losses)
        stage = Stage(
            rows, validator=validator, validate_at=VALIDATE_AT, keep_best=True, early_stopping=early_stopping
        )
        state = setup.new_state(Plan(first_steps=10), rows, None, [])
        fit(setup, stage, state)
        assert (list(validator.weights), state.step, state.cut_short) == (validated, validated[-1], False)
        np.testing.assert_equal(network.adapter().arrays(), validator.weights[kept])

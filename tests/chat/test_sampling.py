"""The choice of a token, against transformers."""

import numpy as np
import pytest
import torch
from transformers import TemperatureLogitsWarper, TopPLogitsWarper

from keytune import ModelError, Sampling
from keytune.chat.sampling import Sampler

LOGITS = np.random.default_rng(0).normal(0, 1.5, 30).astype(np.float32)
DRAWS = 5000


@pytest.mark.parametrize(("temperature", "top_p"), [(1, 1), (0.5, 1), (1, 0.6), (2, 0.5), (0.7, 0.9), (1, 0)])
def test_tokens_are_drawn_with_transformers_probabilities(temperature, top_p):
    scores = TemperatureLogitsWarper(float(temperature))(None, torch.tensor(LOGITS[None]))
    expected = TopPLogitsWarper(top_p)(None, scores).softmax(-1)[0].numpy()
    sampler = Sampler(Sampling(temperature=temperature, top_p=top_p, seed=0))
    shares = np.bincount([sampler.choose(LOGITS) for _ in range(DRAWS)], minlength=len(LOGITS)) / DRAWS
    assert not shares[expected == 0].any()
    assert shares == pytest.approx(expected, abs=0.02)


@pytest.mark.filterwarnings("error")
def test_the_least_temperature_takes_the_likeliest_token():
    assert Sampler(Sampling(temperature=5e-324, top_p=0.5)).choose(LOGITS) == LOGITS.argmax()


def test_logits_that_are_no_numbers_are_the_models_fault():
    with pytest.raises(ModelError, match="unusable"):
        Sampler(Sampling()).choose(LOGITS * np.nan)

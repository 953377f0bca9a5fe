"""One growing text, against transformers."""

from contextlib import closing, contextmanager

import numpy as np
import pytest
import torch

import keytune
from foreign_models import FAMILIES, hub_llama
from keytune.engine import decoder as module
from keytune.engine.decoder import Decoder
from keytune.engine.network import Network
from keytune.ggml.device import Device
from keytune.model import open_model
from references import relative_error

TOKENS = np.random.default_rng(0).integers(3, 500, 1100).tolist()


def pulled(folder, family="llama"):
    model = hub_llama(folder / "hub", family=family, max_position_embeddings=2048, initializer_range=0.1)
    return keytune.pull(folder / "hub", output=folder / "model.gguf", output_type="f32"), model


@contextmanager
def decoding(path):
    with open_model(path) as opened, Device(1) as device:
        network = Network(device, opened.file, opened.shape)
        with closing(Decoder(network)) as decoder:
            yield decoder


def go_on():
    pass


@pytest.mark.parametrize(
    ("family", "kernels"), [*((family, "") for family in FAMILIES), ("gemma3_text", "portable")]
)
def test_the_logits_are_transformers_as_a_text_grows_forks_and_shrinks(
    tmp_path, monkeypatch, family, kernels
):
    monkeypatch.setenv("KEYTUNE_KERNELS", kernels)
    path, model = pulled(tmp_path, family)
    fork = TOKENS[:100] + TOKENS[700:]
    texts = [*(TOKENS[:end] for end in (1, 2, 5, 255, 256, 257, 257, 700, 1100, 40)), fork, TOKENS[1:30]]
    with decoding(path) as decoder, torch.no_grad():
        for text in texts:
            expected = model(torch.tensor([text]), logits_to_keep=1).logits[0, -1].numpy()
            assert relative_error(decoder.logits(text, go_on), expected) < 2e-4, len(text)


def test_only_new_tokens_are_computed_and_the_cache_follows_the_text(tmp_path, monkeypatch):
    fed, feed = [], module._Cache.feed

    def counted(cache, tokens, start):
        fed.append((len(tokens), cache.room))
        return feed(cache, tokens, start)

    def cost_of(tokens):
        fed.clear()
        decoder.logits(tokens, go_on)
        return sum(count for count, _ in fed), fed[-1][1]

    monkeypatch.setattr(module._Cache, "feed", counted)
    with decoding(pulled(tmp_path)[0]) as decoder:
        assert cost_of(TOKENS[:250]) == (250, 256)
        assert cost_of(TOKENS[:1100]) == (850, 2048)
        assert cost_of(TOKENS[:1100]) == (1, 2048)
        assert cost_of([*TOKENS[:30], 1, 2]) == (2, 256)


def test_a_prompt_can_be_given_up_halfway(tmp_path):
    path, model = pulled(tmp_path)
    checks = []

    def cancel_the_second():
        checks.append(1)
        if len(checks) == 2:
            raise keytune.Cancelled

    with decoding(path) as decoder, torch.no_grad():
        with pytest.raises(keytune.Cancelled):
            decoder.logits(TOKENS, cancel_the_second)
        expected = model(torch.tensor([TOKENS[:400]])).logits[0, -1].numpy()
        assert relative_error(decoder.logits(TOKENS[:400], go_on), expected) < 2e-4

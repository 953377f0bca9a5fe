"""DPO, against TRL's loss and gradients."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from trl import DPOConfig, DPOTrainer

import keytune
from chats import chat_model, made_up_chats, said
from keytune import Metric
from keytune.chat.windows import pair_up
from keytune.corpus.corpus import Corpus
from keytune.data.batch import Batch
from keytune.engine.adapter import Adapter, AdapterConfig, Factors
from keytune.engine.learner import Learner, StepConfig
from keytune.engine.network import Network
from keytune.engine.optimiser import Hyperparams
from keytune.engine.tiled import Rounding
from keytune.ggml.device import Device
from keytune.model import open_model

# TRL scores all that follows the prompt, so this template ends an answer with its end token.
TEMPLATE = """\
{% for m in messages %}<|start|>{{ m.role }}
{{ m.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|start|>assistant
{% endif %}"""
QUESTIONS = [chat["messages"][0]["content"] for chat in made_up_chats(60)]
PAIRS = [{"prompt": q, "chosen": "yes see you", "rejected": "no not today"} for q in QUESTIONS]
MAPS = {"ffn_gate": "gate_proj", "ffn_down": "down_proj", "attn_v": "v_proj"}
BETA = 0.3


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("pairs"), TEMPLATE, initializer_range=0.3)


def their_step(chat, adapter, pairs, folder):
    """TRL's loss, and the gradient of each factor."""
    _, base, tokenizer = chat
    config = LoraConfig(r=adapter.rank, lora_alpha=adapter.alpha, target_modules=[*MAPS.values()])
    model = get_peft_model(type(base)(base.config), config)
    model.base_model.model.load_state_dict(
        {_wrapped(name): value for name, value in base.state_dict().items()}, strict=False
    )
    tokenizer.pad_token = "<|pad|>"
    rows = [
        {"prompt": said(pair["prompt"])}
        | {side: [{"role": "assistant", "content": pair[side]}] for side in ("chosen", "rejected")}
        for pair in pairs
    ]
    options = DPOConfig(str(folder), beta=BETA, use_cpu=True, bf16=False, gradient_checkpointing=False)
    trainer = DPOTrainer(
        model, args=options, train_dataset=Dataset.from_list(rows), processing_class=tokenizer
    )
    factors = []
    for name, ours in adapter.factors.items():  # only now, or TRL would take them for the reference's
        _, layer, kind, _ = name.split(".")
        block = model.base_model.model.model.layers[int(layer)]
        module = getattr(block.self_attn if kind == "attn_v" else block.mlp, MAPS[kind])
        for theirs, values in zip((module.lora_A.default, module.lora_B.default), ours, strict=True):
            theirs.weight.data = torch.tensor(values if values.shape == theirs.weight.shape else values.T)
            factors.append(theirs.weight)
    loss = trainer.compute_loss(model, trainer.data_collator([*trainer.train_dataset]))
    loss.backward()
    return loss.item(), [factor.grad.numpy() for factor in factors]


def _wrapped(name):
    is_adapted = name.split(".")[-2] in MAPS.values()
    return name.replace(".weight", ".base_layer.weight") if is_adapted else name


@pytest.mark.slow
@pytest.mark.parametrize("stock", [False, True])
def test_the_loss_and_the_gradients_are_trls(chat, tmp_path, stock):
    """Two passes make one step, and some rejected tokens are less likely than a ban would go."""
    pairs = [
        {"prompt": "is the gym open", "chosen": "yes", "rejected": "no not today or tomorrow"},
        {"prompt": "see you", "chosen": "see you at the gym", "rejected": "see me"},
        {"prompt": "lunch", "chosen": "coffee and cake", "rejected": "zzz qqq"},
    ]
    rng = np.random.default_rng(0)
    with open_model(chat[0]) as model, Device(1, stock=stock) as device:
        fresh = AdapterConfig(False, [*MAPS], 4, 4, 8).fresh(model.file, model.shape, rng)
        moved = {
            name: Factors(a, rng.normal(0, 0.05, b.shape).astype(np.float32))
            for name, (a, b) in fresh.factors.items()
        }
        adapter = Adapter(4, 8, moved)
        corpus = Corpus(model.tokenizer, model.keyboard)
        for pair in pairs:
            corpus.add(pair)
        pair_up(corpus)
        first, second, third = (entry.lines[0] for entry in corpus.entries)
        network = Network(device, model.file, model.shape, adapter, Rounding.QUANTISED)
        learner = Learner(network, StepConfig(1, 128, beta=BETA))
        # With no momentum and a huge epsilon, Adam's step is the gradient.
        plain = Hyperparams(rate=1e6, beta1=0, epsilon=1e6)
        result = learner.step([Batch.of([row], 128, 0) for row in ([first, second], [third])], plain)
        ours = [a - b for a, b in zip(adapter.arrays(), network.adapter().arrays(), strict=True)]

    loss, gradients = their_step(chat, adapter, pairs, tmp_path)
    assert abs(loss - np.log(2)) > 0.05
    assert result.loss == pytest.approx(loss, rel=1e-3)
    for own, theirs in zip(ours, gradients, strict=True):
        expected = theirs if theirs.shape == own.shape else theirs.T
        assert np.linalg.norm(own - expected) < 2e-3 * np.linalg.norm(expected)


def test_pairs_train_with_dpo_from_the_bases_own_margin(chat, out):
    base = chat[0]
    report = keytune.tune(PAIRS, model=base, output=out)
    assert (report.accepted, report.settings["beta"]) == (True, 0.1), report.reason
    assert report.first_loss == pytest.approx(np.log(2))
    assert (report.figures[Metric.PREFERRED].before, report.figures[Metric.PREFERRED].after) == (0.5, 1)
    assert "towards the chosen answer in 100% of 14 held-out pairs" in report.reason
    new = [{"prompt": "is it late", "chosen": "yes see you", "rejected": "no not today"}] * 2
    assert keytune.evaluate(new, model=out, against=base).figures[Metric.LOSS].after < np.log(2)


@pytest.mark.parametrize(("more", "settings"), [([], {"beta": 0}), (made_up_chats(1), {})])
def test_the_chosen_answers_alone_are_learned_on_request_or_among_plain_chats(chat, out, more, settings):
    settings |= {"steps": 1, "gate": False, "replay": 0}
    report = keytune.tune(PAIRS[:1] + more, model=chat[0], output=out, settings=settings)
    chosen = [{"prompt": QUESTIONS[0], "completion": "yes see you"}, *more]
    assert report.first_loss == pytest.approx(keytune.evaluate(chosen, model=chat[0]).loss, rel=0.03)
    assert ("beta" in report.settings, "without DPO" in "".join(report.notes)) == (False, bool(more))


def test_a_pair_that_does_not_fit_or_has_several_answers_is_left_out(chat, out):
    long = {"prompt": "a", "chosen": "b", "rejected": "see you at the gym " * 90}
    several = keytune.Preference("a", said("a", "b", "c", "d")[1:], "e")
    settings = {"steps": 1, "gate": False}
    report = keytune.tune([*PAIRS[:3], long, several], model=chat[0], output=out, settings=settings)
    assert (report.examples, report.skipped, len(report.notes)) == (3, 2, 2)


@pytest.mark.parametrize(
    ("examples", "arguments", "cause"),
    [
        (made_up_chats(3), {"settings": {"beta": 0.2}}, "every example to be a preference pair"),
        (PAIRS, {"settings": {"replay": 0.2}}, "beta holds the model near the base"),
        (PAIRS, {"valid": made_up_chats(20)}, "it must have pairs too"),
        (["see you"], {"settings": {"beta": 0.2}}, "it is for preference pairs"),
    ],
)
def test_what_does_not_go_with_pairs_is_refused(chat, out, examples, arguments, cause):
    with pytest.raises(keytune.InputError, match=cause):
        keytune.tune(examples, model=chat[0], output=out, **arguments)

"""The optimiser, its schedules and its stops against PyTorch's, and a loop of the caller's own."""

import threading

import numpy as np
import pytest
import torch

import keytune
from engine_driver import BOS
from factory import MESSAGES
from kernel_builds import on_other_builds
from keytune.data.batch import Window
from keytune.engine.adapter import Adapter
from keytune.engine.optimiser import Hyperparams, Optimiser
from keytune.engine.parameter import Parameter, Treatment
from keytune.engine.passes import LOSS_SCALE
from keytune.ggml.device import Device
from keytune.ggml.library import library
from keytune.model import open_model
from keytune.training.state import WINDOW
from references import Stored, TorchLlama, llama_cpp_logits, relative_error

SHAPES = {"wide": (12, 37), "tall": (45, 12), "square": (20, 20), "output.weight": (50, 9), "norm": (21,)}
SHAPES["token_embd.weight"] = 30, 9
SMALL = {"preset": "classic", "batch": 1, "accumulate": 1, "context": 16, "rank": 4}


class Pair:
    """The same tensors under our optimiser and for PyTorch's, fed the same made-up gradients."""

    def __init__(self, device, name, half=False):
        self.rng = np.random.default_rng(0)
        self.start = {name: self.rng.normal(0, 0.1, shape).astype("f4") for name, shape in SHAPES.items()}
        self.start["wide"][0] = 0  # where |w| has no slope
        self.ours = {n: Parameter.of(device, v, Treatment.of_whole(n, v)) for n, v in self.start.items()}
        self.theirs = {n: torch.tensor(v, requires_grad=True) for n, v in self.start.items()}
        self.optimiser = Optimiser(device, [*self.ours.values()], name, half=half)
        pace = self.theirs["token_embd.weight"].square().mean().sqrt().item() / 0.02
        self.groups = [
            {
                "params": [tensor],
                "pace": pace if name == "token_embd.weight" else 1,
                "decays": name not in ("norm", "token_embd.weight"),
            }
            for name, tensor in self.theirs.items()
        ]

    def step(self, hyperparams, optimisers, size=1.0):
        penalties = [hyperparams.l1 * sum(t.abs().sum() for t in self.theirs.values())]
        penalties.append(hyperparams.l2 * sum(t.square().sum() for t in self.theirs.values()))
        loss = sum(penalties)
        for name, tensor in self.theirs.items():
            gradient = (size * self.rng.normal(0.3, 1, tensor.shape)).astype("f4")
            self.ours[name].gradient.write(
                self.ours[name].gradient.read() + gradient * np.float32(7 * LOSS_SCALE)
            )
            loss, tensor.grad = loss + (tensor * torch.tensor(gradient)).sum(), None
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.theirs.values(), hyperparams.clip or np.inf)
        for optimiser in optimisers:
            stretch = 1.25 if isinstance(optimiser, torch.optim.Muon) else 1  # its updates' RMS is 0.2
            for group in optimiser.param_groups:
                group |= {"lr": hyperparams.rate * group["pace"] * stretch, "betas": hyperparams[1:3]}
                group |= {
                    "weight_decay": hyperparams.weight_decay * group["decays"] / stretch,
                    "momentum": hyperparams.beta1,
                }
                group["eps"] = hyperparams.epsilon
            optimiser.step()
        return self.optimiser.step(hyperparams, 7), (norm.item(), *(penalty.item() for penalty in penalties))

    def errors(self):
        return {
            name: relative_error(
                self.ours[name].value.read() - start, self.theirs[name].detach().numpy() - start
            )
            for name, start in self.start.items()
        }

    def muon_and_adamw(self):
        return torch.optim.Muon(self.groups[:3], adjust_lr_fn="match_rms_adamw"), torch.optim.AdamW(
            self.groups[3:]
        )


@pytest.mark.parametrize("name", ["adam", "adamw"])
def test_adam_with_changing_hyperparameters_and_penalties_matches_pytorch(name):
    with Device(2) as device:
        pair = Pair(device, name)
        reference = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[name](pair.groups)
        for hyperparams in [
            Hyperparams(1e-3, weight_decay=0.9, l1=0.5),
            Hyperparams(3e-3, 0.5, 0.8, 0.3, weight_decay=0.9, clip=2, l2=0.9),
            Hyperparams(2e-3, 0, 0.95, 1e-3, l1=0.1, l2=0.2),
            Hyperparams(1e-3, 0.7, 0.9, weight_decay=1, clip=1),
        ]:
            measured, expected = pair.step(hyperparams, [reference])
            assert measured == pytest.approx(expected, rel=1e-4)
        assert max(pair.errors().values()) < 1e-4


def test_muon_on_tall_and_wide_matrices_and_adamw_on_the_rest_match_pytorch():
    with Device(2) as device:
        pair = Pair(device, "muon")
        references = pair.muon_and_adamw()
        for beta in (0.9, 0.6, 0.8):
            pair.step(Hyperparams(1e-2, beta, weight_decay=1), references)
        errors = [*pair.errors().values()]
    assert max(errors[:3]) < 0.06  # PyTorch iterates in bfloat16
    assert max(errors[3:]) < 1e-4


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("stock", [False, True])
@pytest.mark.parametrize(("heights", "width"), [([150, 151], 260), ([30, 31], 4096)])
def test_muon_takes_a_large_matrix_in_bands_of_rows(half, stock, heights, width):
    gradients = np.random.default_rng(0).normal(0, 1, (2, sum(heights), width)).astype("f4")
    bands = [torch.zeros(rows, width, requires_grad=True) for rows in heights]
    reference = torch.optim.Muon(bands, 0.0125, 0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    with Device(2, stock=stock) as device:
        parameter = Parameter.of(device, np.zeros_like(gradients[0]))
        optimiser = Optimiser(device, [parameter], "muon", half=half)
        for gradient in gradients:
            parameter.gradient.write(gradient)
            optimiser.step(Hyperparams(0.01), 1)
            bands[0].grad, bands[1].grad = torch.tensor(gradient).split(heights)
            reference.step()
        assert relative_error(parameter.value.read(), torch.cat(bands).detach().numpy()) < 0.06


@pytest.mark.parametrize(("name", "steps"), [("adamw", 1500), ("muon", 20)])
def test_half_state_follows_pytorchs_whole_state(name, steps):
    """The gradients shrink. A variance that was rounded to the nearest bfloat16 could not follow them."""
    with Device(1) as device:
        pair = Pair(device, name, half=True)
        references = pair.muon_and_adamw() if name == "muon" else [torch.optim.AdamW(pair.groups)]
        for step in range(steps):
            pair.step(Hyperparams(1e-3), references, size=1e-5 if step < 100 else 1e-6)
        assert max(pair.errors().values()) < (0.06 if name == "muon" else 0.02)
        assert all(library().ggml_nbytes(m.pointer) == 2 * m.size for m in pair.optimiser.moments)


@on_other_builds
def test_the_optimisers_on_the_other_builds(kernels):
    test_adam_with_changing_hyperparameters_and_penalties_matches_pytorch("adam")
    test_muon_on_tall_and_wide_matrices_and_adamw_on_the_rest_match_pytorch()
    test_half_state_follows_pytorchs_whole_state("muon", steps=20)
    test_half_state_follows_pytorchs_whole_state("adamw", steps=20)


def steps_of(models, out, **settings):
    events = []
    report = keytune.tune(
        MESSAGES,
        model=models("plain"),
        output=out,
        settings=SMALL | settings,
        on_event=events.append,
        force=True,
    )
    return [event for event in events if event.type == "step"], report


@pytest.mark.parametrize("schedule", ["constant", "linear", "cosine"])
def test_the_schedules_match_pytorchs(models, out, schedule):
    steps, _ = steps_of(models, out, steps=12, warmup=3, lr=0.01, schedule=schedule)
    optimiser, schedulers = torch.optim.SGD([torch.zeros(1)], 0.01), torch.optim.lr_scheduler
    after = {
        "constant": lambda: schedulers.ConstantLR(optimiser, 1),
        "linear": lambda: schedulers.LinearLR(optimiser, 1, 0, 10),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimiser, 10),
    }[schedule]
    scheduler = schedulers.SequentialLR(
        optimiser, [schedulers.LinearLR(optimiser, 1 / 3, 1, 2), after()], [2]
    )
    for step in steps:
        assert step.lr == pytest.approx(scheduler.get_last_lr()[0])
        optimiser.step()
        scheduler.step()
    assert len(steps) == 12


def test_a_plateau_stops_the_run_where_pytorch_would_lower_its_rate(models, out):
    whole, report = steps_of(models, out, steps=80, schedule="constant", lr=1e-5)
    assert report.stopped is None
    optimiser = torch.optim.SGD([torch.zeros(1)], 1)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, patience=6)
    for last in range(WINDOW, 80):
        scheduler.step(mean := np.mean([step.loss for step in whole[last - WINDOW : last]]))
        assert whole[last - 1].mean_loss == pytest.approx(mean)
        if scheduler.get_last_lr() != [1]:
            break
    steps, report = steps_of(models, out, steps=80, schedule="constant", lr=1e-5, patience=6)
    assert (report.stopped, report.steps, steps[-1].progress) == ("plateau", last, 1)
    assert last < 79


def test_a_target_loss_stops_the_run_at_the_first_mean_below_it(models, out):
    whole, _ = steps_of(models, out, steps=40, lr=0.02)
    target = whole[24].mean_loss
    first = next(step.step for step in whole[WINDOW - 1 :] if step.mean_loss <= target)
    _, report = steps_of(models, out, steps=40, lr=0.02, target_loss=target)
    assert (report.stopped, report.steps, report.accepted) == ("target_loss", first, True)


def test_a_stopped_run_remembers_its_plateau_and_its_half_state(models, out):
    settings = {"steps": 80, "schedule": "constant", "lr": 1e-5, "patience": 6, "half_state": True}
    _, unbroken = steps_of(models, out, **settings)
    weights, cancel = Stored(out).data, threading.Event()
    job = {
        "model": models("plain"),
        "output": out,
        "settings": SMALL | settings,
        "checkpoint": out.with_name("state"),
        "force": True,
    }
    with pytest.raises(keytune.Cancelled):
        keytune.tune(
            MESSAGES,
            cancel=cancel,
            on_event=lambda e: e.type == "step" and e.step == unbroken.steps - 2 and cancel.set(),
            **job,
        )
    assert (keytune.tune(MESSAGES, **job).steps, Stored(out).data) == (unbroken.steps, weights)


def test_each_step_reports_the_penalties_apart(models, out):
    plain, _ = steps_of(models, out, steps=1)
    (step,), _ = steps_of(models, out, steps=1, l1=1e-3, l2=1e-2)
    values = 2 * 4 * (6 * 64 + 96)  # of `a`, uniform within 1 / √inputs. `b` is zero
    assert (step.loss, plain[0].l1_loss, plain[0].l2_loss) == (plain[0].loss, 0, 0)
    assert step.l1_loss == pytest.approx(1e-3 * values / 2 / 8.3, rel=0.05)
    assert step.l2_loss == pytest.approx(1e-2 * 2 * 4 * 7 / 3, rel=0.05)


def test_a_loop_of_ones_own_matches_pytorchs(models, out):
    path, texts = models("grouped"), [MESSAGES[:30], MESSAGES[30:32], MESSAGES[32:35]]
    changes = [{"lr": 0}, {"lr": 2e-3, "betas": (0.5, 0.9), "l2": 1e-3}, {"l1": 1e-5}]
    with keytune.ManualTrainer(model=path, settings={"method": "full", "clip": 0}) as trainer:
        results = [trainer.train_step(text, **change) for text, change in zip(texts, changes, strict=True)]
        final, report = trainer.loss(MESSAGES[:5]), trainer.save(out)

    with open_model(path) as model:
        names = [name for name in model.shape.tensors() if name != "token_embd.weight"]
        reference, encode = (
            TorchLlama(path, Adapter.full(model.file, model.shape, names)),
            model.tokenizer.encode,
        )
    optimiser, now = torch.optim.AdamW(reference.parameters, weight_decay=0), {"l1": 0, "l2": 0}
    for text, change, result in zip(texts, changes, results, strict=True):
        now |= change
        optimiser.param_groups[0] |= now
        optimiser.zero_grad()
        loss = reference.loss([Window(encode(line)) for line in text])
        l1, l2 = (now[f"l{n}"] * sum((p.abs() ** n).sum() for p in reference.parameters) for n in (1, 2))
        (loss + l1 + l2).backward()
        optimiser.step()
        assert (result.loss, result.l1_loss, result.l2_loss) == pytest.approx(
            (loss.item(), l1.item(), l2.item()), rel=1e-4
        )
    assert final == pytest.approx(
        reference.loss([Window(encode(line)) for line in MESSAGES[:5]]).item(), rel=1e-4
    )
    tokens = [BOS, *range(300, 316)]
    assert relative_error(llama_cpp_logits(out, tokens), reference.logits(tokens).detach().numpy()) < 3e-3
    assert (report.steps, report.examples, keytune.inspect(out).run.verdict) == (3, 35, "unjudged")


def test_a_loop_of_ones_own_refuses_what_it_cannot_do_and_goes_on(models):
    with pytest.raises(keytune.InputError, match="steps: a loop of your own"):
        keytune.ManualTrainer(settings={"steps": 5})
    with keytune.ManualTrainer(model=models("plain")) as trainer:
        for examples, options, complaint in [
            ("one string", {}, "list of strings"),
            ([" "], {}, "no examples to train on"),
            (["my password is hunter2!x9"], {}, "1 hold a secret"),
            (["hello"], {"betas": (1, 0.9)}, "beta1"),
            (["hello"], {"lr": float("nan")}, "lr"),
        ]:
            with pytest.raises(keytune.InputError, match=complaint):
                trainer.train_step(examples, **options)
        assert trainer.train_step(MESSAGES[:4]).loss > trainer.loss(MESSAGES[:4])
    with pytest.raises(keytune.InputError, match="closed"):
        trainer.train_step(["hello"])

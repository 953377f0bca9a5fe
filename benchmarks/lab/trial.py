"""One recipe, trained and scored on every split at once."""

import math
import time
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from llama import DEVICE, Llama

from keytune import FIRST_STARTER
from keytune.data.batch import Batch, Row, Tokens, Window
from keytune.data.packing import packed, windows
from keytune.keyboard.app.layout import Layout
from keytune.keyboard.app.typist import Typist
from keytune.model import open_model
from keytune.tokenizers.words import words_in

CONTEXT = 64
SCALES = 0.6, 0.8, 1.0


@dataclass(frozen=True)
class Trial:
    messages: int = 1600
    epochs: float = 2
    rows: int = 4
    rank: int = 16
    head_rank: int = 0
    """0 for the same as `rank`."""
    optimiser: str = "adam"
    lr: float = 4e-3
    a_rate: float = 1
    """Of the first factors, relative to the second: LoRA+."""
    head_rate: float = 1
    attention_rate: float = 1
    beta1: float = 0.9
    beta2: float = 0.999
    decay: float = 0.1
    schedule: str = "cosine"
    whiten: float = 0
    """The power of the inputs' inverse second moment by which the first factors' updates are shaped."""
    damping: float = 0.1
    whiten_own: float = 1
    """The weight of the writer's text in that moment, beside replay."""
    rare: float = 0
    """The head learns a token faster by its inverse frequency to this power."""
    average: float = 0
    """The span of a moving average of the weights, as a share of the run."""
    dora: bool = False
    dropout: float = 0
    noise: float = 0
    swap: float = 0
    """The share of input tokens that are replaced by others of the batch."""
    questions: float = 0.15
    """For each line."""
    completions: float = 0.2
    replay: float = 0.25
    """Tokens sampled from the base, for each of the writer's."""
    replay_weight: float = 1
    replay_tokens: int = 16
    pool: int = 1000
    unlike: float = 1
    """The share of the samples that is kept: those least like the writer's text."""
    soft: bool = True
    """Replay's target is the base's whole prediction."""
    sharp: float = 1
    """The inverse temperature of that prediction, in replay."""
    anchor_sharp: float = 1
    anchor: float = 0
    """The share of the base's prediction in the targets of the writer's text."""
    repeats: int = 0
    """That share is divided by how often the writer ended this many tokens so: absolute discounting."""
    ngram: float = 0
    """The share there of what followed the same two tokens elsewhere in that text."""
    focus: float = 0
    """A token's loss is weighed by its probability to this power."""
    inner: float = 1
    """The weight of tokens that are not part of a word."""
    recency: float = 0
    """How much more the newest line weighs than the oldest."""
    ordered: float = 0
    """How far the last epoch runs from old to new."""
    seed: int = 0


class Lab:
    """Each writer gives two splits: the last 400 messages held out, and the first 400, in reverse."""

    def __init__(self, writers: list[Path], general: Path) -> None:
        with open_model(FIRST_STARTER) as model:
            self.tokenizer, self.llama = model.tokenizer, Llama(model)
        self.typist = Typist(self.tokenizer, Layout("qwerty"), None)
        texts = [self._read(path) for path in writers]
        self.texts = texts + [lines[::-1] for lines in texts]
        rng = np.random.default_rng(0)
        self.exams = [self._exam([lines[-400:] for lines in self.texts], rng, 1.0)]
        self.exams.append(self._exam([self._read(general)] * len(self.texts), rng, 0.0))
        self.samples = self._sample(3000 if DEVICE == "cuda" else 1500, 16)
        self.before = self.score()

    def run(self, trial: Trial) -> dict:
        """The mean relative changes in percent, at each merge scale."""
        began, llama, rng = time.time(), self.llama, np.random.default_rng(trial.seed)
        torch.manual_seed(trial.seed)
        plans = [self._plan(lines[:-400][-trial.messages :], trial, rng) for lines in self.texts]
        self._train(trial, plans)
        results = {}
        for llama.scale in SCALES:
            results[llama.scale] = (100 * (self.score() / self.before - 1)).mean(-1).tolist()
        return {
            "steps": np.mean([len(plan) for plan in plans]) / trial.rows,
            "s": time.time() - began,
        } | results

    @torch.no_grad()
    def score(self) -> torch.Tensor:
        """[loss, top-1, top-3, autocorrect, general loss] by split."""
        figures = []
        for data, spans in self.exams:
            logp = self.llama.logits(data["tokens"], data["positions"], data["visible"]).log_softmax(-1)
            chosen = logp.gather(-1, data["targets"].flatten(1)[..., None])
            rank, text = (logp > chosen).sum(-1), data["text"].flatten(1)
            figures.append(-(chosen[..., 0] * text).sum(-1) / text.sum(-1))
            misses = F.pad((rank > 0).cumsum(-1), (1, 0))
            for (split, start, end), k in zip(spans, (1, 3, 1), strict=False):
                hits = (rank[split, start] < k) & (misses[split, end] == misses[split, start + 1])
                figures.append(torch.bincount(split, hits.float(), len(rank)))
        return torch.stack(figures)

    def _read(self, path: Path) -> list[Tokens]:
        return [self.tokenizer.encode(line) for line in path.read_text().splitlines() if line.strip()]

    def _asked(self, window: Window, share: float, completions: float, rng: np.random.Generator) -> Window:
        if rng.random() >= share:
            return window
        if words := [
            w for w in self.typist.askable(words_in(window.tokens, self.tokenizer)) if w.start >= window.lead
        ]:
            start, _, text = words[rng.integers(len(words))]
            if rng.random() < completions:
                question = self.typist.begun(start, text, int(rng.integers(1, len(text))))
            else:
                question = self.typist.mistyped(start, text, rng, as_taps=False)
            if window.size + question.size <= CONTEXT:
                return window._replace(questions=(question,))
        return window

    def _exam(self, texts: list[list[Tokens]], rng: np.random.Generator, asked: float) -> tuple:
        plans, words, answers = [], [], []
        for split, lines in enumerate(texts):
            pieces = [self._asked(Window(line[:CONTEXT]), asked, 0, rng) for line in lines]
            plans.append(list(packed(pieces, CONTEXT)))
            for r, row in enumerate(plans[-1]):
                at = r * CONTEXT
                for window in row:
                    words += [
                        (split, at + w.start, at + w.end) for w in words_in(window.tokens, self.tokenizer)
                    ]
                    at += window.size
                    answers += [(split, at - len(q.answer), at) for q in window.questions]
        spans = [torch.tensor(s, device=DEVICE).T for s in (words, words, answers)] if asked else []
        return self._tensors(plans, max(map(len, plans))), spans

    def _tensors(self, plans: list[list[Row]], rows: int) -> dict[str, torch.Tensor]:
        batches = [Batch.of(plan + [[]] * (rows - len(plan)), CONTEXT, self.tokenizer.bos) for plan in plans]
        arrays = {
            name: np.stack([getattr(batch, name) for batch in batches])
            for name in ("tokens", "positions", "targets", "scored")
        }
        arrays["visible"] = np.stack([batch.visible() for batch in batches])
        arrays["text"] = np.stack([batch.scored & (batch.origins == batch.starts) for batch in batches])
        # A window's `anchor` carries its age here, or -1 in replay.
        arrays["age"] = np.stack([batch.anchors for batch in batches])
        tensors = {name: torch.tensor(array, device=DEVICE) for name, array in arrays.items()}
        return tensors | {"targets": tensors["targets"].long()}

    @torch.no_grad()
    def _sample(self, count: int, length: int) -> np.ndarray:
        torch.manual_seed(0)
        tokens = torch.full((1, count, 1), self.tokenizer.bos, device=DEVICE)
        banned = [t for t, piece in enumerate(self.tokenizer.pieces) if piece.startswith("<")]
        for n in range(1, length + 1):
            visible = torch.ones(n, n, dtype=torch.bool, device=DEVICE).tril().repeat(count, 1, 1)
            positions = torch.arange(n, device=DEVICE).repeat(count, 1)
            logits = self.llama.logits(tokens, positions, visible).view(count, n, -1)[:, -1]
            logits[:, banned] = -math.inf
            tokens = torch.cat([tokens, logits.softmax(-1).multinomial(1)[None]], -1)
        return tokens[0, :, 1:].int().cpu().numpy()

    def _plan(self, lines: list[Tokens], trial: Trial, rng: np.random.Generator) -> list[Row]:
        pieces = windows(map(Window, lines), CONTEXT)
        pieces = [w._replace(anchor=1 - i / len(pieces)) for i, w in enumerate(pieces)]
        pool = self.samples[rng.permutation(len(self.samples))[: trial.pool], : trial.replay_tokens]
        own, base = (np.bincount(np.concatenate(t), minlength=4096) for t in (lines, pool))
        odds = np.log((own / own.sum() + 3e-4) / (base / base.sum() + 3e-4))
        pool = pool[np.argsort(odds[pool].mean(-1))[: int(trial.unlike * len(pool))]]
        replay = chain.from_iterable(rng.permutation(pool) for _ in range(1000))
        rows: list[Row] = []
        for epoch in range(math.ceil(trial.epochs)):
            dealt = [self._asked(w, trial.questions, trial.completions, rng) for w in pieces]
            count = int(trial.replay * own.sum() / trial.replay_tokens)
            dealt += [Window(t, anchor=-1) for t in islice(replay, count)]
            order = rng.random(len(dealt))
            if epoch + 1 >= trial.epochs:
                order += [trial.ordered * (rng.random() if w.anchor < 0 else -w.anchor + 1) for w in dealt]
            kept = [dealt[i] for i in np.argsort(order)][-int(len(dealt) * min(1, trial.epochs - epoch)) :]
            rows += packed(kept, CONTEXT)
        return rows

    def _train(self, trial: Trial, plans: list[list[Row]]) -> None:
        llama, count = self.llama, len(plans)
        steps = torch.tensor([-(-len(plan) // trial.rows) for plan in plans], device=DEVICE)
        data = self._tensors(plans, int(steps.max()) * trial.rows)
        others = self._followers(data) if trial.ngram else None
        anchors = trial.anchor / self._repeats(data, trial)
        shapers = self._shapers(data, trial) if trial.whiten else {}
        llama.a, llama.b, llama.magnitudes, llama.token_gains = {}, {}, {}, 1.0
        groups = []
        for name, (outputs, inputs) in llama.shape.linear_maps().items():
            name = name.removesuffix(".weight")
            rank = trial.head_rank if name == "output" and trial.head_rank else trial.rank
            rate = trial.head_rate if name == "output" else trial.attention_rate if "attn" in name else 1
            a = (torch.rand(count, rank, inputs, device=DEVICE) * 2 - 1) * inputs**-0.5
            llama.a[name] = (a @ shapers[name] if shapers else a).requires_grad_()
            llama.b[name] = torch.zeros(count, rank, outputs, device=DEVICE, requires_grad=True)
            groups += [(llama.a[name], rate * trial.a_rate, shapers.get(name)), (llama.b[name], rate, None)]
            if name == "output" and trial.rare:
                counts = torch.stack([t.flatten().bincount(minlength=outputs) for t in data["targets"]]) + 4.0
                llama.token_gains = (counts / counts.mean(-1, keepdim=True))[:, None] ** -trial.rare
            if trial.dora:
                llama.magnitudes[name] = torch.zeros(count, outputs, device=DEVICE, requires_grad=True)
                groups.append((llama.magnitudes[name], rate, None))
        optimiser = Optimiser(groups, trial)
        wordy = torch.tensor(self.tokenizer.wordy, device=DEVICE)
        step = torch.zeros((), dtype=torch.long, device=DEVICE)

        def one_step() -> None:
            rows = step * trial.rows + torch.arange(trial.rows, device=DEVICE)
            inputs = [data[name][:, rows] for name in ("tokens", "positions", "visible")]
            targets, scored, text, age = (
                data[n][:, rows].flatten(1) for n in ("targets", "scored", "text", "age")
            )
            with torch.no_grad():
                llama.scale = llama.dropout = llama.noise = 0
                sharpness = torch.where(age < 0, trial.sharp, trial.anchor_sharp)[..., None]
                base = (llama.logits(*inputs) * sharpness).softmax(-1)
            if trial.swap:
                swapped = (torch.rand_like(age) < trial.swap) & text & (inputs[1].flatten(1) > 0)
                inputs[0] = torch.where(swapped.view_as(inputs[0]), inputs[0].roll(1, 1), inputs[0])
            llama.scale, llama.dropout, llama.noise = 1.0, trial.dropout, trial.noise
            logp = llama.logits(*inputs).log_softmax(-1)
            loss, own = -logp.gather(-1, targets[..., None])[..., 0], text & (age >= 0)
            weight = torch.where(own, (1 + trial.recency * (1 - age)) / (1 + trial.recency / 2), 1)
            weight = torch.where(own & ~wordy[targets], trial.inner, 1) * weight
            if trial.focus:
                weight = torch.where(own, torch.exp(-trial.focus * (loss.detach() - 4)), 1) * weight
            if others is not None:
                loss = loss.lerp(-logp.gather(-1, others[:, rows].flatten(1, 2)).mean(-1), own * trial.ngram)
            anchor = own * anchors[:, rows].flatten(1) + (age < 0) * float(trial.soft)
            loss = loss.lerp(-(base * logp).sum(-1), anchor)
            weight = torch.where(age < 0, trial.replay_weight, weight) * scored
            ((loss * weight).sum(-1) / scored.sum(-1).clamp(min=1)).sum().backward()
            step.add_(1)
            left = (1 - step / (steps + 1)).clamp(min=0)
            shape = {
                "cosine": (1 - torch.cos(math.pi * left)) / 2,
                "linear": left,
                "flat": (left * 3).clamp(max=1),
            }
            optimiser.step(step, shape[trial.schedule] * (step / 4).clamp(max=1), steps)

        for _ in range(int(steps.max())):
            one_step()
        optimiser.finish()
        llama.dropout = llama.noise = 0

    def _repeats(self, data: dict[str, torch.Tensor], trial: Trial) -> torch.Tensor:
        keys = data["targets"]
        if not trial.repeats:
            return torch.ones_like(keys)
        for back in range(trial.repeats - 1):
            keys = keys * 4096 + data["tokens"].roll(back, -1) * (data["positions"] >= back)
        keys = torch.where(data["text"] & (data["age"] >= 0), keys, -1)
        tallies = (split.unique(return_inverse=True, return_counts=True) for split in keys)
        return (torch.stack([counts[which] for _, which, counts in tallies]) / trial.epochs).clamp(min=1)

    def _followers(self, data: dict[str, torch.Tensor]) -> torch.Tensor:
        """For each place, eight targets of other places with the same last two tokens, or the same last."""
        tokens, targets = data["tokens"].flatten(1).long(), data["targets"].flatten(1)
        own = (data["text"] & (data["age"] >= 0)).flatten(1)
        drawn = []
        for keys in [tokens, tokens * 4096 + tokens.roll(1, -1) * (data["positions"].flatten(1) > 0)] * 4:
            order = (torch.where(own, keys, -1).double() + torch.rand_like(keys, dtype=torch.double)).argsort(
                -1
            )
            same = keys.gather(-1, order) == keys.gather(-1, order).roll(1, -1)
            picked = torch.where(same, targets.gather(-1, order).roll(1, -1), targets.gather(-1, order))
            drawn.append(targets.scatter(-1, order, picked))
        return torch.stack(drawn, -1).view(*data["tokens"].shape, -1)

    @torch.no_grad()
    def _shapers(self, data: dict[str, torch.Tensor], trial: Trial) -> dict[str, torch.Tensor]:
        self.llama.moments, self.llama.scale = {}, 0
        self.llama.moment_weights = torch.where(data["age"][:, :48] < 0, 1, trial.whiten_own).flatten(1)
        self.llama.logits(*(data[name][:, :48].contiguous() for name in ("tokens", "positions", "visible")))
        moments, self.llama.moments, shapers = self.llama.moments, None, {}
        for name, moment in moments.items():
            values, vectors = (t.to(DEVICE) for t in torch.linalg.eigh(moment.cpu()))
            gains = (values / values.mean(-1, keepdim=True) + trial.damping) ** -trial.whiten
            shapers[name] = (vectors * gains[:, None]) @ vectors.mT
        return shapers


class Optimiser:
    """AdamW or Muon, on factors stacked by shape, with a rate for each experiment."""

    def __init__(self, groups: list[tuple[torch.Tensor, float, torch.Tensor | None]], trial: Trial) -> None:
        self._trial, stacks = trial, {}
        for value, rate, shaper in groups:
            stacks.setdefault((value.shape, rate, shaper is None), []).append((value, shaper))
        self._stacks = []
        for (_, rate, plain), members in stacks.items():
            values = torch.stack([value.detach() for value, _ in members])
            gradients = torch.zeros_like(values)
            for i, (value, _) in enumerate(members):
                value.data, value.grad = values[i], gradients[i]
            shapers = None if plain else torch.stack([shaper for _, shaper in members])
            state = torch.zeros_like(values), torch.zeros_like(values), values.clone()
            self._stacks.append((values, gradients, rate, shapers, *state))

    @torch.no_grad()
    def step(self, step: torch.Tensor, rates: torch.Tensor, steps: torch.Tensor) -> None:
        t = self._trial
        norms = sum(stack[1].square().flatten(2).sum((0, 2)) for stack in self._stacks).sqrt()
        for values, gradients, rate, shapers, mean, variance, average in self._stacks:
            each = (-1, *[1] * (values.ndim - 2))
            g = gradients / norms.clamp(min=1).view(each)
            g = g if shapers is None else g @ shapers
            mean.lerp_(g, 1 - t.beta1)
            if values.ndim == 4 and (
                t.optimiser == "muon" or (t.optimiser == "mixed" and g.shape[-1] < 4096)
            ):
                x = F.normalize(g.lerp(mean, t.beta1), dim=(-2, -1))
                for _ in range(5):
                    square = x @ x.mT
                    x = 3.4445 * x + (-4.775 * square + 2.0315 * square @ square) @ x
                update = x * 0.25 * x.shape[-1] ** 0.5
            else:
                variance.lerp_(g.square(), 1 - t.beta2)
                update = mean / (1 - t.beta1**step) / ((variance / (1 - t.beta2**step)).sqrt() + 1e-8)
            update = update if shapers is None else update @ shapers
            values -= (t.lr * rates).view(each) * (rate * update + t.decay * values)
            average.lerp_(values, ((step <= steps) / (t.average * steps).clamp(min=1)).view(each))
            gradients.zero_()

    def finish(self) -> None:
        for values, *_, average in self._stacks:
            values.copy_(average)

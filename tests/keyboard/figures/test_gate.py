"""The figures, against PyTorch, and the verdicts that follow from them."""

import re
from dataclasses import replace
from itertools import groupby
from statistics import fmean

import numpy as np
import pytest
import torch

import keytune
from factory import MESSAGES, STRING, random_llama
from jobs import NO_HEAD, TINY
from keytune import Change, Metric
from keytune.corpus.corpus import tokenized
from keytune.data.entry import Entry
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.course import KeyboardCourse
from keytune.keyboard.figures.gate import Gate, gain_in, harm_in, harm_of_lists, lack_of_gain
from keytune.keyboard.figures.scorer import Scorer
from keytune.keyboard.figures.validation import Validator
from keytune.model import open_model
from keytune.training.scores import compare
from references import Stored, TorchLlama, pieces_of

plain = pieces_of(keytune.STARTER)
PLAIN_LINES = [line for line in MESSAGES if re.fullmatch("[a-zA-Z ]+", line)][:25]


def ranks(llama, context, answer):
    """Of each token of the answer, and its loss."""
    tokens, count = [1, *plain.encode(context), *plain.encode(answer)], len(plain.encode(answer))
    with torch.no_grad():
        logp = llama.logits(tokens[:-1]).log_softmax(-1)[-count:]
    chosen = logp[range(count), tokens[-count:]]
    return (logp > chosen[:, None]).sum(-1).tolist(), (-chosen).tolist()


@pytest.fixture(scope="module")
def llama():
    return TorchLlama(keytune.STARTER, dtype=torch.float32)


def test_the_loss_matches_pytorch(llama):
    result = keytune.evaluate(PLAIN_LINES)
    expected = fmean(x for line in PLAIN_LINES for x in ranks(llama, "", line + " ")[1])
    assert result.loss == pytest.approx(expected, rel=3e-3)
    assert (result.examples, result.against, result.figures) == (25, None, {})


@pytest.mark.slow
def test_a_model_that_cannot_be_typed_on_is_judged_by_its_tokens_ranks(llama, tmp_path):
    (untypable := tmp_path / "m.gguf").write_bytes(
        keytune.STARTER.read_bytes().replace(b"inverted_space", b" " * len("inverted_space"))
    )
    found = []
    for line in PLAIN_LINES:
        for match in re.finditer(r"\w+", line):
            word = match[0] if plain.encode_as_pieces(f"{match[0]} ")[-1] == "▁" else f"{match[0]} "
            found.append(ranks(llama, line[: match.start()], word)[0])
    result = keytune.evaluate(PLAIN_LINES, model=untypable)
    for figure, best in (result.top1, 1), (result.top3, 3):
        expected = fmean(first < best and not any(rest) for first, *rest in found)
        assert figure == pytest.approx(expected, abs=0.015)
    assert result.keystrokes_saved is None


@pytest.mark.parametrize("examples", [8, 200])
def test_the_interval_covers_the_true_change_95_times_in_100(examples):
    """Tokens of one example share their luck, which an interval over tokens would miss."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        counts = rng.integers(5, 20, examples)
        before = counts * rng.normal(4, 1, examples)
        after = before + counts * rng.normal(-0.1, 0.2, examples)
        change = compare(*({Metric.LOSS: np.stack([sums, counts], 1)} for sums in (before, after)))[
            Metric.LOSS
        ]
        covered.append(change.low <= -0.1 <= change.high)
    assert fmean(covered) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize(
    ("metric", "before", "after", "margin", "cause"),
    [
        (Metric.GENERAL_LOSS, 4, 4.2, 0.5, "general text is 5.0% higher"),
        (Metric.TOP1, 0.2, 0.18, 0.03, None),
        (Metric.TOP1, 0.2, 0.18, 0.01, "first suggestion"),
        (Metric.TOP3, 0.3, 0.2, 0.01, "among the suggestions"),
        (Metric.KEYSTROKES_SAVED, 0.3, 0.2, 0.01, "fewer keystrokes"),
        (Metric.BAR_KEYSTROKES_SAVED, 0.3, 0.2, 0.01, "whole suggestion bar"),
        (Metric.AUTOCORRECT, 0.6, 0.5, 0.01, "fewer typos"),
        (Metric.GENERAL_AUTOCORRECT, 0.6, 0.5, 0.01, "typos in general text"),
        (Metric.REPLACED, 0.05, 0.02, 0.01, None),
        (Metric.REPLACED, 0.02, 0.05, 0.04, None),
        (Metric.REPLACED, 0.02, 0.05, 0.01, "replaces more well-typed words: 5.0%, up from 2.0%"),
        (Metric.GENERAL_REPLACED, 0.02, 0.05, 0.01, "well-typed words of general text"),
        (Metric.DICTIONARY_KEYSTROKES_SAVED, 0.3, 0.2, 0.01, "dictionary, it saves fewer"),
        (Metric.DICTIONARY_AUTOCORRECT, 0.6, 0.5, 0.01, "dictionary, it corrects fewer"),
    ],
)
def test_a_figure_shows_harm_only_by_its_whole_interval(metric, before, after, margin, cause):
    figures = {Metric.GENERAL_LOSS: change(4, 4, 0), metric: change(before, after, margin)}
    assert cause in harm_in(figures) if cause else harm_in(figures) is None


@pytest.mark.parametrize(("margin", "excused"), [(0.01, True), (0.03, False)])
def test_next_words_may_fall_only_if_keystrokes_saved_clearly_rise(margin, excused):
    figures = {
        Metric.GENERAL_LOSS: change(4, 4, 0),
        Metric.TOP3: change(0.23, 0.2, 0.01),
        Metric.KEYSTROKES_SAVED: change(0.3, 0.32, margin),
    }
    assert (harm_in(figures) is None) == excused


@pytest.mark.parametrize(
    ("top3", "keystrokes", "cause"),
    [
        (0.185, 0.4, None),
        (0.17, 0.4, "among the suggestions"),
        (0.185, 0.385, "fewer keystrokes"),
        (0.185, None, "among the suggestions"),
    ],
)
def test_lists_may_cost_a_few_next_words_if_they_cost_no_keystrokes(top3, keystrokes, cause):
    figures = {Metric.GENERAL_LOSS: change(4, 4, 0), Metric.TOP3: change(0.2, top3, 0.005)}
    if keystrokes:
        figures[Metric.KEYSTROKES_SAVED] = change(0.4, keystrokes, 0.005)
    assert harm_in(figures)
    assert cause in harm_of_lists(figures) if cause else harm_of_lists(figures) is None


@pytest.mark.parametrize(
    ("saved", "is_kept", "said"),
    [
        ([41, 41], True, "saves 41.0% of keystrokes against 40.0% before: a clear gain"),
        ([29, 49], True, "saves 39.0% of keystrokes against 40.0% before: no clear change"),
        ([39.8, 39.8], False, "whole suggestion bar, it saves fewer keystrokes: 39.8%, down from 40.0%"),
    ],
)
def test_any_clear_fall_on_the_whole_bar_rejects_but_no_clear_gain_is_needed(saved, is_kept, said):
    def tally(*sums):
        return np.array([(each, 100) for each in sums] * 10, float)

    class Given(Scorer):
        def scores(self, path, on_share, **_):
            loss, bar = (400, [40, 40]) if path == "base" else (380, saved)
            losses = {Metric.LOSS: tally(loss, loss), Metric.GENERAL_LOSS: tally(400, 400)}
            return losses | {Metric.BAR_KEYSTROKES_SAVED: tally(*bar)}

        def suggests(self, path):
            return True

    figures, objection = Gate(Given([], [], None, 1, None), "base", "base").examine("tuned")
    assert (objection is None) == is_kept
    assert said in (objection or gain_in(figures))


@pytest.mark.parametrize(
    ("lines", "on_few", "on_more", "looks", "is_kept"),
    [(200, 70, 81, 2, True), (200, 70, 75, 2, False), (200, 81, 70, 1, True), (20, 70, 81, 1, False)],
)
def test_a_fall_in_a_sample_of_the_words_rejects_only_if_more_words_show_it_too(
    lines, on_few, on_more, looks, is_kept
):
    asked = []

    class Given(Scorer):
        def scores(self, path, on_share, **_):
            asked.append(self.words)
            repaired = on_few if self.words == 500 else on_more
            sums = (400, 400, 80) if path == "base" else (380, 400, repaired)
            metrics = Metric.LOSS, Metric.GENERAL_LOSS, Metric.DICTIONARY_AUTOCORRECT
            return {
                metric: np.array([(each, 100.0)] * 20) for metric, each in zip(metrics, sums, strict=True)
            }

        def own_typing(self, path, on_share):
            return {Metric.DICTIONARY_AUTOCORRECT: self.scores(path, None)[Metric.DICTIONARY_AUTOCORRECT]}

        def suggests(self, path):
            return True

    with open_model(keytune.STARTER) as starter:
        own = [tokenized(keytune.Example(line), starter.tokenizer) for line in MESSAGES[:lines]]
    figures, objection = Gate(Given(own, [], None, 1, None), "base", "base").examine("tuned")
    assert (objection is None, asked) == (is_kept, [500, 500, 2000, 2000][: 2 * looks])
    assert figures[Metric.DICTIONARY_AUTOCORRECT].after == pytest.approx([on_few, on_more][looks - 1] / 100)


def change(before, after, margin):
    return Change(before=before, after=after, low=after - before - margin, high=after - before + margin)


@pytest.mark.parametrize(
    ("base", "current", "cause"),
    [
        (4, 4, None),
        (3.93, 3.93, "not clearly better"),
        (4, 3.91, None),
        (4, 3.89, "no better than the current"),
    ],
)
def test_the_loss_must_be_clearly_below_the_bases_and_below_the_current_models(base, current, cause):
    objection = lack_of_gain(change(current, 3.9, 0.05), change(base, 3.9, 0.05))
    assert cause in objection if cause else objection is None


@pytest.mark.slow
def test_the_owner_sets_the_limit_on_general_loss(out):
    strict, loose = (
        keytune.tune(
            MESSAGES[:20],
            output=out.with_stem(str(limit)),
            settings=NO_HEAD | {"steps": 12, "lr": 0.02, "max_general_loss": limit},
        )
        for limit in (0.005, 0.2)
    )
    assert strict.figures[Metric.GENERAL_LOSS].relative <= 0.005 < loose.figures[Metric.GENERAL_LOSS].relative
    assert (strict.settings["max_general_loss"], loose.accepted) == (0.005, True)
    with pytest.raises(keytune.InputError, match="the gate is off"):
        keytune.tune(MESSAGES, output=out, settings={"gate": False, "max_general_loss": 0.1})


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    """The default model, tuned on 200 messages."""
    path, events = tmp_path_factory.mktemp("gate") / "first.gguf", []
    keytune.tune(MESSAGES[:200], output=path, settings=NO_HEAD | {"steps": 20}, on_event=events.append)
    return path, events


def test_a_run_is_judged_and_then_learns_what_was_held_out(accepted):
    _, events = accepted
    phases = [event.phase for event in events if event.type == "status" and event.share is None]
    assert phases == ["preparing", *["training", "merging", "judging"] * 2]
    for phase, told in groupby((e for e in events if e.type == "status"), lambda event: event.phase):
        shares = [event.share for event in told][1:]
        if phase in ("preparing", "judging"):
            assert (len(set(shares)) >= 4, shares, 0.7 < shares[-1] < 1) == (True, sorted(shares), True)
    steps, report = [event for event in events if event.type == "step"], events[-1].report
    assert [(step.step, step.progress) for step in steps] == [(n, n / 20) for n in range(1, 21)]
    *validations, gate = (event for event in events if event.type == "eval")
    assert validations[-1].loss < validations[0].loss < validations[0].loss_before
    assert (events[-1].status, report.held_out, gate.step < 20) == ("succeeded", 34, True)
    assert report.figures[Metric.LOSS] == gate.figures[Metric.LOSS]
    assert report.figures[Metric.LOSS].high < 0
    of_chats = {Metric.EXACT, Metric.CHRF, Metric.VALID_JSON, Metric.PREFERRED, Metric.GENERAL_KEPT}
    assert set(report.figures) == set(Metric) - of_chats
    assert (report.trial_figures, "a trial model's" in report.reason) == (True, True)


def test_a_runs_history_starts_with_all_that_came_before_its_test(accepted):
    figures = accepted[1][-1].report.figures
    base = keytune.evaluate(MESSAGES[166:200], earlier=MESSAGES[:166])
    assert figures[Metric.BAR_KEYSTROKES_SAVED].before == base.bar_keystrokes_saved != base.keystrokes_saved


@pytest.mark.slow
def test_after_general_harm_the_file_of_half_the_scale_is_judged_and_written(tmp_path, monkeypatch):
    """No scale is lowered beforehand. At the preset's 0.8, the harm is over three times that at 0.4."""
    monkeypatch.setattr(Validator, "harmless_scale", lambda self, scale, is_last: scale)

    def tuned(name, **settings):
        settings |= NO_HEAD | {"steps": 6, "warmup": 0, "replay": 0, "lr": 0.03}
        report = keytune.tune(MESSAGES[:5], output=tmp_path / name, settings=settings)
        assert report.accepted, report.reason
        return report.settings["scale"], report.figures[Metric.GENERAL_LOSS].relative

    scale, harm = tuned("half.gguf", scale=0.4)
    assert tuned("retried.gguf", max_general_loss=1.5 * harm) == (scale, harm)
    assert Stored(tmp_path / "retried.gguf").data == Stored(tmp_path / "half.gguf").data


@pytest.mark.slow
def test_the_figures_are_those_of_the_written_quantised_file(out):
    """One step leaves no second stage, so the file that was judged is the one that is written."""
    settings = NO_HEAD | {"steps": 1, "warmup": 0, "batch": 16, "lr": 0.04, "scale": 1, "output_type": "q4_k"}
    report = keytune.tune(MESSAGES[:100], output=out, settings=settings | {"max_general_loss": 0.1})
    assert report.accepted, report.reason
    assert not report.trial_figures
    found = keytune.evaluate(MESSAGES[66:100], model=out, earlier=MESSAGES[:66]).figures
    for metric in (Metric.LOSS, Metric.BAR_KEYSTROKES_SAVED, Metric.KEYSTROKES_SAVED, Metric.AUTOCORRECT):
        assert report.figures[metric].after == pytest.approx(found[metric].after, rel=1e-6)


@pytest.mark.slow
def test_a_second_stage_that_loses_much_of_the_gain_is_dropped(out, monkeypatch):
    """What it leaves still beats the base, but the trial model's figures would be untrue of it."""
    second = KeyboardCourse.second

    def forgetful(course, verdict):
        stage, network = second(course, verdict), course.setup.network
        network.write(network.adapter(), 0.5)
        return replace(stage, lr_factor=0)

    monkeypatch.setattr(KeyboardCourse, "second", forgetful)
    report = keytune.tune(MESSAGES[:200], output=out, settings=NO_HEAD | {"steps": 20})
    assert re.search("last steps were dropped.*where the trial model's is", report.reason)
    assert (report.accepted, report.trial_figures) == (True, False)
    written = keytune.evaluate(MESSAGES[166:200], model=out).figures[Metric.LOSS]
    assert report.figures[Metric.LOSS].after == pytest.approx(written.after, rel=1e-6)


def follow(accepted, out, messages, **settings):
    events = []
    follows = out if out.exists() else accepted[0]
    arguments = {"follows": follows, "adapter": out.with_name("lora.gguf")}
    with keytune.Trainer(
        output=out, settings=NO_HEAD | settings, on_event=events.append, **arguments
    ) as trainer:
        for place, message in enumerate(messages):
            trainer.add_example(message, learned=place < 200)
        trainer.train()
    return events


@pytest.mark.slow
def test_a_model_that_beats_the_base_but_not_the_current_one_is_rejected(accepted, out):
    out.write_bytes(current := accepted[0].read_bytes())
    *events, done = follow(accepted, out, MESSAGES + [f"{line} x" for line in MESSAGES[:60]], steps=8)
    assert (done.status, done.report.accepted, done.report.history_line) == ("rejected", False, None)
    assert done.report.figures[Metric.LOSS].low > 0
    *_, validation, _ = (event for event in events if event.type == "eval")
    assert validation.loss < validation.loss_before
    assert (list(out.parent.iterdir()), out.read_bytes()) == ([out], current)


def test_too_few_new_examples_wait_for_more(accepted, out):
    report = follow(accepted, out, MESSAGES)[-1].report
    assert (report.accepted, report.steps, report.finetuning_count) == (False, 0, 1)
    assert "50 of the 100" in report.reason


@pytest.mark.slow
def test_a_short_text_is_checked_for_harm_alone_and_says_so(out):
    report = keytune.tune(MESSAGES[:20], output=out)
    assert (report.accepted, report.held_out, Metric.LOSS in report.figures) == (True, 0, False)
    assert "too few to show a gain" in report.reason
    assert Stored(out).values["keyboardlm.finetuning_count"] == 1


def test_harm_to_general_text_is_rejected(out):
    report = keytune.tune(
        ["zq xj vk"] * 20,
        output=out,
        settings={"steps": 8, "replay": 0, "scale": 2, "lr": 0.03},
    )
    assert not report.accepted
    assert "general text" in report.reason
    assert not any(out.parent.iterdir())


@pytest.mark.slow
def test_a_model_without_autocorrect_is_judged_on_the_rest(tmp_path, out):
    base = random_llama(tmp_path / "base.gguf", metadata={"keyboardlm.features": ("base_v1", STRING)})
    report = keytune.tune(MESSAGES, model=base, output=out, settings=TINY | {"steps": 6})
    assert set(report.figures) == {"loss", "top1", "top3", "general_loss"}


def test_a_model_that_would_leave_the_keyboard_blank_is_not_handed_over(models, tmp_path):
    """What it would like to say never ends a word. Its scores are kept equal, so only that counts."""
    weights = Stored(models("plain")).weights
    embeddings, head = weights["token_embd.weight"].copy(), weights["output.weight"].copy()
    embeddings[:, 0], head[pieces_of(models("plain")).piece_to_id([*"qzj"]), 0] = 50, 5
    mute = random_llama(
        tmp_path / "mute.gguf", tensors={"token_embd.weight": embeddings, "output.weight": head}
    )
    assert keytune.predict("see you", model=mute) == []
    general = [Entry.sampled(np.array(plain.encode(f"{line} "), np.int32)) for line in MESSAGES[:3]]

    class EqualScores(Scorer):
        def scores(self, path, on_share, **parts):
            return super().scores(keytune.STARTER, **parts)

    gate = Gate(EqualScores([], general, typist_of, 1, lambda: None), keytune.STARTER, keytune.STARTER)
    assert gate.examine(keytune.STARTER)[1] is None
    assert gate.examine(mute)[1] == "It leaves the keyboard without suggestions."

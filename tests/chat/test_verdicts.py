"""Whether a tuned model works: its answers to held-out prompts, and to general ones."""

import json
import threading
from importlib.resources import files

import pytest
import sacrebleu
import torch
from torch.nn.functional import cross_entropy

import keytune
from chats import chat_model, made_up_chats, said, write_lines
from keytune import Change, Metric
from keytune.chat.answering import Ask, answers_to
from keytune.chat.figures import Loader
from keytune.chat.gate import gain_in, objection_to
from keytune.chat.matching import matches, matching_scores
from keytune.model import open_model
from keytune.training.scores import mean
from keytune_service.cli import display
from references import Stored, TorchLlama

CHATS = made_up_chats(40)
GENERAL = files("keytune.chat").joinpath("general_prompts.txt").read_text("utf-8").splitlines()
OWN_ANSWER = "running a bit late"
HARD = {"lr": 0.005, "epochs": 12}


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"), initializer_range=0.15)


@pytest.fixture(scope="module")
def able(chat, tmp_path_factory):
    """A base that has something to lose: it gives every question one answer."""
    path = tmp_path_factory.mktemp("able") / "able.gguf"
    settings = {"gate": False, "replay": 0, "steps": 60, "lr": 0.01}
    keytune.tune([said(q, OWN_ANSWER) for q in GENERAL[1::2]], model=chat[0], output=path, settings=settings)
    return path


def answer(model, question):
    return keytune.generate(question, model=model, chat=True, max_tokens=20).text


@pytest.mark.parametrize(
    ("wanted", "given", "is_right"),
    [
        ("SELECT a FROM b", " select A\nfrom  B ", True),
        ("SELECT a FROM b", "SELECT a FROM bc", False),
        ('{"a": 1, "b": [2]}', '{"b":[2],"a":1}', True),
        ('{"a": 1}', '{"a": 2}', False),
        ('<tool_call>{"a": 1, "b": 2}</tool_call>', '<tool_call>\n{"b": 2, "a": 1}\n</tool_call>', True),
        ('<tool_call>{"a": 1}</tool_call>', '{"a": 1}', False),
        ("<think>one way</think>\n4", "<think>another</think> 4", True),
        ("[1]", "[" * 100_000, False),
    ],
    ids=range(8),
)
def test_an_answer_matches_whatever_its_case_and_spacing(wanted, given, is_right):
    assert matches(wanted, given) == is_right


def test_the_partial_score_is_sacrebleus_and_only_json_is_asked_to_parse():
    wanted = ["see you at the gym", '{"trade": "plumber"}', '{"trade": "roofer"}', "4", None]
    given = ["see you at a gym later", '{"trade": "plumbers"}', '{"trade": "roo', "", "anything"]
    scores = matching_scores(wanted, given)
    expected = [sacrebleu.sentence_chrf(g, [w]).score / 100 for w, g in zip(wanted[:4], given, strict=False)]
    assert scores[Metric.CHRF][:4, 0] == pytest.approx(expected, abs=1e-4)
    assert (mean(scores[Metric.VALID_JSON]), scores[Metric.EXACT][:, 1].sum()) == (0.5, 4)
    assert Metric.VALID_JSON not in matching_scores(["4"], ["4"])


def test_answers_written_side_by_side_are_transformers_own(chat):
    """There are more prompts than the cache holds at once, and they end at different lengths."""
    base, model, tokenizer = chat
    questions = (each["messages"][0]["content"] * (1 + n % 4) for n, each in enumerate(CHATS))
    prompts = (tokenizer.apply_chat_template(said(q), add_generation_prompt=True) for q in questions)
    asks = [Ask(prompt["input_ids"], 1 + n % 7) for n, prompt in enumerate(prompts)]
    with open_model(base) as opened, Loader(1).network(base) as network:
        ours = list(answers_to(asks, network, opened.tokenizer, lambda: None))
        ends = [*opened.tokenizer.stops]
    for (prompt, most), own in zip(asks, ours, strict=True):
        theirs = model.generate(
            torch.tensor([prompt]), max_new_tokens=most, do_sample=False, eos_token_id=ends
        )
        assert own == theirs[0, len(prompt) :].tolist()


@pytest.mark.slow
def test_eval_counts_each_conversations_last_answer(able):
    chats = [said("hello", "no", "how are you", OWN_ANSWER.upper()), said("hi", OWN_ANSWER, "and you", "no")]
    result = keytune.evaluate([*chats, {"text": "A document has no answer."}], model=able)
    shown = [(each.place, each.prompt, each.before, each.matches) for each in result.answers]
    assert (result.exact_match, shown) == (0.5, [(0, "how are you", None, True), (1, "and you", None, False)])


@pytest.mark.parametrize(
    ("right", "count", "interval"),
    [(81, 263, "26% to 37%"), (15, 148, "6% to 16%"), (1, 29, "1% to 17%"), (10, 10, "72% to 100%")],
)
def test_the_verdict_says_how_sure_it_is(right, count, interval):
    """The first three are Newcombe's examples (1998) of Wilson's interval."""
    figures = {
        Metric.LOSS: Change(before=2, after=1, low=-1.2, high=-0.8),
        Metric.EXACT: Change(before=0, after=right / count, low=0, high=1),
    }
    assert f"expect {interval}" in gain_in(figures, count)


@pytest.mark.parametrize("metric", [Metric.EXACT, Metric.CHRF, Metric.VALID_JSON])
@pytest.mark.parametrize("high", [-0.01, 0.01])
def test_a_lower_loss_does_not_excuse_clearly_worse_answers(metric, high):
    figures = {
        Metric.LOSS: Change(before=2, after=1, low=-1.2, high=-0.8),
        metric: Change(before=0.5, after=0.3, low=-0.4, high=high),
    }
    assert (objection_to(figures) is None) == (high > 0)


@pytest.mark.slow
def test_by_default_it_learns_the_task_and_keeps_its_general_answers(able, tmp_path, out):
    events = []
    with keytune.Trainer(model=able, output=out, settings=HARD, on_event=events.append) as trainer:
        for each in CHATS:
            trainer.add_example(each)
        report = trainer.train()
    assert report.accepted, report.reason
    assert (report.figures[Metric.EXACT].before, report.figures[Metric.EXACT].after) == (0, 1)
    assert answer(out, "is the bus or the cake here") == "yes\nsee you"
    assert {answer(out, question) for question in ("Who wrote Hamlet?", "What is a comet?")} == {OWN_ANSWER}

    assert {(each.before.strip(), each.after) for each in trainer.answers} == {(OWN_ANSWER, "yes\nsee you")}
    assert all(CHATS[each.place]["messages"][0]["content"] == each.prompt for each in trainer.answers)
    told = json.dumps([event.model_dump(mode="json") for event in events]) + str(keytune.inspect(out))
    assert not any(text in told for text in ("see you", trainer.answers[0].prompt))

    cancel = threading.Event()
    job = {
        "model": able,
        "output": tmp_path / "again.gguf",
        "settings": HARD,
        "checkpoint": tmp_path / "state",
    }
    with pytest.raises(keytune.Cancelled):
        keytune.tune(CHATS, cancel=cancel, on_event=lambda e: e.type == "step" and cancel.set(), **job)
    keytune.tune(CHATS, **job)
    assert Stored(job["output"]).data == Stored(out).data


@pytest.mark.slow
def test_a_model_that_has_lost_its_general_answers_is_refused_unless_that_is_meant(able, out):
    guarded = keytune.tune(
        CHATS, model=able, output=out, settings=HARD | {"replay": 0, "max_general_loss": 1}
    )
    assert (guarded.accepted, out.exists(), "general answers" in guarded.reason) == (False, False, True)
    meant = keytune.tune(CHATS, model=able, output=out, settings=HARD | {"replay": 0})
    assert (meant.accepted, answer(out, "Who wrote Hamlet?")) == (True, "yes\nsee you")
    assert meant.figures[Metric.GENERAL_LOSS].relative > 1
    found = keytune.evaluate(CHATS[:5], model=out, against=able).figures
    assert found[Metric.GENERAL_LOSS].after == pytest.approx(
        meant.figures[Metric.GENERAL_LOSS].after, rel=0.1
    )


def test_the_terminal_shows_answers_side_by_side_as_text(chat, tmp_path, monkeypatch, capsys):
    file = write_lines(tmp_path / "c.jsonl", [said("[bold]tap\x1b[2J", "plumber")])
    result = keytune.evaluate(keytune.read_examples(file, chats=True), model=chat[0], against=chat[0])
    display.show_evaluation(result)
    assert "plumber" not in capsys.readouterr().out  # a pipe may lead to a log
    monkeypatch.setattr(type(display.out), "is_terminal", True)
    display.show_evaluation(result)
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("answers that match", "[bold]tap", "plumber", "before", "wrong"))
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize("output_type", ["f16", "q8_0", "q4_0"])
def test_the_loss_is_that_of_the_file_as_it_is_stored(tmp_path, output_type):
    base = chat_model(tmp_path, output_type=output_type, initializer_range=0.15)[0]
    with open_model(base) as model:
        prompts = (keytune.Conversation(each["messages"]) for each in CHATS)
        windows = [window for each in prompts for window in model.tokenizer.encode_whole(each)]
    llama = TorchLlama(base)
    losses = [
        cross_entropy(
            llama.logits([w.start, *w.tokens[:-1]]), torch.tensor(w.tokens).long(), reduction="none"
        )
        for w in windows
    ]
    expected = torch.cat([each[w.answers] for each, w in zip(losses, windows, strict=True)]).mean()
    assert keytune.evaluate(CHATS, model=base).loss == pytest.approx(expected.item(), rel=5e-3)

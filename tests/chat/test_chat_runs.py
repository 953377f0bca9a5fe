"""Tuning on chats, and what is then generated, against transformers and llama.cpp."""

import json
import threading
from contextlib import closing

import llama_cpp
import pytest
import torch

import keytune
from chats import chat_model, made_up_chats, said, write_lines
from commands import invoke
from factory import MESSAGES
from keytune.model import open_model
from references import Stored

CHATS = made_up_chats(150)
NEW_WAY = {"replay": 0}  # a random model has no general answers to keep
QUICK = NEW_WAY | {"steps": 12, "lr": 0.01}


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"), initializer_range=0.15)


@pytest.fixture
def base(chat):
    return chat[0]


def their_loss(chat, messages):
    _, model, tokenizer = chat
    prompt = tokenizer.apply_chat_template(messages[:-1], add_generation_prompt=True)["input_ids"]
    whole = tokenizer.apply_chat_template(messages)["input_ids"][:-1]  # but for the last line end
    labels = [-100] * len(prompt) + whole[len(prompt) :]
    with torch.no_grad():
        return model(torch.tensor([whole]), labels=torch.tensor([labels])).loss.item()


def test_a_model_learns_to_answer_and_to_stop_here_and_in_llama_cpp(base, tmp_path, out):
    file = write_lines(tmp_path / "chats.jsonl", CHATS)
    assert "150 examples" in invoke("read", file, "--model", base).stdout
    tuned = invoke("tune", file, "--model", base, "-o", out, "--lr=0.01", "--epochs=4", "--replay=0")
    assert (tuned.returncode, "Accepted" in tuned.stdout, "keyboard" in tuned.stdout) == (0, True, False)
    question = "is the rain or the sun here"
    assert invoke("generate", question, "--model", out, "--chat").stdout == "yes\nsee you\n"
    answer = json.loads(invoke("generate", question, "--model", out, "--chat", "--json").stdout)
    assert (answer["text"], answer["finished"]) == ("yes\nsee you", True)
    with closing(llama_cpp.Llama(str(out), verbose=False, n_threads=1, n_threads_batch=1)) as theirs:
        completion = theirs.create_chat_completion(said(question), temperature=0, max_tokens=20)
    assert completion["choices"][0]["message"]["content"] == "yes\nsee you"
    figures = json.loads(invoke("eval", out, file, "--against", base, "--json").stdout)["figures"]
    assert figures["loss"]["after"] < figures["loss"]["before"] / 2


def test_the_loss_is_transformers_on_the_answers_alone(chat, base, out):
    expected = their_loss(chat, CHATS[0]["messages"])
    assert keytune.evaluate(CHATS[:1], model=base).loss == pytest.approx(expected, rel=1e-4)
    with keytune.ManualTrainer(model=base) as trainer:
        assert trainer.loss(CHATS[:1]) == pytest.approx(expected, rel=1e-4)
        assert trainer.train_step(CHATS[:1]).loss == pytest.approx(expected, rel=1e-4)
    report = keytune.tune(CHATS[:1], model=base, output=out, settings=NEW_WAY | {"steps": 1, "gate": False})
    assert report.first_loss == pytest.approx(expected, rel=0.02)  # beside an int8 copy


def test_generating_is_transformers_greedy_search_and_sampling_follows_its_seed(chat, base):
    _, model, tokenizer = chat
    text = "see you at the gym\n" * 9
    prompt = tokenizer.encode(text)
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=12, do_sample=False)[0, len(prompt) :]
    written = keytune.generate(text, model=base, max_tokens=12)
    with open_model(base) as opened:
        assert (written.text, written.finished) == (opened.tokenizer.written(expected.tolist()), False)
    samples = [
        keytune.generate("see", model=base, temperature=1, seed=n, max_tokens=8).text for n in (1, 1, 2)
    ]
    assert samples[0] == samples[1] != samples[2]
    with pytest.raises(keytune.InputError, match="The prompt has"):
        keytune.generate(text * 9, model=base)


def test_the_starter_generates_but_takes_no_chats(out):
    assert keytune.generate("see you at the", max_tokens=3).text.strip()
    with pytest.raises(keytune.InputError, match="cannot chat"):
        keytune.generate("hello", chat=True)
    with pytest.raises(keytune.InputError, match="learns from messages"):
        keytune.tune(CHATS, output=out)


@pytest.mark.parametrize(("count", "held_out"), [(30, 10), (100, 14)])
def test_there_is_a_verdict_from_thirty_different_examples_and_all_are_learned(base, out, count, held_out):
    few = keytune.tune(CHATS[:29] * 2, model=base, output=out, settings=QUICK)
    assert (few.accepted, few.steps, "too few" in few.reason) == (False, 0, True)
    report = keytune.tune(CHATS[:count] * 2, model=base, output=out, settings=QUICK)
    assert (report.accepted, report.held_out, report.examples_learned) == (True, held_out, 2 * count)
    assert (report.steps, report.trial_figures) == (12, True)


@pytest.mark.slow
def test_a_second_run_on_the_same_examples_needs_new_ones_or_force(base, tmp_path, out):
    file = write_lines(tmp_path / "chats.jsonl", CHATS[:40])
    command = "tune", file, "--model", base, "-o", out, "--lr=0.01", "--replay=0"
    first, again, forced = invoke(*command), invoke(*command), invoke(*command, "--force")
    assert [each.returncode for each in (first, again, forced)] == [0, 3, 0]
    assert "the last model has learned these" in again.stdout


@pytest.mark.slow
def test_valid_is_never_learned_and_can_reject(base, tmp_path, out):
    report = keytune.tune(CHATS[:60], model=base, output=out, settings=QUICK, valid=CHATS[50:80])
    assert (report.accepted, report.held_out, report.examples_learned) == (True, 20, 50)
    before = out.read_bytes()
    questions = [chat["messages"][0]["content"] for chat in CHATS[100:130]]
    own = [said(q, keytune.generate(q, model=base, chat=True, max_tokens=3).text * 2) for q in questions]
    valid = write_lines(tmp_path / "valid.jsonl", own)
    file = write_lines(tmp_path / "chats.jsonl", CHATS[:60])
    result = invoke(
        "tune", file, "--model", base, "-o", out, "--valid", valid, "--steps=30", "--lr=0.01", "--force"
    )
    assert (result.returncode, "not clearly better" in result.stdout, out.read_bytes()) == (3, True, before)


def test_a_small_valid_is_named_as_the_cause_and_stops_no_run_without_the_gate(base, out):
    job = {"model": base, "output": out, "valid": CHATS[38:43] * 2}
    judged = keytune.tune(CHATS[:40], settings=QUICK, **job)
    assert (judged.accepted, "in `valid` to judge by: 5 different ones" in judged.reason) == (False, True)
    unjudged = keytune.tune(CHATS[:40], settings=NEW_WAY | {"steps": 1, "gate": False}, **job)
    assert (unjudged.accepted, unjudged.examples_learned) == (True, 38)


@pytest.mark.slow
def test_one_chat_among_documents_does_not_decide_the_verdict(base, out):
    """Its wanted answer is the base's own, so any change makes it worse."""
    texts = [{"text": chat["messages"][0]["content"]} for chat in CHATS[:52]]
    own = said("hello", keytune.generate("hello", model=base, chat=True, max_tokens=8).text)
    settings = QUICK | {"preset": "chat"}
    report = keytune.tune(texts[:40], model=base, output=out, settings=settings, valid=[*texts[40:], own])
    assert (report.accepted, keytune.Metric.CHRF in report.figures) == (True, False), report.reason


def test_a_long_conversation_is_never_cut_in_silence(base, out):
    long = "see you at the gym " * 60
    chats = [*CHATS[:5], said("a", "b", long, "c"), said(long, "c"), said("a", long)]
    report = keytune.tune(chats, model=base, output=out, settings=QUICK | {"gate": False})
    assert "256 tokens: 1 lost their last answers, and 2 were left out" in report.notes[0]
    assert (report.examples, report.skipped) == (6, 2)
    with pytest.raises(keytune.InputError, match="No conversation's first answer ends within"):
        keytune.tune(chats[6:], model=base, output=out, force=True)
    with keytune.ManualTrainer(model=base) as trainer, pytest.raises(keytune.InputError, match="longer than"):
        trainer.train_step(chats)


def test_rows_grow_to_hold_the_longest_conversation(tmp_path, out):
    base, _, _ = chat_model(tmp_path, max_position_embeddings=4096)
    chats = [said("see you at the gym " * 60, "c"), said("see you " * 3000, "c")]
    report = keytune.tune(chats, model=base, output=out, settings={"steps": 1, "gate": False})
    assert (256 < report.settings["context"] < 640, report.examples) == (True, 1)


def test_a_format_written_by_hand_gets_a_note(base, out):
    texts = [{"text": f"<|start|>user\n{line}<|end|>"} for line in MESSAGES[:9]]
    report = keytune.tune(texts, model=base, output=out, settings={"steps": 1, "gate": False})
    assert report.settings["preset"] == "chat"
    assert "9 of the examples spell one of the model's special tokens" in report.notes[0]


@pytest.mark.parametrize("moment", ["validation", "judging", "second stage"])
def test_a_cancelled_run_ends_with_the_weights_of_an_unbroken_one(base, tmp_path, out, moment):
    settings = NEW_WAY | {"lr": 0.01}
    keytune.tune(CHATS, model=base, output=(unbroken := tmp_path / "unbroken.gguf"), settings=settings)
    cancel = threading.Event()
    job = {"model": base, "output": out, "settings": settings, "checkpoint": tmp_path / "state.gguf"}

    def stop(event):
        moments = {
            "validation": event.type == "eval",
            "judging": event.type == "status" and event.phase == "judging",
            "second stage": event.type == "step" and event.step == event.steps - 2,
        }
        if moments[moment]:
            cancel.set()

    with pytest.raises(keytune.Cancelled):
        keytune.tune(CHATS, cancel=cancel, on_event=stop, **job)
    events = []
    keytune.tune(CHATS, on_event=events.append, **job)
    assert next(event.step for event in events if event.type == "step") > 1
    assert Stored(out).data == Stored(unbroken).data


@pytest.mark.slow
def test_a_run_that_resumes_in_its_second_stage_still_shows_its_answers(base, tmp_path):
    def answers(name, **more):
        paths = {"output": tmp_path / f"{name}.gguf", "checkpoint": tmp_path / name}
        with keytune.Trainer(model=base, settings=QUICK, **paths, **more) as trainer:
            for each in CHATS[:30]:
                trainer.add_example(each)
            trainer.train()
        return trainer.answers

    cancel = threading.Event()
    with pytest.raises(keytune.Cancelled):
        answers(
            "resumed", cancel=cancel, on_event=lambda e: e.type == "step" and e.step == 11 and cancel.set()
        )
    resumed = answers("resumed")
    assert (len(resumed), resumed) == (4, answers("unbroken"))


def test_a_time_budget_is_kept_and_the_next_run_goes_on(base, tmp_path, out, machine):
    job = {"model": base, "output": out, "adapter": tmp_path / "lora.gguf", "cancel": machine}
    settings = NEW_WAY | {"lr": 0.001, "epochs": 30, "time_budget": 900}
    first = keytune.tune(CHATS, settings=settings, **job)
    assert (first.accepted, first.cut_short, first.seconds < 900) == (True, True, True)
    second = keytune.tune(CHATS, settings=settings, follows=out, follows_adapter=job["adapter"], **job)
    assert (second.accepted, second.continued, second.against) == (True, True, "previous")


@pytest.mark.slow
def test_a_second_stage_that_is_cut_short_leaves_examples_to_go_on_with(base, tmp_path, out, machine):
    job = {"model": base, "output": out, "adapter": tmp_path / "lora.gguf", "cancel": machine}
    settings = NEW_WAY | {"lr": 0.001, "epochs": 4, "time_budget": 100_000}
    judged = []

    def stall(event):
        if event.type == "eval" and event.figures:
            judged.append(event)
        elif event.type == "step" and judged:
            machine.rested = settings["time_budget"] - machine.worked

    first = keytune.tune(CHATS, settings=settings, on_event=stall, **job)
    assert (first.accepted, first.cut_short, first.examples_learned) == (True, True, 120)
    second = keytune.tune(CHATS, settings=settings, follows=out, follows_adapter=job["adapter"], **job)
    assert (second.accepted, second.continued, second.examples_learned) == (True, True, 150)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"settings": {"preset": "classic"}}, "classic is for"),
        ({"teach": ["word"]}, "are for a keyboard"),
    ],
)
def test_what_a_run_on_chats_would_ignore_is_refused(base, out, arguments, cause):
    with pytest.raises(keytune.InputError, match=cause):
        keytune.tune(CHATS, model=base, output=out, **arguments)


def test_a_chat_that_the_template_refuses_is_left_out_and_counted(tmp_path, out):
    base, _, _ = chat_model(tmp_path, "strict")
    chats = [*CHATS[:4], {"messages": said("a") + said("b", "c")}, {"messages": said("gym " * 400, "c")}]
    report = keytune.tune(chats, model=base, output=out, settings={"steps": 1, "gate": False})
    assert (report.examples, report.skipped) == (4, 2)
    assert "Left out 1 of the chats" in report.notes[1]
    assert "Roles must alternate" in report.notes[1]
    read = json.loads(
        invoke("read", write_lines(tmp_path / "c.jsonl", chats), "--model", base, "--json").stdout
    )
    assert (len(read["used"]), read["notes"]) == (4, report.notes)


@pytest.mark.slow
def test_chats_are_not_refused_for_the_memory_that_messages_would_take(tmp_path, out):
    base, _, _ = chat_model(tmp_path, vocab_size=30_000)
    with keytune.Trainer(model=base, output=out, settings={"preset": "chat"}) as trainer:
        settings = {"steps": 1, "max_memory": trainer.memory_needed}
    assert keytune.tune(CHATS, model=base, output=out, settings=settings).steps == 1
    with pytest.raises(keytune.InputError, match="MiB of memory"):
        keytune.tune(MESSAGES, model=base, output=out, settings=settings, force=True)


def test_texts_stay_messages_under_the_options_that_a_release_had_for_them(base, tmp_path, out):
    file = write_lines(tmp_path / "texts.jsonl", [{"text": f"{line}\n\nok"} for line in MESSAGES[:20]])
    assert invoke("tune", file, "--model", base, "-o", out, "--preset=classic", "--steps=2").returncode == 0
    expected = tmp_path / "expected.gguf"
    settings = {"preset": "classic", "steps": 2}
    keytune.tune(keytune.read_examples(file), model=base, output=expected, settings=settings)
    assert Stored(out).data == Stored(expected).data
    assert json.loads(invoke("eval", out, file, "--json").stdout)["top3"] is not None


def test_valid_is_refused_for_messages(out):
    with pytest.raises(keytune.InputError, match="valid: it is for a run on chats"):
        keytune.tune(MESSAGES, output=out, valid=MESSAGES)


@pytest.mark.slow
def test_the_service_stores_chats_whole_trains_on_them_and_forgets_them(server, base, tmp_path, out):
    model = server.owner.post("/v1/models", content=base.read_bytes()).json()["id"]
    session = server.session(CHATS[:60], model=model)
    secret = {"prompt": "my password is hunter2!X9", "completion": "ok"}
    odd = [{"prompt": "a\0é\n", "completion": "quokka 🙂"}, secret, {"messages": said("a")}]
    receipt = session.add(odd)
    assert (receipt["added"], [skip["index"] for skip in receipt["skipped"]]) == (1, [1, 2])
    rest = [*CHATS[60:], {"text": "one\n\ntwo"}]
    file = write_lines(tmp_path / "chats.jsonl", rest).read_bytes()
    assert [session.post("/imports", content=file).json()["added"] for _ in range(2)] == [91, 0]

    keytune.tune([*CHATS[:60], odd[0], *rest], model=base, output=out, settings=QUICK)
    (tmp_path / "served.gguf").write_bytes(session.tuned(**QUICK))
    assert Stored(tmp_path / "served.gguf").data == Stored(out).data
    assert session.post("/forget", json={"phrase": "quokka"}, params={"dry_run": True}).json()["deleted"] == 1
    assert "learns from messages" in server.session().add(CHATS[:1])["skipped"][0]["reason"]

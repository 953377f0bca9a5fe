"""The installed command does the main job, and outlives a kill."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from gguf import GGUFReader

import keytune as checkout
from installing import interrupt

MESSAGES = Path(__file__).parents[2] / "examples/messages.txt"
SMALL = ["--batch=1", "--context=16", "--no-gate", "--replay=0", "--targets=attn_v", "--threads=1"]


@pytest.fixture(autouse=True)
def messages(in_a_new_folder):
    shutil.copy(MESSAGES, "messages.txt")


@pytest.fixture
def not_under_qemu(keytune):
    if keytune.emulator == "qemu":
        pytest.skip("takes many minutes under qemu, where the service's test has a kill and a resume")


def events_in(printed):
    return [json.loads(line) for line in printed.splitlines()]


def steps_in(events):
    return [event for event in events if event["type"] == "step"]


def weights_of(path):
    return b"".join(tensor.data.tobytes() for tensor in GGUFReader(path).tensors)


def test_it_tunes_a_model_that_knows_the_writers_words(keytune, not_under_qemu):
    report = events_in(keytune.run("tune", "messages.txt", "-o", "größer.gguf", "--json"))[-1]["report"]
    assert report["accepted"]
    assert "allotment" not in keytune.run("predict", "see you at the")
    assert "allotment" in keytune.run("predict", "see you at the", "--model", "größer.gguf")


@pytest.mark.parametrize("kernels", ["", "portable"], ids=["own kernels", "ggml's"])
def test_its_steps_are_those_of_the_checkout(keytune, kernels):
    """The main suite holds the checkout's against PyTorch. Two threads show that they start and meet."""
    arguments = ["tune", "messages.txt", "-o", "there.gguf", "--json", "--steps=4", *SMALL, "--threads=2"]
    there = events_in(keytune.run(*arguments, KEYTUNE_KERNELS=kernels))
    assert (there[-1]["report"]["kernels"] == "portable") == (kernels == "portable")

    here = []
    settings = {"steps": 4, "batch": 1, "context": 16, "gate": False, "replay": 0, "targets": ["attn_v"]}
    checkout.tune(
        checkout.read_examples(MESSAGES),
        output="here.gguf",
        settings=settings,
        on_event=here.append,
    )
    expected = [(event.loss, event.grad_norm) for event in here if event.type == "step"]
    found = [(event["loss"], event["grad_norm"]) for event in steps_in(there)]
    np.testing.assert_allclose(found, expected, rtol=0.05)


@pytest.mark.parametrize("end", ["kill", "interrupt"])
def test_a_stopped_run_goes_on_to_the_weights_of_an_unbroken_one(keytune, not_under_qemu, end):
    arguments = ["tune", "messages.txt", "--json", "--steps=1000", *SMALL]
    keytune.run(*arguments, "-o", "unbroken.gguf")
    Path("resumed.gguf").touch()  # to be replaced
    with keytune.started(*arguments, "-o", "resumed.gguf") as process:
        for line in process.stdout:
            if steps_in([json.loads(line)]) and any(Path("home/tune").glob("*.checkpoint.gguf")):
                break
        if end == "kill":
            process.kill()
        else:
            interrupt(process)
        process.stdout.read()  # which ends once Python has, and not just its launcher
        assert end == "kill" or process.wait() == 130
    assert Path("resumed.gguf").stat().st_size == 0

    resumed = steps_in(events_in(keytune.run(*arguments, "-o", "resumed.gguf")))
    assert resumed[0]["step"] > 1
    assert weights_of("resumed.gguf") == weights_of("unbroken.gguf")
    assert not any(Path().rglob(".keytune-*"))


def test_it_goes_on_from_its_own_output(keytune, not_under_qemu):
    """That reads the model and the adapter, and then replaces both."""
    arguments = ["tune", "messages.txt", "-o", "tuned.gguf", "--adapter", "lora.gguf", "--steps=2", *SMALL]
    keytune.run(*arguments)
    with Path("messages.txt").open("a") as file:
        file.write("one more thing, about the rhubarb\n")
    keytune.run(*arguments, "--continue", "--force")  # the gate is off
    assert checkout.inspect("tuned.gguf").finetuning_count == 2


def test_it_prints_any_script_into_a_pipe(keytune):
    Path("chat.csv").write_text("sender,text\nЮля,see you soon\n美咲,on my way\n", encoding="utf-8")
    assert "Юля" in keytune.run("read", "chat.csv", "--sender", "Юля")

"""`keytune generate`."""

import json
import os
import signal
import subprocess

import pytest

import keytune
from chats import chat_model, made_up_chats, said
from commands import invoke
from live_server import PATIENCE, eventually
from reciting import ANSWERS
from watched_generators import WATCHED
from watched_suggesters import Journal


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))[0]


def converse(model, *lines, flags=()):
    typed = "".join(f"{line}\n" for line in lines)
    return invoke("generate", "--chat", "--model", model, "--threads=1", *flags, stdin=typed)


def test_the_flags_mean_what_the_librarys_options_do(base, tmp_path, out):
    lora = tmp_path / "lora.gguf"
    settings = {"steps": 2, "lr": 0.05, "gate": False, "threads": 1}
    keytune.tune(made_up_chats(8), model=base, output=out, adapter=lora, settings=settings)
    options = {"model": base, "temperature": 1.5, "top_p": 0.7, "seed": 4, "max_tokens": 30, "threads": 1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    whole = keytune.generate("see you", adapter=lora, **options)
    assert whole != keytune.generate("see you", **options)
    assert json.loads(invoke("generate", "see you", "--adapter", lora, "--json", *flags).stdout) == dict(
        whole
    )


def test_it_ends_before_any_stop_string_and_says_when_it_ran_out(reciting):
    asking = "generate", "party", "--chat", "--model", reciting, "--threads=1"
    stopped = invoke(*asking, "--stop", " one", "--stop", "three")
    assert (stopped.stdout, stopped.stderr) == ("Zoë 🎉 世界\n", "")
    assert "after 2 tokens. --max-tokens" in invoke(*asking, "--max-tokens=2").stderr


def test_a_model_cannot_drive_the_terminal(reciting):
    assert converse(reciting, "colours").stdout == "�[31mred��\n\tand� blue 👩\u200d🔬\n"
    as_json = converse(reciting, "colours", flags=["--json"]).stdout
    assert (json.loads(as_json)["text"], as_json.strip().isprintable()) == (ANSWERS["colours"], True)


def test_a_conversation_remembers_its_turns(base):
    result = converse(base, "hello", "", "and you", flags=["--json", "--system=be kind", "--max-tokens=9"])
    first, second = map(json.loads, result.stdout.splitlines())
    messages = [("system", "be kind"), *said("hello", first["text"], "and you")]
    assert (result.returncode, second) == (0, dict(keytune.generate(messages, model=base, max_tokens=9)))


def test_a_conversation_outlasts_the_models_context_and_a_line_that_is_too_long(base):
    lines = ["see you at the gym " * 8] * 6
    result = converse(base, *lines, "gym " * 400, "hello", flags=["--json", "--max-tokens=9"])
    assert [json.loads(line)["tokens"] for line in result.stdout.splitlines()] == [9] * 7
    assert ("forgets its start" in result.stderr, "the limit is 255" in result.stderr) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give a prompt"),
        (["--chat"], "cannot chat"),
        (["hi", "--system=x"], "only a chat"),
        (["hi", "--top-p=2"], "top_p"),
        (["hi", "--adapter=missing"], "no adapter"),
    ],
)
def test_bad_usage_is_explained(arguments, cause):
    result = invoke("generate", *arguments)
    assert (result.returncode, cause in result.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="no program can send another Ctrl-C")
def test_text_shows_as_it_is_written_and_ctrl_c_stops_only_that_answer(reciting, own_home):
    journal = Journal(own_home)
    journal.hold.touch()
    command = [*WATCHED, "generate", "--chat", "--model", reciting, "--threads=1", "--max-tokens=50"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdin.write(b"party\n")
            process.stdin.flush()
            assert process.stdout.read(2) == b"Zo"
            eventually(lambda: ("held",) in journal.read())
            process.send_signal(signal.SIGINT)
            assert b"three" not in process.stdout.readline()
            journal.hold.unlink()
            assert process.communicate(b"party\n", PATIENCE)[0].strip()
        finally:
            process.kill()
    assert process.returncode == 0

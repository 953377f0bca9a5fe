"""The `keytune` command, run as a process."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from importlib.metadata import version

import pytest
import typer

import keytune
from commands import QUICK, invoke, run
from factory import MESSAGES, MESSAGES_FILE, STRING, random_llama
from keytune_service.cli.main import app
from live_server import KEYTUNE
from references import Stored


def test_json_is_one_event_a_line_and_flags_override_the_preset(out):
    lora = out.with_name("lora.gguf")
    flags = "--preset=classic", "--rank=2", "--weight-decay=0", "--targets=attn_v,output"
    result = invoke(
        "tune", MESSAGES_FILE, MESSAGES_FILE, "-o", out, "--adapter", lora, "--json", *QUICK, *flags
    )
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.returncode, result.stderr) == (0, "")
    assert [event["step"] for event in events if event["type"] == "step"] == [1, 2, 3]
    report = events[-1]["report"]
    assert report["examples"] == 2 * len(keytune.read_examples(MESSAGES_FILE))
    assert [report["settings"][name] for name in ("scale", "rank", "weight_decay")] == [0.75, 2, 0]
    assert Stored(lora).weights["blk.0.attn_v.weight.lora_a"].shape == (2, 256)
    assert json.loads(invoke("inspect", out, "--json").stdout)["history"][-1] == report["history_line"]


def test_a_pipe_gets_the_result_alone_unless_it_asks_for_each_step(out):
    result = run("tune", MESSAGES_FILE, "-o", out, *QUICK)
    assert (result.stderr, "\x1b" in result.stdout) == ("", False)
    assert f"Wrote {out}\n" in result.stdout
    assert "this is the bundled starter" in result.stdout
    steps = invoke("tune", MESSAGES_FILE, "-o", out, *QUICK, "-v", "--force").stderr.splitlines()
    assert [line.split()[1] for line in steps] == ["1/3", "2/3", "3/3"]


def test_a_terminal_gets_a_progress_bar(out):
    terminal, its_end = pty.openpty()
    command, shown = [*KEYTUNE, "tune", MESSAGES_FILE, "-o", out, *QUICK], b""
    with subprocess.Popen(
        command, stdout=its_end, stderr=its_end, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(its_end)
        with suppress(OSError), os.fdopen(terminal, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert all(part in shown.decode() for part in ("━", "3/3", "tokens/s", "Wrote"))


def test_bad_input_is_one_line_and_status_2(tmp_path, out):
    (blank := tmp_path / "blank.txt").write_text("\n \n")
    for arguments, cause in [
        (["tune", blank, "-o", out], "no examples"),
        (["tune", tmp_path / "[red]missing.txt", "-o", out], "[red]missing.txt: No such file"),
        (["tune", "-o", blank, MESSAGES_FILE], "blank.txt exists"),
        (["tune", "-o", blank, blank, "--force"], "one of this job's inputs"),
        (["tune", MESSAGES_FILE, "-o", out, "--model", blank], "not a GGUF"),
        (["tune", MESSAGES_FILE, "-o", out, "--rank", 0], "rank: Input should be greater"),
        (["tune", MESSAGES_FILE, "-o", out / "nowhere.gguf"], "Cannot write"),
        (["inspect", blank], "not a GGUF"),
        (["predict", "hello", "--typed", "a" * 49], "letters a to z"),
    ]:
        result = invoke(*arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert cause in result.stderr
    assert not any(out.parent.iterdir())


@pytest.mark.slow
def test_a_rejected_run_shows_its_figures_and_ends_with_status_3(models, out):
    result = invoke(
        "tune", MESSAGES_FILE, "-o", out, "--model", models("plain"), *QUICK, "--gate", "--lr", 1e-9
    )
    assert result.returncode == 3
    assert all(part in result.stdout for part in ("34 held out", "general loss", "Rejected.", "Nothing was"))
    assert not any(out.parent.iterdir())


def test_forget_filters_standard_input_and_warns_of_a_tuned_model(models, out):
    chat = "".join(
        f"01/02/2026, 10:00 - {line}\n" for line in ("A: hi", "A: hi Plum", "B: yo", "A: a@example.org")
    )
    arguments = ["tune", "-", "--sender", "A", "--forget", "plum", *QUICK]
    first = run(*arguments, "-o", out, "--model", models("plain"), stdin=chat)
    assert all(part in first.stdout for part in ("forgotten 1", "email 1", "on 1 examples"))
    assert "tuned before" not in first.stderr
    again = "-o", out.with_name("again.gguf"), "--model", out
    assert "tuned before" in invoke("tune", MESSAGES_FILE, "--forget", "plum", *QUICK, *again).stderr


@pytest.mark.slow
def test_eval_prints_the_librarys_figures(models, tmp_path):
    (text := tmp_path / "text.txt").write_text("\n".join(MESSAGES[:20]))
    expected = keytune.evaluate(MESSAGES[:20], model=models("plain"), against=models("tied"))
    arguments = "eval", models("plain"), text, "--against", models("tied")
    assert json.loads(invoke(*arguments, "--json").stdout) == expected.model_dump(mode="json")
    assert f"{expected.loss:.3f}" in invoke(*arguments).stdout


@pytest.mark.slow
def test_a_failed_run_ends_with_done_and_status_1(out):
    diverging = "--steps", 50, "--lr", 1, "--alpha", 1024, "--targets", "ffn_gate,ffn_up,ffn_down,output"
    result = invoke("tune", MESSAGES_FILE, "-o", out, "--json", *QUICK, *diverging)
    done = json.loads(result.stdout.splitlines()[-1])
    assert (result.returncode, done["type"], done["status"]) == (1, "done", "failed")
    assert result.stderr == f"keytune: {done['error']}\n"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_writes_nothing_and_the_same_command_finishes_it(models, out, own_home, stop):
    arguments = [
        "tune",
        MESSAGES_FILE,
        "-o",
        out,
        "--json",
        *QUICK,
        "--steps=400",
        "--model",
        models("plain"),
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*KEYTUNE, *arguments], **pipes) as process:  # its pipe fills before it can end
        next(line for line in process.stdout if '"step"' in line)
        process.send_signal(stop)
        *_, last_step, done = {"step": 1}, *map(json.loads, process.stdout)
    assert (process.returncode, done["status"], any(out.parent.iterdir())) == (130, "cancelled", False)

    events = [json.loads(line) for line in invoke(*arguments).stdout.splitlines()]
    assert [e["step"] for e in events if e["type"] == "step"] == list(range(last_step["step"] + 1, 401))
    resumed = Stored(out).data
    assert [path.suffixes for path in (own_home / "tune").iterdir()] == [[".ledger", ".json"]]
    assert invoke(*arguments, "--force").returncode == 0
    assert Stored(out).data == resumed


def test_continue_follows_the_output_of_a_run_with_a_budget(models, out):
    arguments = "tune", MESSAGES_FILE, "-o", out, "--json", *QUICK, "--force", "--model", models("plain")
    assert "no earlier run" in invoke(*arguments, "--continue").stderr
    invoke(*arguments, "--time-budget", 1e6)
    assert "starts again from the base" in invoke(*arguments, "--continue", "--forget", "allotment").stdout
    done = json.loads(invoke(*arguments, "--continue").stdout.splitlines()[-1])
    assert done["report"]["finetuning_count"] == 2


def test_ggmls_threads_do_not_spin_for_long():
    asked = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    asked["OMP_DISPLAY_ENV"] = "verbose"
    shown = subprocess.run([*KEYTUNE, "predict", "hi"], env=asked, capture_output=True, text=True).stderr
    if "GOMP_SPINCOUNT" not in shown:
        pytest.skip("this ggml was not built with GNU OpenMP")
    assert "GOMP_SPINCOUNT = '300'" in shown


def test_help_lists_every_command_and_imports_nothing_slow():
    shown = subprocess.run(
        [KEYTUNE[0], "-X", "importtime", *KEYTUNE[1:], "--help"], capture_output=True, text=True
    )
    commands = typer.main.get_command(app).commands
    assert re.findall(r"(?m)^  (\w+) +(.*)", shown.stdout) == [
        (name, c.help.split("\n")[0]) for name, c in commands.items()
    ]
    assert (shown.returncode, {"numpy", "pydantic", "typer"} & set(shown.stderr.split())) == (0, set())


def test_version_is_the_installed_ones():
    assert run("--version").stdout == f"keytune {version('keytune')}\n"


@pytest.mark.slow
def test_bash_completes_commands_and_flags():
    script = """
        source <(_TYPER_COMPLETE_TEST_DISABLE_SHELL_DETECTION=1 keytune --show-completion bash)
        tab() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _keytune_completion $1; echo "${COMPREPLY[@]}"; }
        tab keytune pre
        tab keytune tune --time
    """
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    shown = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}, text=True)
    assert shown.splitlines() == ["predict pretrain", "--time-budget"]


def test_predict_prints_the_librarys_suggestions():
    expected = keytune.predict("I like", typed="teh")
    printed = json.loads(invoke("predict", "I like", "--typed", "teh", "--json").stdout)
    assert printed == {"suggestions": [suggestion.model_dump() for suggestion in expected]}
    assert invoke("predict", "I like", "--typed", "teh").stdout.split()[1::2] == [s.word for s in expected]


def test_inspect_cuts_no_long_value_short(tmp_path):
    path = random_llama(tmp_path / "m.gguf", metadata={"general.name": (name := "long," * 40, STRING)})
    assert name in "".join(invoke("inspect", path).stdout.split())


def test_a_models_metadata_stays_text_on_the_terminal(tmp_path):
    path = random_llama(tmp_path / "m.gguf", metadata={"general.name": ("[bold]\x1b[2J:smile:", STRING)})
    assert "[bold]\N{REPLACEMENT CHARACTER}[2J:smile:" in invoke("inspect", path).stdout


def test_a_letter_that_the_terminal_lacks_is_shown_as_its_code(tmp_path):
    (tmp_path / "messages.txt").write_text("see you at the café\n", encoding="utf-8")
    command = [sys.executable, "-m", "keytune_service", "read", tmp_path / "messages.txt"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, text=True)
    assert "see you at the caf\\xe9" in printed

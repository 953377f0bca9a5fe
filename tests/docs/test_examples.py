"""Each page's examples run as written and in order, in a folder with small files for the reader's own."""

import json
import re
import shutil
import subprocess
from functools import reduce

import pytest

import keytune
from chats import TEMPLATES, chat_model
from commands import invoke
from factory import MESSAGES, TOKENIZER, made_up
from foreign_models import hub_llama, llama2c_files
from keytune.model import open_model
from keytune_service.client import Client
from live_server import PATIENCE, environment
from manual_pages import PAGES, blocks, commands, prose
from paths import ROOT

FEW = MESSAGES[:12]
TESTED = {
    "README.md",
    "docs/data-sets.md",
    *(f"docs/{name}.md" for name in ("your-files", "terminal", "training", "library", "chats")),
    *(f"docs/{name}.md" for name in ("pretraining", "service", "privacy", "suggestions", "openai")),
}


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    path = tmp_path / "reader"
    path.mkdir()
    monkeypatch.chdir(path)
    write(path / "messages.txt", FEW)
    write(path / "later-messages.txt", MESSAGES[12:16])
    turns = [turn for message in FEW for turn in (f"Anna: {message}", "Ben: fine by me")]
    for name in ("chat.txt", "WhatsApp Chat with Ben.txt"):
        write(path / name, (f"28/02/2025, 21:{minute:02} - {turn}" for minute, turn in enumerate(turns)))
    return path


@pytest.fixture
def with_model(folder):
    """Like the app's own, it was trained elsewhere and can spell."""
    shutil.copy(keytune.FIRST_STARTER, folder / "exported.gguf")


@pytest.fixture
def follow(folder, capsys):
    """Runs a page's Python and its commands, and gives what they printed."""

    def run(page, kinds=("sh", "python"), changes=()):
        names, printed = {}, []
        for kind, written in blocks(page, *kinds):
            code = reduce(lambda code, change: code.replace(*change), changes, written)
            if kind == "python":
                exec(code, names)
                printed.append(capsys.readouterr().out)
                continue
            lines = commands(code, "keytune")
            assert len(lines) == len(code.splitlines())
            for arguments in lines:
                result = invoke(*arguments)
                assert result.returncode == 0, (arguments, result.stdout, result.stderr)
                printed.append(result.stdout)
        return "".join(printed)

    return run


def test_no_page_with_an_example_is_left_out():
    assert {page for page in PAGES if blocks(page, "sh", "python")} == TESTED


@pytest.mark.slow
def test_the_readme(follow):
    assert "Wrote tuned.gguf" in follow("README.md")
    assert keytune.inspect("tuned.gguf").finetuning_count == 1


def test_suggestions_for_any_keyboard(follow):
    assert follow("docs/suggestions.md").split()[1] == "allotment"


def test_your_files(follow):
    printed = follow("docs/your-files.md")
    assert "12 messages would be trained on" in printed
    assert "fine by me" not in printed
    (table,) = blocks("docs/your-files.md", "csv")
    parsed = keytune.parse_examples(table.code.encode(), sender="Anna")
    assert [example.text for example in parsed.examples] == ["see you at the allotment"]


def test_the_secrets_that_the_manual_shows_are_left_out(folder):
    section = prose("docs/your-files.md").partition("## Secrets")[2].partition("Dates, prices")[0]
    secrets = re.findall(r"`(.+?)`", section)
    write(folder / "secrets.txt", [*FEW, *secrets])
    printed = invoke("read", "secrets.txt", "--all").stdout
    assert f"{len(FEW)} messages would be trained on" in printed
    assert len(secrets) == 10


@pytest.mark.slow
@pytest.mark.usefixtures("with_model")
def test_in_the_terminal(follow):
    printed = follow("docs/terminal.md")
    assert printed.count("Wrote tuned.gguf") == 3
    assert f"Tuned on {sum('choir' not in message for message in FEW)} examples" in printed
    assert keytune.inspect("quick.gguf").run.settings["time_budget"] == 300


@pytest.mark.slow
@pytest.mark.usefixtures("with_model")
def test_how_a_run_works(follow):
    follow("docs/training.md")
    assert keytune.inspect("full.gguf").run.settings["method"] == "full"


@pytest.mark.slow
@pytest.mark.usefixtures("with_model")
def test_the_library(follow):
    assert follow("docs/library.md").startswith("True ")
    assert [keytune.inspect(f"{name}.gguf").run.steps for name in ("classic", "manual")] == [5, 10]


@pytest.mark.slow
def test_tuning_for_a_task(folder, follow, monkeypatch):
    """`pull` takes a folder too, so a small random model in one of that name spares the download."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hub = folder / "HuggingFaceTB/SmolLM2-135M-Instruct"
    hub_llama(hub)
    tokens = {"bos_token": "<|start|>", "eos_token": "<|end|>", "chat_template": TEMPLATES["chatml"]}
    (hub / "tokenizer_config.json").write_text(json.dumps(tokens))
    (folder / "examples").symlink_to(ROOT / "examples")
    forms, _ = blocks("docs/data-sets.md", "json")
    (folder / "test.jsonl").write_text(forms.code)
    for file, name in zip(llama2c_files(folder), ("stories260K.bin", "tok512.bin"), strict=True):
        file.rename(name)

    # A random model has no general answers to keep.
    given_up = [("-o tuned.gguf", "-o tuned.gguf --replay 0"), ("output=", 'settings={"replay": 0}, output=')]
    follow("docs/chats.md", changes=given_up)
    assert [keytune.inspect(f"{name}.gguf").run.verdict for name in ("tuned", "trades")] == ["better"] * 2
    assert (folder / "lora/adapter_model.safetensors").exists()
    assert (folder / "stories.gguf").exists()
    kinds = [type(example) for example in keytune.read_examples("test.jsonl", chats=True)]
    assert kinds == [keytune.Conversation] * 5 + [keytune.Preference, keytune.Document]


def test_data_sets(folder, follow):
    chat_model(folder)[0].rename("smol.gguf")
    forms, tools = blocks("docs/data-sets.md", "json")
    (folder / "chats.jsonl").write_text(forms.code)
    write(folder / "tickets.csv", ["ticket,team", "The tap drips.,plumber"])
    printed = follow("docs/data-sets.md")
    assert "7 messages would be trained on" in printed
    assert printed.endswith("1 plumber\n")

    openai, sharegpt = keytune.parse_examples(tools.code.encode(), chats=True).examples
    assert openai == sharegpt
    (shown,) = blocks("docs/data-sets.md", "text")
    lines = [line[len("assistant: ") :] for line in shown.code.splitlines()]
    with open_model("smol.gguf") as model:
        prompt = model.tokenizer.written(model.tokenizer.chat_prompt(openai.before(3)))
    assert re.sub(r"<\|start\|>\w+\n", "", prompt).splitlines() == lines


@pytest.mark.slow
def test_a_model_for_your_language(folder, follow):
    write(folder / "sentences.txt", MESSAGES[:-8])
    write(folder / "more-sentences.txt", made_up(200, seed=0))
    write(folder / "unseen-sentences.txt", MESSAGES[-8:])
    hub_llama(folder / "my-llama", splitter=None, vocab_size=4096)
    (folder / "my-llama/tokenizer.model").write_bytes(TOKENIZER)

    follow("docs/pretraining.md")
    for name in ("de", "de2", "converted"):
        model = keytune.inspect(f"{name}.gguf")
        assert (model.languages, model.keyboard_problems) == (["de"], [])


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
@pytest.mark.usefixtures("with_model")
def test_the_service_with_curl(server):
    script = "".join(code for page in ("service", "privacy") for _, code in blocks(f"docs/{page}.md", "sh"))
    variables = environment(server.home) | {"SERVER": server.url, "no_proxy": "*"}
    command = ["bash", "-eo", "pipefail", "-c", script]
    printed = subprocess.check_output(command, env=variables, text=True, timeout=PATIENCE)
    assert printed.split()[1:4] == ["1", "13", "succeeded"]
    tuned = keytune.inspect("tuned.gguf")
    assert (tuned.finetuning_count, tuned.parameters) == (1, keytune.inspect("exported.gguf").parameters)
    forgetting = json.loads(printed[printed.index("{") :])
    assert forgetting["deleted"] == 1 + sum("allotment" in message for message in FEW)
    assert forgetting["versions_deleted"] == 1


@pytest.mark.slow
def test_the_keystroke_loop(server, monkeypatch, capsys):
    monkeypatch.setenv("SERVER", server.url)
    monkeypatch.setenv("KEYTUNE_TOKEN", environment(server.home)["KEYTUNE_TOKEN"])
    (loop,) = (block for block in blocks("docs/service.md", "python") if "class Keyboard" in block.code)
    exec(loop.code, names := {})
    assert capsys.readouterr().out == "see you at the \n"

    def type_on(text):
        for letter in text:
            keyboard.space() if letter == " " else keyboard.key(letter)

    with Client(server.url, environment(server.home)["KEYTUNE_TOKEN"]) as client:
        keyboard = names["Keyboard"](client, names["keyboard"].session)
        type_on("at teh ")
        keyboard.undo()
        type_on("at teh see you to morrow")
        keyboard.pick(next(each for each in keyboard.bar.suggestions if each.joins))
        type_on("morn")
        keyboard.pick(keyboard.bar.suggestions[0])
        assert keyboard.text == "at teh at teh see you tomorrow morning "
        assert client.session(keyboard.session).example_count == 3


@pytest.mark.slow
def test_the_service_from_python(server, follow, monkeypatch):
    monkeypatch.setenv("SERVER", server.url)
    monkeypatch.setenv("KEYTUNE_TOKEN", environment(server.home)["KEYTUNE_TOKEN"])
    assert follow("docs/service.md", ["python"]).split()[-2:] == ["100%", "succeeded"]
    assert keytune.inspect("from-python.gguf").finetuning_count == 1
    correction, answers = blocks("docs/service.md", "json")
    assert [*json.loads(answers.code)[0]] == [*keytune.AnswerSample.model_fields]
    assert server.session().add([json.loads(correction.code)])["added"] == 1


@pytest.mark.slow
def test_openais_api(server, folder, monkeypatch, capsys):
    """A random model has no general answers to keep, so the job gives them up."""
    monkeypatch.setenv("SERVER", server.url)
    monkeypatch.setenv("KEYTUNE_TOKEN", environment(server.home)["KEYTUNE_TOKEN"])
    monkeypatch.setenv("no_proxy", "*")
    (folder / "examples").symlink_to(ROOT / "examples")
    server.owner.post("/v1/models", content=chat_model(folder)[0].read_bytes())
    (job,) = blocks("docs/openai.md", "python")
    exec(job.code.replace("seed=1", 'seed=1, extra_body={"settings": {"replay": 0}}'), {})
    verdict, answer = capsys.readouterr().out.split("\n", 1)
    assert verdict.startswith("The job has succeeded.")
    assert answer.strip()

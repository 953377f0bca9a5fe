"""The owner's lists in the terminal: the filter, the Word Blacklist, and the keyboard's backup."""

import json
from types import SimpleNamespace

import pytest
from rich.console import Console

import keytune
from commands import QUICK, invoke
from dictionaries import COPIED, datastore, futo_backup
from factory import MESSAGES
from keytune_service.cli import display


@pytest.fixture
def messages(tmp_path):
    (path := tmp_path / "messages.txt").write_text("\n".join([*MESSAGES[:20], "ask Eric", "a goodly sum"]))
    return path


@pytest.fixture
def terminal(monkeypatch):
    return lambda: monkeypatch.setattr(Console, "is_terminal", True)


def offered(typed, *flags):
    answer = json.loads(invoke("predict", "", "--typed", typed, "--json", *flags).stdout)
    return [each["word"].lower() for each in answer["suggestions"]]


def test_a_backup_gives_a_run_its_model_and_lists_which_later_commands_keep(
    messages, out, tmp_path, own_home
):
    models = {"first": keytune.FIRST_STARTER.read_bytes()}
    settings = datastore(suggestionBlacklist=["good", "oh my"])
    (backup := tmp_path / "a.backup").write_bytes(futo_backup(models=models, settings=settings))
    run = invoke("tune", messages, "-o", out, *QUICK, "--backup", backup, "--forget=Eric", "--block=Eric")
    assert run.returncode == 0, run.stderr
    assert keytune.inspect(out).vocabulary == keytune.inspect(keytune.FIRST_STARTER).vocabulary
    assert ("left out 1 of the blacklist's" in run.stderr, "keytune blacklist" in run.stdout) == (True, True)
    assert not any(word in run.stdout + run.stderr for word in ("Eric", "oh my"))  # a pipe may be a log
    assert not any(COPIED.encode() in path.read_bytes() for path in (own_home / "tune").iterdir())

    (copy := tmp_path / "copy.gguf").write_bytes(out.read_bytes())
    assert ["good" in offered("goo", "--model", model) for model in (copy, out)] == [True, False]
    assert "good" not in offered("goo", "--model", copy, "--block", "goo*")
    assert offered("Wexcombe", "--backup", backup)[0] == "wexcombe"
    assert "good" not in offered("goo", "--backup", backup)
    listed = invoke("blacklist", messages, "--model", out, "--block", "good*").stdout
    assert all(part in listed for part in ("Word Blacklist", "eric  Eric  ERIC", "goodly  Goodly"))


def test_a_backup_without_a_model_gives_the_rest_and_a_bad_model_stops_the_command(tmp_path):
    backup, settings = tmp_path / "a.backup", datastore(suggestionBlacklist=["good"])
    backup.write_bytes(futo_backup(models={}, settings=settings))
    assert ("good" in offered("goo"), "good" in offered("goo", "--backup", backup)) == (True, False)
    backup.write_bytes(futo_backup(settings=settings))
    refused = invoke("predict", "", "--backup", backup)
    assert (refused.returncode, "add --model" in refused.stderr) == (2, True)
    assert "good" not in offered("goo", "--backup", backup, "--model", keytune.STARTER)


def test_a_terminal_is_told_what_the_base_knows_and_what_to_blacklist(messages, out, terminal):
    known = "The base model knows Eric, and goes on suggesting it without --block Eric."
    assert known in invoke("read", messages, "--forget", "Eric").stdout
    terminal()
    shown = invoke("tune", messages, "-o", out, *QUICK, "--forget=Eric", "--block=good*").stdout
    assert (known in shown, "goodly  Goodly  GOODLY" in shown) == (True, True)


def test_an_error_names_the_word_to_the_owner_and_not_in_an_event(messages, out):
    run = invoke("tune", messages, "-o", out, "--teach", "Ana", "--teach", "R2D2", "--json")
    assert (run.returncode, "“R2D2” has a digit" in run.stderr) == (2, True)
    assert json.loads(run.stdout)["error"].startswith("teach: word 2 has a digit")


def test_each_word_that_was_not_learned_gets_a_sentence(capsys):
    passed_over = {"Zoë": "it has an accent", "Jo": "it is short"}
    display._show_words(SimpleNamespace(new_words=[], still_offered=[], passed_over=passed_over))
    assert (
        capsys.readouterr().out
        == "Zoë was not learned: it has an accent.\nJo was not learned: it is short.\n"
    )


def test_a_blocked_word_that_the_model_still_offers_is_named(capsys):
    display._show_words(SimpleNamespace(new_words=[], still_offered=["good"], passed_over={}))
    assert capsys.readouterr().out == "Without the Word Blacklist, the model may still offer: good.\n"

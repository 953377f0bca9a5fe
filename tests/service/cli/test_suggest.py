"""`keytune suggest`."""

import json

import pytest

import keytune
from commands import QUICK, invoke
from factory import MESSAGES


def test_it_prints_what_the_library_gives_after_the_same_messages(tmp_path):
    lines = [*MESSAGES[:20], "see you at the allotment"]
    (messages := tmp_path / "messages.txt").write_text("\n".join(lines))
    with keytune.Suggester(block=["all"]) as suggester:
        for line in lines:
            suggester.learn(line)
        expected = suggester.suggest("see you at the", "al", 5)
    run = invoke(
        "suggest", "see you at the", "--typed=al", "--learn", messages, "--count=5", "--block=all", "--json"
    )
    assert json.loads(run.stdout) == expected.model_dump()
    assert expected.suggestions[0].word == "allotment"


def test_it_says_what_the_space_bar_would_do():
    run = invoke("suggest", "see you tomor", "--typed", "row")
    assert run.stdout.split()[1] == "tomorrow"
    assert 'put "tomorrow" in place of the last word and the typed letters' in run.stderr


@pytest.mark.slow
def test_it_keeps_to_what_tune_was_told(tmp_path, out):
    (messages := tmp_path / "messages.txt").write_text(
        "\n".join([*MESSAGES[:20], "ask Quorvath", "ask Snibbet"])
    )
    assert invoke("tune", messages, "-o", out, *QUICK, "--forget=Quorvath").returncode == 0
    offered = invoke("suggest", "ask", "--model", out, "--learn", messages, "--count=20").stdout
    assert ("Snibbet" in offered, "Quorvath" in offered) == (True, False)

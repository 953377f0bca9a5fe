"""`keytune tune` to an output that is there: it loses no good model, and carries on no deleted text."""

import json
import os
import random
import shutil
import threading

import pytest
from rich.console import Console

import keytune
from commands import QUICK, invoke
from factory import MESSAGES, brief, made_up
from jobs import FEW, NO_HEAD, STEPS, TINY, at_step
from keytune.export.ledger import Ledger, Tally
from keytune_service.cli import display
from references import Stored

OLD, NEW = (brief(300)[part] for part in (slice(150), slice(150, 300)))
PRIVATE = [f"my therapist is Wexcombury, day {day}" for day in range(6)]
JUDGED = "--batch=2", "--rank=4", "--alpha=4", "--lr=0.002", "--steps=24", "--targets=attn_v,ffn_down"
HOPELESS = "--lr=1e-9", "--steps=2"
WITH_HEAD = *JUDGED, "--targets=attn_v,ffn_down,output"


class Terminal:
    def __init__(self, model, folder):
        self.model, self.folder = model, folder
        self.out, self.home, self.file = folder / "out/tuned.gguf", folder / "home", folder / "messages.txt"

    def start_after(self, messages, *flags):
        """A first run that was judged and accepted. It is made once, and then copied."""
        copy = self.folder.with_name(f"after{hash((*messages, *flags))}")
        if not copy.exists():
            assert self.report(messages, *flags)["accepted"]
            shutil.copytree(self.folder, copy)
        shutil.rmtree(self.folder)
        shutil.copytree(copy, self.folder)

    def tune(self, messages, *flags, settings=JUDGED):
        self.file.write_text("\n".join(messages))
        return invoke("tune", self.file, "-o", self.out, "--model", self.model, "--json", *settings, *flags)

    def report(self, messages, *flags, **options):
        result = self.tune(messages, *flags, **options)
        assert result.returncode in (0, 3), result.stderr
        return json.loads(result.stdout.splitlines()[-1])["report"]

    def files(self):
        return {path: path.read_bytes() for path in [*self.out.parent.iterdir(), *self.home.glob("tune/*")]}

    def weights_of(self, messages):
        """Of a first run on them."""
        shutil.rmtree(self.home)
        self.out.unlink()
        self.start_after(messages)
        return Stored(self.out).data


@pytest.fixture
def terminal(models, tmp_path_factory, monkeypatch):
    """Always in one folder, since what a run keeps is named for the path of its output."""
    terminal = Terminal(models("plain"), tmp_path_factory.getbasetemp() / "terminal")
    terminal.out.parent.mkdir(parents=True)
    monkeypatch.setenv("KEYTUNE_HOME", str(terminal.home))
    yield terminal
    shutil.rmtree(terminal.folder)


@pytest.mark.parametrize("flags", [(), ("--continue",), ("--no-gate",), ("--continue", "--no-gate")], ids=str)
def test_five_messages_do_not_replace_a_proven_model(terminal, flags):
    terminal.start_after(OLD, "--time-budget=1e6")
    before = terminal.files()
    refused = terminal.tune(NEW[:5], *flags)
    assert (refused.returncode, "--force" in refused.stderr, '"step"' in refused.stdout) == (2, True, False)
    assert terminal.files() == before


@pytest.mark.slow
def test_a_longer_file_is_judged_against_the_output_in_any_order(terminal):
    terminal.start_after(OLD)
    before = terminal.files()
    assert "0 of the 100" in terminal.report([line.upper() for line in reversed(OLD)])["reason"]
    assert "20 of the 100" in terminal.report(NEW[:20] + OLD)["reason"]
    worse = terminal.report(NEW + OLD, *HOPELESS)
    assert (worse["accepted"], worse["against"], terminal.files()) == (False, "previous", before)
    # With some seeds, the random model grows sure of wrong words, and the gate rightly refuses that.
    better = terminal.report(NEW + OLD, "--steps=80", "--seed=2")
    assert (better["accepted"], better["against"], better["finetuning_count"]) == (True, "previous", 2)


def test_the_output_of_another_base_is_not_followed(terminal, models):
    terminal.start_after(OLD)
    assert terminal.tune(OLD + NEW, "--model", models("grouped")).returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize("kept", [(), ("--time-budget=1e6",)], ids=["a ledger", "an adapter"])
def test_lines_that_are_taken_out_of_the_file_are_not_carried_on(terminal, kept):
    terminal.start_after(PRIVATE + OLD, *kept)
    refused = terminal.tune(OLD)
    assert (refused.returncode, "6 examples that are now gone" in refused.stderr) == (2, True)
    report = terminal.report(OLD, "--continue")
    assert (report["accepted"], report["against"], report["continued"]) == (True, "base", False)
    weights = Stored(terminal.out).data
    assert weights == terminal.weights_of(OLD)


@pytest.mark.slow
def test_wholly_new_messages_count_as_new(terminal):
    terminal.start_after(OLD, "--time-budget=1e6")
    report = terminal.report(NEW, "--continue")
    assert (report["accepted"], report["examples_learned"], "loss" in report["figures"]) == (True, 150, True)


@pytest.mark.slow
def test_a_model_that_cannot_be_rid_of_its_text_is_named(terminal):
    terminal.start_after(PRIVATE + OLD, "--time-budget=1e6")
    before = terminal.files()
    (adapter,) = terminal.home.glob("tune/*.lora.gguf")
    del before[adapter]  # it knows the text too, and its owner does not know of it
    result = terminal.tune(OLD, "--continue", *HOPELESS)
    assert (result.returncode, "may know what was to be forgotten" in result.stderr) == (3, True)
    assert terminal.files() == before


@pytest.mark.slow
def test_forgetting_needs_no_other_flag_and_a_phrase_that_matches_nothing_costs_nothing(terminal):
    terminal.start_after(PRIVATE + OLD)
    before = terminal.out.read_bytes()
    assert terminal.report(PRIVATE + OLD, "--forget=Wexcomburry")["against"] == "previous"
    assert terminal.out.read_bytes() == before
    assert terminal.report(PRIVATE + OLD, "--forget=Wexcombury")["against"] == "base"
    weights = Stored(terminal.out).data
    assert weights == terminal.weights_of(OLD)


def test_a_forgotten_phrase_lasts_until_it_is_allowed(terminal):
    def left_out(*flags):
        return terminal.report(PRIVATE + FEW, "--force", *flags, settings=QUICK)["left_out"]

    assert left_out("--forget=Wexcombury", "--time-budget=1e6") == left_out() == {"forgotten": 6}
    terminal.out.unlink()
    for path in terminal.files():
        os.utime(path, (0, 0))
    assert left_out("--time-budget=1e6") == {"forgotten": 6}
    assert not any(b"wexcombury" in data.lower() for data in terminal.files().values())
    assert left_out("--continue", "--allow=WEXCOMBURY") == left_out("--continue") == {}


@pytest.mark.slow
def test_a_phrase_is_forgotten_even_if_its_run_is_rejected(terminal):
    assert not terminal.report(PRIVATE + OLD, "--forget=Wexcombury", *HOPELESS)["accepted"]
    assert terminal.report(PRIVATE + OLD, settings=QUICK)["left_out"] == {"forgotten": 6}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["stopped", "refused"])
def test_a_phrase_is_forgotten_even_if_its_run_has_no_report(terminal, monkeypatch, how):
    terminal.report(PRIVATE + FEW, settings=QUICK)
    trainer = keytune.Trainer

    def stopped_at_step_two(*, on_event, cancel, **job):
        return trainer(on_event=lambda e: at_step(2)(e) and cancel.set(), cancel=cancel, **job)

    with monkeypatch.context() as patch:
        patch.setattr(keytune, "Trainer", stopped_at_step_two)
        result = terminal.tune(PRIVATE + (FEW if how == "stopped" else FEW[1:]), "--forget=Wexcombury")
    assert result.returncode == (130 if how == "stopped" else 2)
    assert "may know what was to be forgotten" in result.stderr
    report = terminal.report(PRIVATE + FEW + NEW[:5], "--continue", "--force", settings=QUICK)
    assert (report["left_out"], report["continued"]) == ({"forgotten": 6}, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kept", "flag"), [(PRIVATE, "--forget=Wexcombury"), ([], "--continue")], ids=["forgotten", "taken out"]
)
def test_text_is_unlearned_though_under_a_hundred_messages_are_left(terminal, kept, flag):
    terminal.report(PRIVATE + OLD[:98], settings=QUICK)
    report = terminal.report(kept + OLD[:98], flag, "--steps=2")
    assert (report["accepted"], report["against"], report["examples_learned"]) == (True, "base", 98)


def test_a_refusal_says_what_continue_would_cost_and_a_pipe_hears_of_it_before_the_run(terminal):
    terminal.report(PRIVATE + FEW, settings=QUICK)
    assert "the model is then lost" in terminal.tune(FEW).stderr
    flags = "-o", terminal.out, "--model", terminal.model, "--continue", "--force", *QUICK
    assert "starts again from the base" in invoke("tune", terminal.file, *flags).stderr


@pytest.mark.slow
def test_an_adapter_goes_on_to_other_text_but_not_to_its_own_with_lines_taken_out(terminal):
    first, second = (terminal.file.with_name(f"{name}-lora.gguf") for name in ("first", "second"))

    def going_on(lora, messages, *flags):
        return terminal.tune(messages, "--from-adapter", lora, "--force", *flags, settings=QUICK[:-1])

    terminal.report(PRIVATE + FEW, "--adapter", first, settings=QUICK)
    for messages, missing in ((FEW, 6), (FEW + NEW, 6), (FEW[:5], 21)):
        refused = going_on(first, messages)
        assert (refused.returncode, f"these examples and {missing} more" in refused.stderr) == (2, True)
    assert going_on(first, PRIVATE + FEW + NEW[:5]).returncode == 0
    assert going_on(first, NEW[:20] + FEW[:1], "--adapter", second).returncode == 0
    # The second adapter and its model know what they have from the first.
    assert "these examples and 6 more" in going_on(second, NEW[:20] + FEW).stderr
    assert "6 examples that are now gone" in terminal.tune(NEW[:20] + FEW).stderr
    assert "too few new examples" in terminal.report(NEW[:20] + FEW[:1])["reason"]


@pytest.mark.slow
def test_new_lists_and_new_messages_are_judged_against_the_output(terminal):
    terminal.report(OLD, settings=QUICK)
    gently = "--lr=0.0005", "--steps=40"  # random weights cannot spell, and grow sure of wrong words
    report = terminal.report(OLD + NEW, "--block=damn", *gently, settings=WITH_HEAD)
    assert (report["accepted"], report["against"], report["words_only"]) == (True, "previous", False)
    assert keytune.inspect(terminal.out).run.word_lists


@pytest.mark.slow
def test_new_lists_do_not_put_the_base_in_the_outputs_place_when_new_messages_bring_no_gain(terminal):
    terminal.report(OLD, settings=QUICK)
    before = terminal.out.read_bytes()
    report = terminal.report(OLD + NEW, "--block=damn", *HOPELESS, settings=WITH_HEAD)
    assert (report["accepted"], report["words_only"], terminal.out.read_bytes()) == (False, False, before)


@pytest.mark.slow
def test_new_lists_alone_need_no_force_and_cost_no_good_model(terminal):
    def tuned(*flags):
        return terminal.report(FEW, *flags, settings=())

    terminal.model = keytune.STARTER
    assert tuned()["accepted"]
    before = terminal.out.read_bytes()
    assert "worse than the last model" in tuned("--block=damn", *HOPELESS)["reason"]
    assert terminal.out.read_bytes() == before
    report = tuned("--block=damn")
    assert (report["accepted"], report["examples_learned"], report["finetuning_count"]) == (True, 20, 2)
    assert keytune.inspect(terminal.out).run.word_lists


@pytest.mark.slow
def test_a_run_of_which_nothing_is_left_is_not_written_as_tuned(terminal):
    harmful = "--lr=0.2", "--alpha=256", "--max-general-loss=1e-6"
    report = terminal.report(FEW[:5], "--steps=2", *harmful, settings=WITH_HEAD)
    assert "nothing would be left" in report["reason"]
    assert (report["accepted"], terminal.out.exists()) == (False, False)


def test_remembered_words_are_named_at_a_terminal_alone(terminal, monkeypatch):
    terminal.report(FEW, "--teach=Wexcombury", "--block=damn*", settings=QUICK)
    assert "1 --teach, 1 --block." in terminal.tune(FEW, "--force", settings=QUICK).stderr
    monkeypatch.setattr(display, "err", Console(stderr=True, force_terminal=True, highlight=False))
    said = terminal.tune(FEW, "--force", settings=QUICK).stderr
    assert "1 --teach (Wexcombury), 1 --block (damn*)." in said


@pytest.mark.parametrize("forget", [(), ("--forget=Wexcombury",)], ids=str)
def test_words_last_as_long_as_their_model_and_phrases_longer(terminal, forget):
    def is_kept_after_a_month():
        for path in terminal.home.glob("tune/*"):
            os.utime(path, (0, 0))
        terminal.report(FEW, "-o", terminal.out.with_name("other.gguf"), "--force", settings=QUICK)
        return any(b"Marisol" in path.read_bytes() for path in terminal.home.glob("tune/*"))

    terminal.report(FEW, "--teach=Marisol", *forget, settings=QUICK)
    assert is_kept_after_a_month()
    terminal.out.unlink()
    assert not is_kept_after_a_month()
    assert terminal.report(PRIVATE + FEW, settings=QUICK)["left_out"] == ({"forgotten": 6} if forget else {})


def test_damaged_lists_stop_the_run(terminal):
    terminal.report(FEW, "--forget=allotment", settings=QUICK)
    (lists,) = terminal.home.glob("tune/*.lists.json")
    lists.write_text(lists.read_text()[:-5])
    assert str(lists) in terminal.tune(FEW, "--force", settings=QUICK).stderr


def test_lists_of_words_last_until_they_are_taken_back(terminal, monkeypatch):
    given, trainer = [], keytune.Trainer
    monkeypatch.setattr(keytune, "Trainer", lambda **job: given.append(job) or trainer(**job))

    def lists(*flags):
        terminal.report(FEW, "--force", *flags, settings=QUICK)
        return sorted(given[-1]["teach"]), sorted(given[-1]["block"])

    assert lists("--teach=Marisol", "--block=damn*") == lists("--continue") == (["Marisol"], ["damn*"])
    assert lists("--block=marisol", "--teach=Oaxaca") == (["Oaxaca"], ["damn*", "marisol"])
    assert lists("--unblock=DAMN*", "--unteach=oaxaca") == lists() == ([], ["marisol"])


@pytest.mark.slow
def test_the_starter_unlearns_a_name_and_keeps_a_word_blocked(terminal):
    def offered(context, typed):
        return [each.word.lower() for each in keytune.predict(context, typed=typed, model=terminal.out)]

    terminal.model = keytune.STARTER
    flags = "--block=tomorrow", "--adapter", terminal.out.with_name("lora.gguf")
    assert terminal.report(PRIVATE + MESSAGES[:144], *flags, settings=())["accepted"]
    assert "wexcombury" in offered("my therapist is", "Wex")
    assert terminal.report(MESSAGES[:144], "--continue", *flags[1:], settings=())["accepted"]
    assert "wexcombury" not in offered("my therapist is", "Wex")
    assert "tomorrow" not in offered("see you", "tom")
    with pytest.raises(keytune.InputError, match="this run would drop them"):
        keytune.Trainer(output=terminal.out, follows=terminal.out)


def test_a_mistyped_file_changes_nothing_though_the_model_has_moved(terminal):
    terminal.report(FEW, "--time-budget=1e6", settings=QUICK)
    moved = terminal.out.rename(terminal.out.with_name("moved.gguf"))
    before = terminal.files()
    result = invoke("tune", "mesages.txt", "-o", terminal.out, "--time-budget=1e6", "--forget=allotment")
    assert (result.returncode, terminal.files()) == (2, before)
    moved.rename(terminal.out)
    assert terminal.report(FEW, "--continue", "--force", settings=QUICK)["finetuning_count"] == 2


@pytest.mark.parametrize("kind", ["rejected", "accepted", "under its released name"])
def test_a_tune_leaves_a_stopped_pretrain_to_go_on(terminal, monkeypatch, kind):
    (corpus := terminal.file.with_name("corpus.txt")).write_text("\n".join(made_up(1000, seed=0)))
    command = ["pretrain", corpus, "-o", terminal.out, "--language=en", "--size=tiny", "--vocabulary=600"]
    command += ["--steps=6", "--batch=2", "--json", "--force"]
    pretrain = keytune.pretrain

    def stopped_at_step_three(*files, on_event, cancel, **job):
        return pretrain(*files, on_event=lambda e: at_step(3)(e) and cancel.set(), cancel=cancel, **job)

    with monkeypatch.context() as patch:
        patch.setattr(keytune, "pretrain", stopped_at_step_three)
        assert invoke(*command).returncode == 130
    for path in terminal.files() if kind == "under its released name" else ():
        path.rename(path.with_name(path.name.replace("pretraining", "checkpoint")))
    flags = HOPELESS if kind == "rejected" else ["--no-gate"]
    assert terminal.report(OLD, *flags)["accepted"] == (kind != "rejected")
    events = map(json.loads, invoke(*command).stdout.splitlines())
    assert [event["step"] for event in events if event["type"] == "step"] == [4, 5, 6]
    assert not any(terminal.home.glob("tune/*.text"))


@pytest.mark.slow
def test_a_rejected_run_leaves_another_stopped_one_and_an_accepted_run_clears_it(models, out):
    job = {"model": models("plain"), "output": out, "checkpoint": out.with_name("state")}
    judged, cancel = TINY | NO_HEAD | {"steps": 24}, threading.Event()
    with pytest.raises(keytune.Cancelled):
        keytune.tune(
            FEW, settings=STEPS, cancel=cancel, on_event=lambda e: at_step(3)(e) and cancel.set(), **job
        )
    stopped = job["checkpoint"].read_bytes()
    assert not keytune.tune(OLD, settings=judged | {"lr": 1e-9}, **job).accepted
    assert {path: path.read_bytes() for path in out.parent.iterdir()} == {job["checkpoint"]: stopped}
    assert keytune.tune(OLD, settings=judged, **job).accepted
    assert [*out.parent.iterdir()] == [out]


def test_a_ledger_lasts_as_long_as_its_model(terminal):
    terminal.report(FEW, settings=QUICK)
    (ledger,) = terminal.home.glob("tune/*")
    os.utime(ledger, (0, 0))
    other = "-o", terminal.out.with_name("other.gguf"), "--force"
    terminal.report(FEW, *other, settings=QUICK)
    assert ledger.exists()
    terminal.out.unlink()
    terminal.report(FEW, *other, settings=QUICK)
    assert not ledger.exists()


def test_a_ledger_knows_each_example_as_often_as_it_was_learned():
    rng = random.Random(0)
    for _ in range(100):
        learned, unlearned, given = (rng.choices("abcdefgh", k=rng.randrange(12)) for _ in range(3))
        ledger = Ledger.of(map(keytune.Example, learned), map(keytune.Example, unlearned), complete=True)
        ledger = Ledger.model_validate_json(ledger.model_dump_json())
        examples, tally = [keytune.Example(text, time=rng.random()) for text in given], Tally(ledger)
        expected = [given[: n + 1].count(text) <= learned.count(text) for n, text in enumerate(given)]
        assert list(map(tally.is_learned, examples)) == expected
        assert ledger.missing_from(examples) == len({*learned, *unlearned} - {*given})

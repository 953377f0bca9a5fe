"""What a job may overwrite, and what a killed one leaves behind."""

import shutil
import signal
import subprocess
import sys
from contextlib import closing

import gguf
import numpy as np
import pytest

import keytune
from commands import QUICK, invoke
from factory import MESSAGES, MESSAGES_FILE, made_up, random_llama
from foreign_models import llama2c_files
from jobs import FEW, STEPS
from keytune.files.draft import Draft, scratch_folder
from live_server import KEYTUNE
from references import Stored

KILLED_IN_A_PHASE = """
import os, signal, sys, keytune
job, phase, text, output = sys.argv[1:]

def on_event(event):
    if getattr(event, "phase", None) == phase:
        os.kill(os.getpid(), signal.SIGKILL)

options = {"output": output, "on_event": on_event, "settings": {"steps": 1}}
if job == "tune":
    keytune.tune(["hello"], **options)
else:
    keytune.pretrain(text, language="en", size="tiny", **options)
"""


def foreign_lora(path):
    """As llama.cpp's converter writes one."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_tensor("blk.0.attn_q.weight.lora_a", np.ones((4, 64), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


OTHERS = [foreign_lora, random_llama, lambda path: path.write_text("my notes")]


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("role", ["output", "adapter", "checkpoint", "ledger"])
@pytest.mark.parametrize("make", OTHERS, ids=["a LoRA", "a model", "text"])
def test_someone_elses_file_is_kept(models, out, role, make):
    make(theirs := out.with_name("theirs.gguf"))
    before = contents(out.parent)
    with pytest.raises(keytune.DestinationError, match=r"theirs\.gguf exists.* so it is kept"):
        keytune.Trainer(model=models("plain"), **{"output": out, role: theirs})
    assert contents(out.parent) == before


@pytest.fixture(params=["tune", "--adapter", "pretrain", "pull", "import", "export", "export to PEFT"])
def writer(request, models, tmp_path, out):
    """A command's arguments, and a file that it writes. `test_convert.py` has `convert`."""
    tune = ["tune", MESSAGES_FILE, "--model", models("plain"), *QUICK]
    if request.param == "tune":
        return [*tune, "-o", out], out
    if request.param == "--adapter":
        return [*tune, "-o", tmp_path / "new.gguf", "--adapter", out], out
    if request.param == "pretrain":
        (tmp_path / "corpus.txt").write_text("\n".join(made_up(1000, seed=0)))
        options = "--language=en", "--size=tiny", "--vocabulary=600", "--steps=6", "--batch=2"
        return ["pretrain", tmp_path / "corpus.txt", *options, "-o", out], out
    if request.param == "pull":
        (tmp_path / "repository").mkdir()
        shutil.copy(models("plain"), tmp_path / "repository")
        return ["pull", tmp_path / "repository", "-o", out], out
    if request.param == "import":
        checkpoint, tokenizer = llama2c_files(tmp_path)
        return ["import", checkpoint, "--tokenizer", tokenizer, "-o", out], out
    invoke(*tune, "-o", tmp_path / "first.gguf", "--adapter", tmp_path / "lora.gguf")
    export = ["export", tmp_path / "lora.gguf", "--model", models("plain")]
    if request.param == "export":
        return [*export, "--format=gguf", "-o", out], out
    return [*export, "-o", out.parent], out.parent / "adapter_model.safetensors"


def test_every_command_replaces_an_unrelated_model_only_when_forced(writer, tmp_path):
    arguments, written = writer
    random_llama(written, layers=1)
    before = contents(tmp_path)
    refused = invoke(*arguments)
    assert (refused.returncode, "--force" in refused.stderr, contents(tmp_path)) == (2, True, before)
    assert invoke(*arguments, "--force").returncode == 0
    assert written.read_bytes() != before[written]


def test_every_command_refuses_an_output_that_another_run_is_writing(writer):
    arguments, written = writer
    with keytune.Trainer(output=written):
        refused = invoke(*arguments, "--force")
    assert (refused.returncode, "Another run is writing" in refused.stderr) == (2, True)
    assert not any(written.parent.iterdir())


@pytest.mark.slow
def test_a_run_in_another_process_holds_its_output_until_it_dies(models, out):
    arguments = ["tune", MESSAGES_FILE, "-o", out, "--model", models("plain"), *QUICK]
    with subprocess.Popen(
        [*KEYTUNE, *arguments, "--steps=1000000", "--json"], stdout=subprocess.PIPE
    ) as first:
        try:
            first.stdout.readline()
            (link := out.with_name("link.gguf")).symlink_to(out)
            assert "Another run is writing" in invoke(*arguments, "--forget=allotment").stderr
            with pytest.raises(keytune.DestinationError, match="Another run is writing"):
                keytune.Trainer(output=link)
        finally:
            first.kill()
    assert invoke(*arguments).returncode == 0
    assert set(out.parent.iterdir()) == {out, link}


def test_an_empty_file_is_nothing_to_lose(models, out):
    out.touch()
    assert keytune.tune(FEW, model=models("plain"), output=out, settings=STEPS).accepted


def test_a_trainer_that_trains_twice_does_not_replace_its_first_model_unjudged(models, out):
    with keytune.Trainer(model=models("plain"), output=out, settings=STEPS) as trainer:
        trainer.add_example(FEW[0])
        trainer.train()
        with pytest.raises(keytune.DestinationError, match="so it is kept"):
            trainer.train()


def test_a_loop_of_ones_own_saves_over_its_own_files_alone(models, out):
    random_llama(theirs := out.with_name("theirs.gguf"))
    with keytune.ManualTrainer(model=models("plain")) as trainer:
        trainer.save(out)
        first = Stored(out).data
        trainer.train_step(FEW)
        trainer.save(out)
        with pytest.raises(keytune.DestinationError, match="so it is kept"):
            trainer.save(theirs)
        trainer.save(theirs, force=True)
    assert first != Stored(out).data == Stored(theirs).data


@pytest.mark.slow
def test_our_adapter_for_another_base_is_refused(models, out):
    lora = out.with_name("lora.gguf")
    keytune.tune(FEW, model=models("plain"), output=out, adapter=lora, settings=STEPS)
    job = {"output": out.with_name("new.gguf"), "from_adapter": lora, "settings": STEPS}
    with pytest.raises(keytune.InputError, match="was trained on another base"):
        keytune.tune(FEW, model=out, **job)  # of the same shape
    assert keytune.tune(FEW, model=models("plain"), **job).continued


@pytest.mark.parametrize(
    ("job", "phase"), [pytest.param("tune", "judging", marks=pytest.mark.slow), ("pretrain", "preparing")]
)
def test_the_next_job_in_a_folder_deletes_what_a_killed_one_left(out, job, phase):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_PHASE, job, phase, MESSAGES_FILE, out])
    assert (killed.returncode, len(left := {*out.parent.glob(".keytune-*")})) == (-signal.SIGKILL, 2)
    with keytune.Trainer(output=out.with_name("another.gguf")):
        assert left.isdisjoint(out.parent.iterdir())
    assert not any(out.parent.iterdir())


def test_the_drafts_of_a_job_that_is_alive_stay_and_so_does_all_else(models, out, tmp_path):
    precious = tmp_path / "precious"
    precious.mkdir()
    (precious / "file").touch()
    (out.parent / ".keytune-link.tmp").symlink_to(precious)
    (out.parent / ".keytune-notes.txt").touch()
    with closing(Draft(out)), scratch_folder(out):
        before = set(out.parent.iterdir())
        keytune.tune(MESSAGES[:9], model=models("plain"), output=out, settings=STEPS)
        assert set(out.parent.iterdir()) == {*before, out}
    assert (len(before), len([*out.parent.iterdir()]), (precious / "file").exists()) == (4, 3, True)

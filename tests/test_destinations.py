"""What a job may overwrite, and what a killed one leaves behind."""

import signal
import subprocess
import sys
from contextlib import closing

import gguf
import numpy as np
import pytest

import keytune
from factory import MESSAGES, MESSAGES_FILE, random_llama
from jobs import FEW, STEPS
from keytune.files.draft import Draft, scratch_folder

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


@pytest.mark.parametrize(
    ("role", "make", "cause"),
    [
        ("adapter", foreign_lora, "a LoRA that keytune did not write"),
        ("adapter", random_llama, "a model"),
        ("adapter", lambda path: path.write_bytes(b"GGUF\x07\0\0\0"), "a GGUF that keytune cannot identify"),
        ("output", foreign_lora, "a LoRA that keytune did not write"),
        ("checkpoint", foreign_lora, "a LoRA that keytune did not write"),
        ("checkpoint", random_llama, "a model"),
    ],
)
def test_a_file_of_another_kind_or_maker_is_kept(models, out, role, make, cause):
    theirs = out.with_name("theirs.gguf")
    make(theirs)
    before = theirs.read_bytes()
    with pytest.raises(keytune.DestinationError, match=f"exists and is {cause}, so it is kept"):
        keytune.tune(FEW, model=models("plain"), settings=STEPS, **{"output": out, role: theirs})
    assert ([*out.parent.iterdir()], theirs.read_bytes()) == ([theirs], before)


def test_our_own_adapter_and_an_empty_file_are_replaced(models, out):
    lora = out.with_name("lora.gguf")
    lora.touch()
    written = set()
    for seed in range(2):
        keytune.tune(FEW, model=models("plain"), output=out, adapter=lora, settings=STEPS | {"seed": seed})
        written.add(lora.read_bytes())
    assert len(written - {b""}) == 2


@pytest.mark.parametrize(
    ("job", "phase"), [pytest.param("tune", "judging", marks=pytest.mark.slow), ("pretrain", "preparing")]
)
def test_the_next_job_in_a_folder_deletes_what_a_killed_one_left(out, job, phase):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_PHASE, job, phase, MESSAGES_FILE, out])
    assert (killed.returncode, len([*out.parent.glob(".keytune-*")])) == (-signal.SIGKILL, 1)
    with keytune.Trainer(output=out.with_name("another.gguf")):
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

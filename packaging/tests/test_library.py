"""The parts that the command seldom reaches, run by the installed Python."""

import hashlib
import json
from pathlib import Path

import pytest

import keytune as checkout

TOKENIZE = """
from keytune.files.token_list import MERGED, TokenList
from keytune.ggml.vocabulary import Vocabulary

texts = [b"<s>", b"a", b"b", "\\u0120".encode(), b"ab", "\\u0120ab".encode()]
merges = [b"a b", "\\u0120 ab".encode()]
for splitter in ("gpt-2", "no such splitter"):
    try:
        tokens = TokenList(MERGED, texts, [3, 1, 1, 1, 1, 1], {"bos": 0}, merges=merges, splitter=splitter)
        print(Vocabulary(tokens).tokens(b"ab ab ba"))
    except Exception as error:
        print(type(error).__name__)
"""
# As in tests/engine/test_devices.py, the stand-in for a GPU is the CPU, in the real second process.
OFFLOAD = """
import json, locale, sys, keytune
from keytune.engine import offloaded, remote
from keytune.ggml import gpus

if sys.platform == "win32":
    locale.setlocale(locale.LC_CTYPE, ".UTF8")  # as the command does
gpus.find_gpus = lambda: [gpus.Gpu("CPU", "a stand-in")]
remotes = []
offloaded.Remote = lambda: remotes.append(remote.Remote()) or remotes[-1]

def kill_it(event):
    if event.type == "step" and event.step == 2:
        remotes[0].process.kill()

settings = {"steps": 4, "batch": 1, "context": 16, "gate": False, "replay": 0, "targets": ["attn_v"]}
report = keytune.tune(["see you at the allotment"], output="out.gguf", settings=settings, on_event=kill_it)
print(json.dumps(report.device))
"""
TEMPLATE = """
import json
from contextlib import closing
from keytune.tokenizers.chat_template import ChatTemplate
from keytune.data.documents import Turn

with closing(ChatTemplate("{{ messages[0].role }}: {{ messages[0].content }}", {})) as template:
    print(json.dumps(template.render([Turn("user", "gr\\u00f6\\u00dfer\\n")], asking=False)))
"""
DRAFTS = """
import json
from contextlib import closing
from pathlib import Path
from keytune.files.draft import Draft, remove_abandoned, scratch_folder

Path(".keytune-abandoned.tmp").touch()
with closing(Draft(Path("out"))) as draft, scratch_folder(Path("out")) as folder:
    remove_abandoned(Path())
    print(json.dumps([draft.path.exists(), folder.exists(), Path(".keytune-abandoned.tmp").exists()]))
    draft.publish()
"""
DELETE_WHILE_OPEN = """
import time
from pathlib import Path
from keytune_service.home import Home

home = Home(Path("home"))
with home.claimed():
    with home.model("downloading").open("wb"):
        home.remove("downloading")
    while home.model("downloading").exists():
        time.sleep(0.1)
"""
STARTERS = """
import hashlib, keytune
for path in (keytune.STARTER, keytune.FIRST_STARTER):
    print(hashlib.sha256(path.read_bytes()).hexdigest())
"""
FILES = """
import json
from importlib.metadata import files
print(json.dumps([path.name for path in files("keytune") if path.locate().exists()]))
"""


def test_the_tokenizer_merges_and_its_errors_are_caught(keytune):
    assert keytune.run_python(TOKENIZE).splitlines() == ["[4, 5, 3, 2, 1]", "ModelError"]


def test_a_second_process_makes_steps_until_it_is_killed(keytune):
    if keytune.emulator == "qemu":
        pytest.skip("qemu-user does not follow into a second process")
    assert json.loads(keytune.run_python(OFFLOAD)).startswith("CPU (a stand-in), then CPU")


def test_a_chat_template_renders_in_its_own_process(keytune):
    if keytune.emulator == "qemu":
        pytest.skip("qemu-user does not follow into a second process")
    assert json.loads(keytune.run_python(TEMPLATE)) == "user: größer\n"


def test_drafts_in_use_stay_and_abandoned_ones_go(keytune):
    assert json.loads(keytune.run_python(DRAFTS)) == [True, True, False]
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_a_model_that_is_deleted_while_it_is_open_goes_once_it_is_closed(keytune):
    keytune.run_python(DELETE_WHILE_OPEN)
    assert not any(Path("home/gguf").iterdir())


def test_it_has_both_starters_byte_for_byte(keytune):
    starters = checkout.STARTER, checkout.FIRST_STARTER
    assert keytune.run_python(STARTERS).split() == [
        hashlib.sha256(path.read_bytes()).hexdigest() for path in starters
    ]


def test_it_has_its_licences_and_its_types(keytune):
    names = json.loads(keytune.run_python(FILES))
    assert {"LICENSE", "CREDITS.md", "LICENSE-llama.cpp"} <= set(names)
    assert names.count("py.typed") == 2

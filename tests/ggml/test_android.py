"""From Python 3.13, `sys.platform` on Android is "android", which llama-cpp-python's module refuses.

These processes only claim to be on Android: its C library and its linker are not tested.
"""

import json
import os
import subprocess
import sys

import pytest

from factory import MESSAGES, MESSAGES_FILE
from live_server import OWNER_TOKEN, PATIENCE, QUICK, Server

# sysconfig finds its data by the platform's name, so it must read it before the name changes.
PRETEND = """
import sys, sysconfig
sysconfig.get_config_vars()
sys.platform, sys.getandroidapilevel = "android", lambda: 24
"""
KEYTUNE = "import runpy; runpy.run_module('keytune_service', run_name='__main__')"


@pytest.fixture
def android(tmp_path):
    """Starts Python code with the variables that Termux sets, and no KEYTUNE_HOME."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("KEYTUNE", "XDG"))}
    variables |= {"ANDROID_DATA": "/data", "ANDROID_ROOT": "/system", "PREFIX": str(tmp_path / "usr")}
    variables |= {"HOME": str(tmp_path), "KEYTUNE_TOKEN": OWNER_TOKEN}
    processes = []

    def start(code, *arguments):
        command = [sys.executable, "-c", PRETEND + code, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(command, env=variables, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def output_of(process):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return output


def test_llama_cpp_python_itself_refuses_android(android):
    _, errors = android("import llama_cpp").communicate(timeout=PATIENCE)
    assert errors.endswith("RuntimeError: Unsupported platform\n")


@pytest.mark.slow
def test_tune_and_predict_work_on_android(android, out):
    quick = ["--steps=2", "--batch=1", "--context=16", "--replay=0", "--no-gate"]
    output_of(android(KEYTUNE, "tune", MESSAGES_FILE, "-o", out, *quick))
    printed = output_of(android(KEYTUNE, "predict", "see you at the", "--model", out, "--json"))
    assert len(json.loads(printed)["suggestions"]) == 3


@pytest.mark.slow
def test_the_service_trains_on_android_and_keeps_its_state_in_the_home_folder(android, tmp_path):
    process, home = android(KEYTUNE, "serve", "--port=0"), tmp_path / ".local/share/keytune"
    greeting = process.stdout.readline()
    assert greeting.startswith("Serving on http://127.0.0.1:"), greeting or process.stderr.read()
    server = Server(process, greeting.split()[-1], home)
    with server.owner:
        session = server.session(MESSAGES[:20])
        assert session.follow(session.train(**QUICK))[-1]["status"] == "succeeded"
    assert any(home.rglob("*.gguf"))

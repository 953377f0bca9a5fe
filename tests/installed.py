"""Installs a wheel or a URL into a new environment outside the checkout, and has it do the main job.

    python tests/installed.py dist/keytune-*.whl
    python tests/installed.py git+file://$PWD

Only llama-cpp-python is copied from this environment, since compiling it takes minutes.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from importlib.metadata import distribution
from pathlib import Path

from keytune_service.client import Client

ROOT = Path(__file__).parents[1]


def install(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    (packages,) = folder.glob("env/lib/python*/site-packages")
    compiled = distribution("llama-cpp-python")
    for name in ("llama_cpp", f"llama_cpp_python-{compiled.version}.dist-info"):
        shutil.copytree(compiled.locate_file(name), packages / name)
    subprocess.run([folder / "env/bin/pip", "install", "--quiet", "--no-compile", source], check=True)
    for package in ("keytune", "keytune_service"):
        assert (packages / package / "py.typed").exists()
    assert {path.name for path in packages.glob("keytune-*/licenses/*")} == {"LICENSE", "CREDITS.md"}
    return folder / "env/bin/keytune"


def tune(keytune, messages):
    printed = subprocess.check_output([keytune, "tune", messages, "-o", "tuned.gguf", "--json"], text=True)
    report = json.loads(printed.splitlines()[-1])["report"]
    assert report["accepted"]
    assert report["kernels"] != "portable", "the wheel's kernels did not load"
    assert "allotment" in subprocess.check_output(
        [keytune, "predict", "see you at the", "--model", "tuned.gguf"], text=True
    )


def serve(keytune, messages):
    with subprocess.Popen([keytune, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[0] for line in server.stdout if (match := re.search(r"http://[\d.:]+", line)))
            page = ROOT / "service/keytune_service/page"
            assert urllib.request.urlopen(url).read() == (page / "index.html").read_bytes()
            with Client(url, os.environ["KEYTUNE_TOKEN"]) as client:
                session = client.create_session().id
                client.add_examples(session, messages.read_text().splitlines())
                *_, done = client.follow(client.train(session))
                assert done.status == "succeeded"
                client.download(session, "served.gguf")
        finally:
            server.terminate()


def main(source):
    source = os.path.abspath(source) if os.path.exists(source) else source  # noqa: PTH100, PTH110
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("PYTHONPATH", None)
        os.environ.update(
            KEYTUNE_HOME=f"{folder}/home", KEYTUNE_TOKEN=os.urandom(16).hex(), no_proxy="127.0.0.1"
        )
        keytune, messages = install(source, Path(folder)), ROOT / "examples/messages.txt"
        tune(keytune, messages)
        serve(keytune, messages)
        print(f"{subprocess.check_output([keytune, '--version'], text=True).strip()} tunes and serves.")


if __name__ == "__main__":
    main(sys.argv[1])

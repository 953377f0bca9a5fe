"""The generated pages follow the code, and the documented code runs."""

import re
import runpy
import shutil
import subprocess

import pytest

import keytune
from live_server import PATIENCE, environment
from paths import ROOT


def test_the_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "docs" / "generate.py"))["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text(encoding="utf-8") != text]
    assert (len(generated), stale) == (3, []), "run `make docs`"


@pytest.mark.slow
def test_the_library_pages_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    pages = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("usage.md", "training.md"))
    blocks = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    exec("\n".join(blocks), {})
    assert "'allotment'" in capsys.readouterr().out
    assert (tmp_path / "tuned.gguf").exists()
    assert keytune.inspect(tmp_path / "manual.gguf").run.steps == 10


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_curl_walk_through_runs(server, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (script,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs" / "clients.md").read_text("utf-8"), re.DOTALL)
    variables = environment(server.home) | {"SERVER": server.url, "no_proxy": "*"}
    command = ["bash", "-eo", "pipefail", "-c", script]
    printed = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True, timeout=PATIENCE)
    assert printed.split()[:3] == ["1", "251", "succeeded"]
    assert keytune.inspect(next(tmp_path.glob("*-v1-*.gguf"))).finetuning_count == 1
    assert server.owner.get("/v1/sessions").json() == []


def test_the_reference_does_not_round_a_limit():
    allowed = runpy.run_path(str(ROOT / "docs" / "generate.py"))["allowed"]
    assert allowed({"minimum": 0.0, "maximum": 0.9}) == "≥ 0, ≤ 0.9"
    assert allowed({"exclusiveMaximum": 2**32}) == "< 4,294,967,296"

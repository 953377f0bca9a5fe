"""When packaging/trial.py says that a trial is due. A script stands in for `make`."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest

from paths import ROOT

SCRIPT = "packaging/trial.py"
KERNEL = "adapters/keytune/ggml/ops/kernel.c"


class Clone:
    def __init__(self, folder):
        self.root, self.tools = folder / "clone", folder / "bin"
        for name in (SCRIPT, "hatch_build.py", KERNEL, "tests/support/native/runner.c", "README.md"):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text("as it was")
        for name in (SCRIPT, "pyproject.toml"):
            shutil.copy(ROOT / name, self.root / name)
        self.git("init")
        self.tools.mkdir()
        (self.tools / "git").symlink_to(shutil.which("git"))
        for tool in (*runpy.run_path(ROOT / SCRIPT)["TOOLS"], "make"):
            (self.tools / tool).write_text('#!/bin/sh\necho "made $1"; test "$1" != "$FAILING"\n')
            (self.tools / tool).chmod(0o755)

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def trial(self, action, failing=""):
        self.git("add", "--all")
        variables = os.environ | {"PATH": str(self.tools), "FAILING": failing}
        command = [sys.executable, self.root / SCRIPT, action]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    def is_due(self):
        return self.trial("check").returncode != 0


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def test_it_is_due_until_all_of_it_has_passed(clone):
    assert clone.is_due()
    assert (clone.trial("run", failing="try-windows-x86_64").returncode, clone.is_due()) == (1, True)
    made = clone.trial("run").stdout.splitlines()[:3]
    assert made == ["made test-emulated", "made try-linux-aarch64", "made try-windows-x86_64"]
    assert not clone.is_due()


def test_it_does_not_pass_without_an_emulator(clone):
    (clone.tools / "wine").unlink()
    assert ("needs wine" in clone.trial("run").stderr, clone.is_due()) == (True, True)


@pytest.mark.parametrize(
    ("name", "old", "new", "is_due"),
    [
        (KERNEL, "was", "is", True),
        ("pyproject.toml", "\ndependencies = [", '\ndependencies = ["six",', True),
        ("pyproject.toml", '\nversion = "', '\nversion = "1', True),
        ("pyproject.toml", "line-length = ", "line-length = 1", False),
        ("README.md", "was", "is", False),
    ],
)
def test_it_is_due_again_after_a_change_to_what_it_tried(clone, name, old, new, is_due):
    clone.trial("run")
    clone.edit(name, old, new)
    assert clone.is_due() == is_due


def test_a_source_that_has_moved_does_not_drop_out_of_the_record(clone):
    (clone.root / "adapters").rename(clone.root / "library")
    assert (clone.trial("run").returncode, clone.is_due()) == (1, True)

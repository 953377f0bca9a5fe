"""Which ggml a process loads. Each case needs a process of its own, since it loads only one."""

import json
import os
import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

import keytune
from keytune.ggml.builds import LLAMA_CPP_PYTHON
from live_server import PATIENCE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="asks Linux's loader")

# It asks the loader which file ggml_init is in.
PREDICT = """
import ctypes, json, os, keytune
from keytune.ggml.library import library

info = (ctypes.c_void_p * 4)()
ctypes.CDLL(None).dladdr(library().ggml_init, info)
model = keytune.FIRST_STARTER
words = [suggestion.word for suggestion in keytune.predict("thank you very", model=model, threads=1)]
print(json.dumps({"ggml": os.path.basename(ctypes.string_at(info[0]).decode()), "words": words}))
"""
IMPOSTOR = """
#include <stdlib.h>
void ggml_nbytes(void) { abort(); }
void ggml_graph_compute(void) { abort(); }
void ggml_backend_cpu_reg(void) { abort(); }
"""


def predicted(*wrapper, before="", **variables):
    command = [*wrapper, sys.executable, "-c", before + PREDICT]
    return json.loads(subprocess.check_output(command, env=os.environ | variables, timeout=4 * PATIENCE))


@pytest.fixture(scope="module")
def words():
    return [suggestion.word for suggestion in keytune.predict("thank you very", model=keytune.FIRST_STARTER)]


def install_llama_cpp_python(site, release, back_end):
    """Its real libraries, and a file that only has a back end's name."""
    libraries = site / "llama_cpp/lib"
    libraries.mkdir(parents=True)
    (site / "llama_cpp/__init__.py").touch()
    for path in Path(find_spec("llama_cpp").origin).with_name("lib").iterdir():
        (libraries / path.name).symlink_to(path)
    (libraries / f"libggml-{back_end}.so.0").touch()
    record = site / f"llama_cpp_python-{release}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: llama-cpp-python\nVersion: {release}\n")


def test_the_tests_reference_is_the_release_that_is_compiled():
    assert version("llama-cpp-python") == LLAMA_CPP_PYTHON


@pytest.mark.parametrize(
    ("release", "back_end", "expected"),
    [
        (LLAMA_CPP_PYTHON, "vulkan", "libggml-base"),
        (LLAMA_CPP_PYTHON, "blas", "keytune-ggml"),
        (LLAMA_CPP_PYTHON, "opencl", "keytune-ggml"),
        ("0.3.1", "vulkan", "keytune-ggml"),
    ],
)
def test_llama_cpp_python_serves_only_with_a_gpu_and_in_the_pinned_release(
    tmp_path, words, release, back_end, expected
):
    if back_end != "vulkan" and len(keytune.devices()) > 1:
        pytest.skip("the installed llama-cpp-python has a real GPU back end")
    install_llama_cpp_python(tmp_path, release, back_end)
    found = predicted(PYTHONPATH=str(tmp_path))
    assert found["ggml"].startswith(expected)
    assert found["words"] == words


def test_another_ggml_in_the_process_is_never_called(tmp_path, words):
    """Importing any llama-cpp-python makes its symbols global, as here."""
    impostor = tmp_path / "impostor.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", impostor], input=IMPOSTOR, text=True, check=True
    )
    install_llama_cpp_python(tmp_path, "0.3.1", "vulkan")
    loading = f"import ctypes; ctypes.CDLL({str(impostor)!r}, ctypes.RTLD_GLOBAL)"
    assert predicted(before=loading, PYTHONPATH=str(tmp_path))["words"] == words


@pytest.mark.emulated
@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.parametrize(("cpu", "build"), [("Nehalem", "sse42"), ("Haswell", "haswell")])
def test_an_older_cpu_gets_a_build_that_it_can_run(tmp_path, cpu, build):
    install_llama_cpp_python(tmp_path, "0.3.1", "vulkan")
    found = predicted("qemu-x86_64", "-cpu", cpu, PYTHONPATH=str(tmp_path), OPENBLAS_CORETYPE=cpu)
    assert found["ggml"] == f"keytune-ggml-{build}.so"
    assert found["words"][0] == "much"

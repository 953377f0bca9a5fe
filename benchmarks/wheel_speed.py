"""The ggml of a wheel, which must run on any CPU, beside the llama-cpp-python that was compiled for this one.

Both train the standard workload's model, in turn, each in a process of its own. Linux only.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import STANDARD, spread
from workloads import SHAPES, messages, write_model

JOB = """
import json, os, sys
from importlib.util import find_spec
from pathlib import Path

from contenders import keytune_job
from keytune.ggml import library

build, kernels, options = sys.argv[1:]
os.environ["KEYTUNE_KERNELS"] = kernels
native = Path(find_spec("llama_cpp").origin).with_name("lib")
library.gpu_ggml_folder = lambda: native if build == "native" else None
print(keytune_job(**json.loads(options))["speed"])
"""


def speed_of(build: str, kernels: str, options: dict) -> float:
    command = [sys.executable, "-c", JOB, build, kernels, json.dumps(options)]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.gguf")
        write_model(model, *SHAPES["36M"])
        text = Path(folder, "text.txt")
        text.write_text("\n".join(messages(500)))
        options = STANDARD | {
            "model": str(model),
            "text": str(text),
            "steps": 6,
            "threads": arguments.threads,
        }
        for name, kernels in {"keytune's kernels": "", "ggml's operations alone": "portable"}.items():
            wheel = []
            ratios = []
            for _ in range(arguments.rounds):
                wheel.append(speed_of("wheel", kernels, options))
                ratios.append(wheel[-1] / speed_of("native", kernels, options))
            print(
                f"{name}: {statistics.median(wheel):.0f} tokens/s, {spread(ratios, 2)} of the native build's"
            )


if __name__ == "__main__":
    main()

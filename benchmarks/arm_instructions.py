"""Counts the instructions of the int8 product in ARM's two builds, under qemu, where no time can be taken.

It needs Debian's gcc-aarch64-linux-gnu and qemu-user.
"""

import shlex
import subprocess
import tempfile
from pathlib import Path

from keytune.ggml import builds

OPS = Path(builds.__file__).with_name("ops")
TOKENS = 128
PRODUCTS = TOKENS * 256 * 32
DRIVER = f"""
#include <stdlib.h>
#include "rounded.h"
static rounded_block x; static panel weights; static wishes none; static float totals[TOKENS][PANEL];
int main(int count, char **arguments) {{
    weights.steps = BLOCK / STEP;
    weights.factored = atoi(arguments[1]);
    if (atoi(arguments[2])) add_panel(totals, &x, {TOKENS}, &weights, &none);
}}
"""


def instructions(program: Path, *arguments: int) -> int:
    """qemu logs a line for each."""
    command = ["qemu-aarch64", "-cpu", "max", "-singlestep", "-d", "exec,nochain", program]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, check=True).stderr.count(
        b"\n"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        driver = Path(folder, "driver.c")
        driver.write_text(DRIVER)
        for name in builds.names_for("aarch64"):
            program = Path(folder, name)
            compiler = shlex.split(f"aarch64-linux-gnu-gcc -O2 -static {builds.FLAGS[name]}")
            subprocess.run([*compiler, f"-I{OPS}", driver, OPS / "rounded.c", "-o", program], check=True)
            for label, factored in ("forward", 1), ("backward, or a trained weight", 0):
                count = instructions(program, factored, 1) - instructions(program, factored, 0)
                print(f"{name}, {label}: {1000 * count / PRODUCTS:.1f} instructions for 1,000 products")


if __name__ == "__main__":
    main()

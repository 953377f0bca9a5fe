"""Compiles keytune's own ggml operations while pip builds the package."""

import runpy
import subprocess
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        # The package itself cannot be imported yet.
        builds = runpy.run_path(str(Path(self.root, "adapters/keytune/ggml/builds.py")))
        for name in builds["names_here"]():
            try:
                builds["compile_build"](name, path := builds["path_of"](name))
            except (OSError, subprocess.CalledProcessError) as error:
                self.app.display_warning(f"Training will be slower without the {name} kernels: {error}")
                continue
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
            build_data["artifacts"].append(path.relative_to(self.root).as_posix())

"""Where the project's own files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
EXPORTS = ROOT / "tests/exports"
RELEASES = ROOT / "tests/releases"
RECORDED_IN = Path("/tmp/keytune-release")
"""Where a release's state is recorded. The commands know an output and a corpus by its path's digest."""

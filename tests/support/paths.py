"""Where the project's own files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
EXPORTS = ROOT / "tests/exports"
RELEASES = ROOT / "tests/releases"
RECORDED_IN = Path("/tmp/keytune-release")
"""Where the releases' state was recorded. The commands know an output and a corpus by a digest of its path."""

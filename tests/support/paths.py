"""Where the project's own files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
EXPORTS = ROOT / "tests/exports"

"""The bundled English keyboard models. CREDITS.md beside them names their sources."""

from pathlib import Path

STARTER = Path(__file__).with_name("starter3-q6_k.gguf")
"""The default."""
SECOND_STARTER = Path(__file__).with_name("starter2-q6_k.gguf")
"""The default of 0.1.1."""
FIRST_STARTER = Path(__file__).with_name("starter-q6_k.gguf")
"""The default of 0.1.0."""

STARTER_ID = "starter-3"
STARTERS = {"starter": FIRST_STARTER, "starter-2": SECOND_STARTER, STARTER_ID: STARTER}
"""Oldest first, by the ids that the service and the commands know them by.

Stored versions and adapters rest on their bytes, so an id is never given to other bytes.
"""


def id_of(model: Path) -> str:
    """Empty if it is no starter."""
    return next((name for name, path in STARTERS.items() if path == model), "")

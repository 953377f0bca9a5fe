"""The bundled English keyboard models. CREDITS.md beside them names their sources."""

from pathlib import Path

STARTER = Path(__file__).with_name("starter2-q6_k.gguf")
"""The default."""
FIRST_STARTER = Path(__file__).with_name("starter-q6_k.gguf")
"""The default of 0.1.0. Stored versions and adapters rest on its bytes, so it never changes."""

STARTER_ID = "starter-2"
FIRST_STARTER_ID = "starter"
STARTERS = {FIRST_STARTER_ID: FIRST_STARTER, STARTER_ID: STARTER}
"""By the ids that the service and the commands know them by. An id is never given to other bytes."""

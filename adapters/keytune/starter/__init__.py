"""The bundled English keyboard model. CREDITS.md beside it names its sources."""

from pathlib import Path

STARTER = Path(__file__).with_name("starter-q6_k.gguf")

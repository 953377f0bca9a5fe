"""Teaching and blocking single words."""

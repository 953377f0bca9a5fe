"""Plain text: its lines, its words, and when two spellings are the same."""

"""The chat task: conversations and documents, and generating text."""

"""The run for documents and conversations: one stage, and a gate on held-out answers."""

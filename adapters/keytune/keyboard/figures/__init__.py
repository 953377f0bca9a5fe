"""What a model does for the person who types, and the gate on that."""

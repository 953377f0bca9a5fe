"""What a model does for the person who types."""

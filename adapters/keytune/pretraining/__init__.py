"""From plain text in any language to a new keyboard model."""

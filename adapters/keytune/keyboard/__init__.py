"""The keyboard task: one person's messages, for a keyboard's model."""

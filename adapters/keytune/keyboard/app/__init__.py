"""FUTO Keyboard: how it asks a model, and what it demands of one."""

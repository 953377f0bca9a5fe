"""Tuning a model on one person's text. `run.py` has the whole job, from top to bottom."""

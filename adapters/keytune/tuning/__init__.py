"""Tuning a model for a task. `trainer.py` takes the arguments, and `run.py` has the whole run."""

"""What a run and a task hand each other. `task.py` says what a task is."""

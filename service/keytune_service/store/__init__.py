"""What the service remembers, in one SQLite file. Only this folder holds SQL."""

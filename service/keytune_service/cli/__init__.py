"""The `keytune` command."""

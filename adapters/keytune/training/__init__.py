"""The recipes, and the loop that follows one."""

"""Examples, their split, and the rows and batches that they are packed into."""

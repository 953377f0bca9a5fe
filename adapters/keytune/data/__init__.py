"""From what a person typed to packed batches of tokens."""

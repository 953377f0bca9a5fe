"""A Llama's forward and backward pass and its optimiser, as ggml graphs."""

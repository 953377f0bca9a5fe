"""Model files: the GGUF container, what a Llama and a keyboard model hold, and safe writing."""

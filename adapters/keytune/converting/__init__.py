"""Models in other formats, and from the Hugging Face hub, as GGUF files."""

"""Text as tokens: SentencePiece, llama.cpp's token lists, and their chat templates."""

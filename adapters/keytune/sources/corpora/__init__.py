"""The text that a new model is made from. It is streamed, and must be nobody's chat."""

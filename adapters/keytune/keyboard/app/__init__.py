"""A model of FUTO Keyboard: how it asks a language model, and what it does with the answer."""

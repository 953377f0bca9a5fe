"""Personal dictionaries, and other lists of words and phrases."""

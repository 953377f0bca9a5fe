"""From a person's own files to examples.

Each format's reader returns None for text that is not its own, and else yields entries. Its errors are
the second half of a sentence that `reading` begins with the file's name.
"""

from keytune.sources.reading import MAX_FILE_BYTES, Parsed, parse_examples, read_examples

__all__ = ["MAX_FILE_BYTES", "Parsed", "parse_examples", "read_examples"]

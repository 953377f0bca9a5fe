"""A personal dictionary's file, or another list of words."""

import re
from pathlib import Path

from keytune.errors import InputError
from keytune.sources.decoding import text_of

_MAX_BYTES = 1 << 20


def read_dictionary(path: Path, what: str = "dictionary") -> list[str]:
    """A word on each line. Words that a spreadsheet or a list has put side by side count too."""
    try:
        with path.open("rb") as file:
            text = text_of(file.read(_MAX_BYTES + 1), _MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot read the {what} {path}: {error}") from None
    words = (cell.strip().strip('"') for cell in re.split(r"[\n\t,;]", text))
    return [word for word in words if word]

"""From a person's own files to examples.

`bundles` opens folders and zip files, `formats` finds each file's reader, `people` says who wrote in it,
`senders` which of them is the owner, and `reading` keeps that one's messages. The readers are in `apps/`
and `records/`. Their errors are the second half of a sentence that begins with the file's name.
"""

from keytune.sources.limits import MAX_FILE_BYTES
from keytune.sources.reading import (
    FileSummary,
    Parsed,
    SenderQuestion,
    parse_examples,
    read_examples,
    read_files,
)

__all__ = [
    "MAX_FILE_BYTES",
    "FileSummary",
    "Parsed",
    "SenderQuestion",
    "parse_examples",
    "read_examples",
    "read_files",
]

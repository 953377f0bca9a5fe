"""Parquet files, which need an extra."""

import io
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from keytune.errors import InputError
from keytune.sources import limits

PARQUET_SUFFIX = ".parquet"
PARQUET_START = b"PAR1\x15"
BATCH_ROWS = 256
_BUFFER_BYTES = 1 << 20
_TOO_LARGE = "it unpacks to over the limit of {} MiB. Split it, or drop the columns that are not learned."


@contextmanager
def open_parquet(source: Path | IO[bytes]) -> Iterator[Any]:
    """As pyarrow's `ParquetFile`, with a clear error if it proves damaged as it is read."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError("Parquet needs an extra. Install it: pip install 'keytune[parquet]'") from None
    try:
        # Without a buffer, it would hold a whole row group, which can be the whole file.
        with pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:  # its message can quote the text
        if isinstance(error, OSError) and error.strerror:  # the system's own, as for a missing file
            raise
        raise InputError("it is damaged or cut short, or is not Parquet. Download it again.") from None


def as_json_lines(data: bytes) -> str:
    """A line for each row, so that it is read by the same rules and limits as JSON."""
    text = io.StringIO()
    try:
        with open_parquet(io.BytesIO(data)) as file:
            if len(set(file.schema_arrow.names)) < len(file.schema_arrow.names):
                raise InputError("two of its columns have the same name. Rename one.")
            for batch in file.iter_batches(_safe_batch(file.metadata), use_threads=False):
                for row in batch.to_pylist():
                    record = {name: _plain(value) for name, value in row.items()}
                    text.write(json.dumps(record, ensure_ascii=False) + "\n")
                    _require_room(text.tell())
    except InputError:
        raise
    except (ValueError, OverflowError, RecursionError):
        raise InputError("it has text that is not UTF-8, or a date out of range. Drop that column.") from None
    return text.getvalue()


def _safe_batch(metadata: Any) -> int:
    """How many rows to unpack at once. A value is stored once, and every row may repeat it."""
    if metadata.num_rows > limits.MAX_EXAMPLES:
        raise InputError(limits.TOO_MANY.format(limits.MAX_EXAMPLES))
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    _require_room(sum(chunk.total_uncompressed_size + chunk.num_values for chunk in chunks))
    largest = max((group.total_byte_size for group in groups), default=0)
    return int(max(1, min(BATCH_ROWS, limits.MAX_FILE_BYTES // max(1, largest))))


def _require_room(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise InputError(_TOO_LARGE.format(limits.MAX_FILE_BYTES >> 20))


def _plain(value: object) -> object:
    """As JSON has it. Parquet gives an object the keys of all the others in its column, with null."""
    match value:
        case dict():
            return {key: _plain(each) for key, each in value.items() if each is not None or key == "content"}
        case list() | tuple():
            return list(map(_plain, value))
        case bytes():
            try:
                return value.decode()
            except UnicodeError:  # such as a picture, which is refused only if it would be learned or lost
                return {"bytes": len(value)}
        case float():
            return None if math.isnan(value) else value
        case str() | int() | None:
            return value
    return str(value)

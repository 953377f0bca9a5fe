"""How much is read. A small zip file can unpack to all of it, so each limit also bounds memory."""

MAX_FILE_BYTES = 64 << 20
MAX_EXAMPLES = 2_000_000  # a file of one-letter lines would take a hundred times its size in memory
MAX_FILES = 200_000
MAX_JSON_MEMORY = 4 * MAX_FILE_BYTES
MAX_RECORD = 1 << 20
"""The characters of a table's row, or the bytes of a text message's XML."""
MAX_MESSAGE_LINES = 100_000

TOO_MANY = "it has over {:,} messages. Keep the newest of them."

"""Text as lines."""

import unicodedata


def split_lines(text: str) -> list[str]:
    """Trimmed, and as a keyboard types them: with composed accents and plain spaces."""
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    return [line for line in map(str.strip, text.splitlines()) if line]

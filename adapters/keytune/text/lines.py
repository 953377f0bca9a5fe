"""Text as the keyboard sees it: a line at a time, and only the end of a long one."""

import re
import unicodedata

# Normalising takes quadratic time in a run of accents. No writing has more than 30 (UAX 15).
_LONG_RUN = re.compile(r"[^\w\s]{31,}")


def split_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, as_typed(text).splitlines()) if line]


def as_typed(text: str) -> str:
    """Pasted text as a keyboard would type it: with composed accents and plain spaces."""
    text = _LONG_RUN.sub(lambda run: run[0] if run[0].isascii() else run[0][:30], text)
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def trim_context(text: str) -> str:
    """The current line, cut as the keyboard cuts it: to its last sentence, then clause, then five words."""

    def too_long(part: str) -> bool:
        return len(part) > 70 or part.count(" ") > 16

    context = re.split(r"[\r\n]", text)[-1].strip()
    if too_long(context):
        context = re.split(r"[.?!]", context)[-1].strip()
    if too_long(context):
        # More clauses than these cannot fit, however short they are.
        context = ",".join(context.split(",")[-72:]).strip()
    while too_long(context) and "," in context:
        context = context.partition(",")[2].strip()
    if too_long(context):
        context = " ".join(context.split(" ")[-5:])
    return context if len(context) <= 144 else ""

"""The word lists of spelling checkers and open keyboards, which have headers or flags beside the words."""

import re

from keytune.errors import InputError

# Chrome's checksum, Aspell's header and Word's language.
_NO_WORD = re.compile(r"^ *+(?:checksum_v1 ?=|personal_ws-\d|#LID \d).*", re.MULTILINE)
_OFFICE_HEADER = re.compile(r"\s*+OOoUserDict1\s*+(?:\w++:.*+\s*+)*+(?:---)?")
_KEYBOARD_ENTRY = re.compile(r"^[ \t]*+(?:word|w)=(.{1,200}?)[,;]f=\d.*", re.MULTILINE)
"""AOSP's and FlorisBoard's."""
_FLAGGED = re.compile(r"[^\s/]*[^\W\dA-Z]/[A-Z]+")
_FLAGS = re.compile(r"(?<=[^\\])/.*|\t.*| [a-z]{2}:\S.*")


def as_plain_list(text: str, suffix: str) -> str:
    """With a word on each line and nothing else. Any other text stays as it is."""
    office = _OFFICE_HEADER.match(text)
    if (office and "type: negative" in office[0]) or text.lstrip().startswith("personal_repl-"):
        raise InputError("it is a spelling checker's list of wrong spellings. Give its list of right ones.")
    if office:
        return text[office.end() :].replace("=", "")  # where a word may be hyphenated
    entries = list(_KEYBOARD_ENTRY.finditer(text))
    if entries:
        return "\n".join(entry[1] for entry in entries if "not_a_word=true" not in entry[0])
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    is_counted = _starts_with_count(lines, suffix)
    if is_counted or 2 * sum(bool(_FLAGGED.fullmatch(line)) for line in lines) >= max(4, len(lines)):
        return "\n".join(_FLAGS.sub("", line).replace("\\/", "/") for line in lines[is_counted:])
    return _NO_WORD.sub("", text)


def _starts_with_count(lines: list[str], suffix: str) -> bool:
    """Hunspell's need not be exact."""
    if len(lines) < 2 or not re.fullmatch(r"\d{1,9}", lines[0]):
        return False
    return suffix == ".dic" or int(lines[0]) == len(lines) - 1 or any(map(_FLAGGED.fullmatch, lines))

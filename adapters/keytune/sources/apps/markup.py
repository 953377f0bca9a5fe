"""The Markdown of Discord, Slack and Google Chat, which their editors add or take as commands."""

import re

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_LONG_QUOTE = re.compile(r"^>>>[ \w][\s\S]*", re.MULTILINE)
_LINE_MARK = re.compile(r"^(?:#{1,3}|-#|•) ", re.MULTILINE)
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(<?https?://[^\s()]+\)")
_EMPHASIS = re.compile(r"(?<![\w\\])(\*{1,3}|_{1,3}|~{1,2}|\|\||`)(?=[^\s*_~])(.{1,300}?)(?<=\S)\1(?!\w)")
_SHORTCODE = re.compile(r"(?<!\w):(?:[a-zA-Z][\w+-]{0,40}|[+-]1|100):(?::skin-tone-\d:)?(?!\w)")
_ESCAPED = re.compile(r"\\([*_~`|>])")


def without_markup(text: str) -> str:
    """Without blocks of quotation or code, and emoji's names. Emphasis and links leave their words."""
    text = _LONG_QUOTE.sub("", _CODE_BLOCK.sub("", text))
    text = _LINK.sub(r"\1", _LINE_MARK.sub("", text))
    text = _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", text))  # bold may hold italics
    text = _ESCAPED.sub(r"\1", _SHORTCODE.sub("", text))
    return re.sub(" {2,}", " ", text)

"""Passwords and keys that nothing announces, told from words and names by how they are spelled."""

import re

_PREFIXED_KEY = re.compile(
    r"\b(?:[sr]k[-_](?:live|test|proj|ant)[-_]|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)"
    r"[\w-]{12}|\b(?:ASIA|ABIA|ACCA)[A-Z\d]{16}\b",
    re.ASCII,
)
_LONG_RUN = re.compile(r"[A-Za-z\d+/_-]{16,}")
_SWITCH = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_HUMP = re.compile(r"[a-z][A-Z]")

_TOKEN = re.compile(r"[^\s.,:;/\\\"'()\[\]{}<>\u2000-\U0010ffff-]{8,}")
_ORDINARY_TOKEN = re.compile(
    r"(?:[$€£+=*^x&~]?\d++(?:st|nd|rd|th|[ap]m|h|min|[kmg]?[bgms]?|ft|in|to|and)){1,9}+[!?]*+"
    r"|(?:iphone|windows|android|playstation|covid)\d{1,2}\w{0,6}[!?]*+|[#@]\w++[!?]*+|\d\dT\d\d\d*+Z?",
    re.IGNORECASE,
)
# What a data set is full of: serial numbers, and a program's names and numbers.
_IDENTIFIER = re.compile(
    r"\b(?:[A-Z\d]++|[a-z]{1,12}\d{5,}+|0x[\da-fA-F]++|(?:[A-Z][a-z]++)++|(?=[^\W_]*+_)\w++)(?![@$#%&*]"
    r"|!\w)\b"
    r"|\b\w++(?=\(|\.\w)|(?<=\w\.)\w++",
    re.ASCII,
)
_WORD_AND_MORE = re.compile(
    r"[^\W\d]{4}(?:\d\d|\d[!@#$%&*]|[!@#$%&*]\d)|[^\W\d]{3}\d{4}|[^\W\d][@$#]{1,2}[^\W\d]"
    r"|^\d{3,8}[^\W\d]{5,20}[!@#$%&*]"
)
_NO_SYLLABLE = re.compile(r"[a-z][A-Z]{1,9}[a-z][A-Z]|[a-z][A-Z]{2,9}[a-z]")
_GENERATED = re.compile(r"\b(?=[a-zA-Z-]{0,19}\d)(?=[a-z\d-]{0,19}[A-Z])\w{6}-\w{6}-\w{6}\b")
# What a site demands: both cases, a digit and a symbol, which here is not just a word's end or a tag's start.
_ALL_CLASSES = re.compile(
    r"(?<!\S)(?=[A-Za-z\d!@#$%^&*()_+]{8,32}+(?!\S))(?=\S*[a-z])(?=\S*[A-Z])(?=\S*(?:[A-Za-z]\d|\d[A-Za-z]))"
    r"(?:\S*\w[()]?[!@#$%^&*]\S*\w|\S*(?:[a-z][A-Z]\S*\d[A-Za-z]|\d[A-Za-z]\S*[a-z][A-Z]))"
)


def holds_key(text: str) -> bool:
    return bool(_PREFIXED_KEY.search(text)) or any(map(_is_random, _LONG_RUN.findall(text)))


def holds_password(text: str, is_data: bool) -> bool:
    if _GENERATED.search(text) or _ALL_CLASSES.search(text):
        return True
    return any(map(_is_password, _TOKEN.findall(_IDENTIFIER.sub(" ", text) if is_data else text)))


def _is_random(run: str) -> bool:
    """Names and the paths of links seldom switch between letters and digits, or between cases."""
    switches = len(_SWITCH.findall(run))
    humps = len(_HUMP.findall(run))
    return switches >= 6 or (len(run) >= 24 and switches >= 2 and switches + humps >= 7)


def _is_password(token: str) -> bool:
    if _ORDINARY_TOKEN.fullmatch(token):
        return False
    switches = len(_SWITCH.findall(token))
    humps = len(_HUMP.findall(token))
    # A name such as `YouTubeMusic` has humps too, but syllables between them.
    jumbled = switches + humps >= 2 if switches else humps >= 2 and bool(_NO_SYLLABLE.search(token))
    return jumbled or bool(_WORD_AND_MORE.search(token))

"""Other people's words inside a message: quoted lines, and what was pasted out of another chat."""

import re

from keytune.sources.stamps import AM_OR_PM, CLOCK, DATE, GAP, MINUTE, SECONDS, SPACE

# A face such as >_< and an amount such as >50 start with the same sign.
_QUOTED_LINE = re.compile(r"^>+(?: .*|[^\W\d_]{2}.*|I .*|$)", re.MULTILINE)

_BRACKETED = rf"\[[^\[\]\n]{{0,24}}?{MINUTE}[^\[\]\n]{{0,24}}+\]"
_DATED = rf"{DATE}{GAP}{{1,14}}+{CLOCK}"
_NAME = r"[^\n:]{1,60}"
_NAME_AFTER = rf" ?(?:{_NAME}(?<!\d):(?!//)|<{_NAME}> )"
_HAS_A_DAY = r"(?=[^\]\n]{0,24}?\d(?:[/-]\d|\.\d\d?\.))"
_HEADS_OF_A_LINE = (
    rf"{_BRACKETED}{_NAME_AFTER}",  # [21:14] Tomas: hello
    rf"{_DATED}{GAP}{{0,16}}?(?: [-\u2013]|:) {_NAME}: ",  # 28/02/2025, 21:14 - Tomas: hello
    rf"{DATE}{GAP}{{1,14}}+{MINUTE}{SECONDS} {_NAME}: ",  # 28. 2. 2025. 21:14:05 Tomas: hello
    rf"{_DATED}{GAP}{{0,6}}, {_NAME} : ",  # 2025. 2. 28. 21:14, Tomas : hello
    rf".{{0,16}}?{_DATED}.{{0,100}}:\n(?=>)",  # On 28 Feb 2025 at 21:14, Tomas wrote:
    rf"\[{_NAME}\] {_BRACKETED} ",  # [Tomas] [9:14 PM] hello
    rf"{CLOCK}{SPACE}?{AM_OR_PM}?\t{_NAME}\t",  # 21:14, Tomas and hello, with tabs between them
    rf"{_NAME}, {_BRACKETED}:?\n",  # Tomas, [28.02.2025 21:14]
    rf"{_NAME} \[{CLOCK}{SPACE}{AM_OR_PM}\]\n",  # Tomas [9:14 PM]
    rf"{_NAME} \u2014 (?:{_DATED}|(?:Today|Yesterday) at {CLOCK}){SPACE}?{AM_OR_PM}?\n",  # Discord
)
_HEAD = re.compile(
    rf"^(?:{'|'.join(_HEADS_OF_A_LINE)})"
    rf"|(?=\[){_HAS_A_DAY}{_BRACKETED}{_NAME_AFTER}",  # look: [28/02, 21:14] Tomas: hello
    re.MULTILINE,
)
_ANY_CLOCK = re.compile(MINUTE)


def chat_start(text: str) -> int | None:
    """Where the first head of a chat is, in any known layout."""
    found = _HEAD.search(text) if _ANY_CLOCK.search(text) else None
    return found.start() if found else None


def without_quotations(text: str) -> str:
    """Nothing shows where a pasted chat ends, so it takes the rest of the message with it."""
    own = _QUOTED_LINE.sub("", text[: chat_start(text)])
    return "\n".join(filter(None, own.split("\n"))).strip()

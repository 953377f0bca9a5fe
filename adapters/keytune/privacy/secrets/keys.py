"""Keys and tokens that their names give away, in lower-case text."""

import re

from keytune.privacy.secrets.talk import ASSIGNED, QUOTE, around, is_asked_and_told

_MAY_HAVE_NAME = re.compile(r"key|token|secret|bearer|auth|session|sig(?:nature)?=")
_NAME = (
    r"(?:(?:api|access|secret|private|auth|app|client|licen[cs]e|product|encryption|signing|master"
    r"|account|bot"
    r"|refresh|session|bearer|recovery)[ _-]?(?:key|token|secret)|[_-](?:token|secret)"
    r"|session[ _-]?id)(?![a-z])"
)
_NO_STAND_IN = r"(?!your|my[_-]|x{4}|[a-z_.]{1,40}+[(\[]|[a-z_.-]{0,30}(?:key|token|secret|here)\b)"
_STATED = re.compile(
    r"private key(?: block)?-----|putty-user-key"
    # The vaguer the name, the less like a word the value must be.
    rf"|(?:key|token|secret|bearer)(?![a-z]){ASSIGNED}{_NO_STAND_IN}"
    r"(?:(?=[a-z+/_-]{0,40}\d)[a-z\d+/_-]{12}|[a-z+/]{16})"
    rf"|(?:{_NAME}|secret(?={QUOTE})){QUOTE}{{0,2}} ?[:=] ?{QUOTE}{{0,2}}{_NO_STAND_IN}[a-z\d][\w+/-]{{7}}"
    rf"|{_NAME}(?: is {_NO_STAND_IN}[\w-]{{10,40}}\W?$"
    r"|(?s:.{0,60}?)(?<![\w-])(?:[a-z\d]{18}|[\da-f]{8}-\w{4}-))"
    r"|authorization\W{1,5}(?:basic|bearer|token) (?!your)[\w+/-]{8}"
    r"|[?&][\w-]{0,20}(?:key|token|secret|auth|sig|signature)=[^ &<{$]{6}",
    re.MULTILINE,
)
_ASKED_FOR = re.compile(_NAME)


def holds_key(lower: str) -> bool:
    if not _MAY_HAVE_NAME.search(lower):
        return False
    return bool(_STATED.search(lower)) or any(
        is_asked_and_told(*sides) for sides in around(_ASKED_FOR, lower)
    )

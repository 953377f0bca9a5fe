"""One-time codes and those of doors, in lower-case text."""

import re

from keytune.privacy.secrets.talk import ASSIGNED, is_talk

_DIGITS = r"(?<![\d$€£.,])(?:\d{4,8}|\d{3}[ -]\d{3}|\d(?:[ -]\d){3,7})(?![.,-]?\d)"
_NOT_A_YEAR = rf"(?<!\w\()(?!(?:19|20)\d\d\b){_DIGITS}"
CUED_DIGITS = (
    rf"(?:(?: (?:for|to|of|on) [^\n\d]{{1,40}}?(?= is))?{ASSIGNED}{_DIGITS}|.{{0,50}}?{_NOT_A_YEAR}"
    rf"|[^\n\d]{{0,30}}\n[^\n\d]{{0,25}}{_DIGITS}(?:[.,!\n]|$))"
)
"""What follows a name such as PIN: digits on its line, or in the answer to it."""

_NAME = (
    r"(?:(?<![de][en])(?<!uni)code(?![a-z])|c[oó]digo|codice|код|验证码|驗證碼|コード|인증번호|\b(?:otp|2fa|m?tan|kod)\b"
    r"|verif(?!y (?:that|if|whether))|\b(?:lock|padlock|safe|lockbox|keypad) (?:combination|combo)"
    r"|\b(?:alarm|(?:key ?)?safe|(?:key|lock) ?box|(?:pad)?lock|keypad|door|gate|garage|combination)"
    r"(?=(?: is|'s|:) [#*]?\d{4,8}[#*]?(?![\w:]|[.,]\d| ?(?:[ap]m|mm|h)\b)))"
)
_MAY_HAVE_NAME = re.compile(rf"{_NAME}|to (?:log|sign) ?in")
_STATED = re.compile(
    rf"{_NAME}(?:{CUED_DIGITS}|{ASSIGNED}(?<!code)(?=[a-z]{{0,7}}\d)[a-z\d]{{5,10}}\b)"
    rf"|{_NOT_A_YEAR}.{{0,40}}?(?:{_NAME}|to (?:log|sign) ?in)"
)
_SIX_DIGITS = re.compile(r"^(?:g-)?\d{3} ?(?!000)\d{3}$|\b(?:use|enter|type|try|it'?s) \d{3}(?!000)\d{3}\b")

_PUBLIC = re.compile(
    r"\b(?:zip|post|postal|area|country|error|status|exit|source|of|bar|dress|write|python)[ _-]?code"
)
# A data set has codes for all sorts of things, so there a code's name must be that of one which guards.
_KIND_OF_CODE = re.compile(r"(?<![a-z])([a-z]{2,20}+)[ _-]code")
_GUARDS = re.compile(
    r"verif|secur|secret|access|auth|confirm|activat|recover|backup|reset|unlock|lock|entry|door|gate|garage"
    r"|alarm|safe|keypad|building|sms|otp|fa$|pin|digit"
)


def holds_code(lower: str, is_data: bool) -> bool:
    if not is_data and _SIX_DIGITS.search(lower):
        return True
    if not _MAY_HAVE_NAME.search(lower):
        return False
    lower = _PUBLIC.sub("_", lower)
    return bool(_STATED.search(_KIND_OF_CODE.sub(_unless_public, lower) if is_data else lower))


def _unless_public(code: re.Match[str]) -> str:
    return code[0] if is_talk(code[1]) or _GUARDS.match(code[1]) else "_"

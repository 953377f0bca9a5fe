"""What looks like a secret. A false alarm costs one message and a miss may be suggested, so doubt counts.

Every repeat in these patterns is bounded, or consumes its whole run once, which keeps the time linear.
"""

import re
from enum import StrEnum

from keytune.data.addresses import holds_address
from keytune.data.folding import plain


class SecretKind(StrEnum):
    PASSWORD = "password"
    KEY = "key"
    CODE = "code"
    CARD = "card"
    PHONE = "phone"
    EMAIL = "email"
    ADDRESS = "address"


def secret_in(text: str) -> SecretKind | None:
    """The kind of the surest secret in the text."""
    text = plain(text)
    lower = text.lower()
    secret = _announced(lower) or _by_shape(text, lower)
    return secret or (SecretKind.ADDRESS if holds_address(lower) else None)


# Secrets that the words around them give away. These patterns see lower case.

_IS = r"(?:[:=は是]|\b(?:is|was|ist|war|lautet|est|es|é|è|to)\b|(?<=\w)'s\b)"
_REMARK = (
    r"(?:a|an|the|my|your|it|not|no|too|so|very|really|just|still|on|in|wrong|incorrect|weak|expired|be|get"
    r"|log|nicht|falsch|zu)\b(?![-_])"
)
_DIGITS = r"(?<![\d$€£.,])(?:\d{4,8}|\d{3}[ -]\d{3})(?![.,]?\d)"
_NOT_A_YEAR = rf"(?!(?:19|20)\d\d\b){_DIGITS}"
_CUED_DIGITS = rf"(?: ?{_IS}? ?{_DIGITS}|.{{0,40}}?{_NOT_A_YEAR})"
_PASSWORD = (
    r"(?:pass ?(?:word|wort|code|phrase)|passwd|kennwort|wachtwoord|mot de passe|contraseña|lösenord|hasło"
    r"|пароль|パスワード|密码|密碼|\b(?:pwd?|mdp|senha|clave)\b|\b(?:pass|login)(?= ?[:=]| is \S{0,30}\d))"
)
_PIN = r"(?:\b(?:pin|puk|пин)(?:\b|(?=\d|code))|geheimzahl|暗証番号)"
_CODE = (
    r"(?:(?<!zip )(?<!post)(?<!postal )(?<!area )(?<!error )(?<!of )code(?![a-z])|c[oó]digo|codice"
    r"|код|验证码|驗證碼|コード|\b(?:otp|2fa|m?tan)\b|verif)"
)
_ANNOUNCED = {
    SecretKind.PASSWORD: re.compile(
        rf"{_PASSWORD}(?:(?: [^ :=]{{1,20}}){{0,4}}? ?{_IS}[ :]{{0,3}}+(?!{_REMARK})[^ .,?]{{2}}"
        rf"|(?: ?[^ ]{{1,20}} |\W{{0,3}})[^ ]{{0,30}}?\d[^ ]|\W{{1,3}}[^ \d]{{3,30}}\d| [\"'“„«]\w)"
        rf"|\b(?:is|ist) (?:my|our|the|mein|das) (?:\w{{1,20}} )?{_PASSWORD}[.!]?$"
        rf"|{_PIN}{_CUED_DIGITS}|://[^ /:@]{{1,64}}+:[^ /@]{{1,64}}+@"
    ),
    SecretKind.KEY: re.compile(
        r"private key(?: block)?-----"
        rf"|(?:key|token|secret|bearer)\b ?{_IS}? ?[\"']?(?=[\w+/-]{{0,40}}\d)[\w+/-]{{12}}"
        r"|(?:key|token|secret|\bauth|\bsig|signature)=[^ &]{6}"
    ),
    SecretKind.CARD: re.compile(rf"\b(?:cvv|cvc)2? ?{_IS}? ?\d{{3}}"),
    SecretKind.CODE: re.compile(
        rf"{_CODE}(?:{_CUED_DIGITS}| ?{_IS} ?(?=[a-z]{{0,7}}\d)[a-z\d]{{5,10}}\b)"
        rf"|{_NOT_A_YEAR}.{{0,40}}?(?:{_CODE}|to (?:log|sign) ?in)"
        r"|^(?:g-)?\d{3} ?(?!000)\d{3}$|\b(?:use|enter|type|try|it'?s) \d{3}(?!000)\d{3}\b"
    ),
}
# Most messages have no digit and no cue, and one cheap search spares them all of the above.
_MAY_ANNOUNCE = re.compile(r"[\d=:]|pass|pw|mdp|wort|woord|key|senha|clave|seña|senord|hasło|пароль|パス|密")


def _announced(lower: str) -> SecretKind | None:
    if not _MAY_ANNOUNCE.search(lower):
        return None
    return next((kind for kind, pattern in _ANNOUNCED.items() if pattern.search(lower)), None)


# Secrets that their own shape gives away.

_MAY_HAVE_SHAPE = re.compile(r"[\d@$#_-]|[a-z][A-Z]|AKIA|(?i:[(\[]at| at [ghyoi])")
# A keyboard may put a space after the dot.
_EMAIL = re.compile(
    r"\w(?:@| ?[(\[]at[)\]] ?)[\w-]{1,63}+\. ?[^\W\d]{2}"
    r"|\w(?: ?@ ?| at )(?:gmail|hotmail|yahoo|outlook|icloud|gmx)(?:\.| dot )[a-z]{2}"
)
_PREFIXED_KEY = re.compile(
    r"\b(?:[sr]k[-_](?:live|test|proj|ant)[-_]|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)"
    r"[\w-]{12}",
    re.ASCII,
)
_LONG_RUN = re.compile(r"[A-Za-z\d+/_-]{16,}")
_SWITCH = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_HUMP = re.compile(r"[a-z][A-Z]")
_LINK = re.compile(r"(?:://|www\.|\.(?:com|org|net|be|de|ly|io)/)\S*+")

_IBAN = re.compile(r"\b[a-z]{2}\d\d ?[a-z\d]{4} ?(?:\d ?){7}")
# No checksum: a number with one digit mistyped gives away as much.
_CARD = re.compile(
    r"(?<![\d.+])(?:(?!(?:(?:19|20)\d\d\D){3})\d{4}[ .-](?:\d{4}[ .-]\d{4}[ .-]\d{4}|\d{6}[ .-]\d{4})"
    r"|[2-6]\d{12,18}+(?<!00000)(?!\d))"
)
_QUANTITY = re.compile(
    r"(?<![\d+])(?<!\d[./-])(?:"
    r"(?:\d\d?[./-]\d\d?[./-](?:19|20)?\d\d|(?:19|20)\d\d[./-]\d\d?[./-]\d\d?)"  # a date
    r"|\d\d?:\d\d|\d\d?\.\d\d ?- ?\d\d?\.\d\d"  # times
    r"|(?:1\d|20)\d\d(?:[ /-]{1,3}(?:1\d|20)\d\d){1,9}"  # years
    r"|[1-9]\d{0,2}(?:,\d{3}){1,9}|[1-9]\d?(?:\.\d{3}){2,9}|\d{1,9}\.\d{1,30}"  # amounts
    r"|[$€£¥] ?\d{1,30}|\d{1,30} ?[$€£%]"
    r")(?![./-]?\d)"
)
_NUMBER = re.compile(r"\+?\d(?:[ ()./\u2010-\u2015-]{0,3}+\d){6,}+")
_LOCAL_NUMBER = re.compile(r"\d{3}-\d{3}[1-9]|\d{3}-\d\d[1-9]0")
_PHONE_CUE = re.compile(r"call|text|phone|number|cell|mobil|whatsapp|\btel|nummer|numéro|número|handy")

_TOKEN = re.compile(r"[^\s.,:;/\\\"'()\[\]{}<>\u2000-\U0010ffff-]{8,}")
_ORDINARY_TOKEN = re.compile(
    r"(?:[$€£+=*^x&~]?\d++(?:st|nd|rd|th|[ap]m|h|min|[kmg]?[bgms]?|ft|in|to|and)){1,9}+[!?]*+"
    r"|(?:iphone|windows|android|playstation|covid)\d{1,2}\w{0,6}[!?]*+|[#@]\w++[!?]*+",
    re.IGNORECASE,
)
_WORD_AND_MORE = re.compile(
    r"[^\W\d]{4}(?:\d\d|\d[!@#$%&*]|[!@#$%&*]\d)|[^\W\d]{3}\d{4}|[^\W\d][@$#]{1,2}[^\W\d]"
    r"|^\d{3,8}[^\W\d]{5,20}[!@#$%&*]"
)
_NO_SYLLABLE = re.compile(r"[a-z][A-Z]{1,9}[a-z][A-Z]|[a-z][A-Z]{2,9}[a-z]")
_GENERATED = re.compile(r"\b(?=[a-zA-Z-]{0,19}\d)(?=[a-z\d-]{0,19}[A-Z])\w{6}-\w{6}-\w{6}\b")


def _by_shape(text: str, lower: str) -> SecretKind | None:
    if not _MAY_HAVE_SHAPE.search(text):
        return None
    if _EMAIL.search(lower):
        return SecretKind.EMAIL
    if _IBAN.search(lower):
        return SecretKind.CARD
    if _PREFIXED_KEY.search(text) or any(map(_is_random, _LONG_RUN.findall(text))):
        return SecretKind.KEY
    text = _LINK.sub(" ", text)  # its numbers and short ids are public
    if _CARD.search(text):
        return SecretKind.CARD
    if _NUMBER.search(text):
        cued = bool(_PHONE_CUE.search(lower))
        if any(_is_phone(number, cued) for number in _NUMBER.findall(_QUANTITY.sub("_", text))):
            return SecretKind.PHONE
    if _GENERATED.search(text) or any(map(_is_password, _TOKEN.findall(text))):
        return SecretKind.PASSWORD
    return None


def _is_random(run: str) -> bool:
    """Names and the paths of links seldom switch between letters and digits, or between cases."""
    switches = len(_SWITCH.findall(run))
    humps = len(_HUMP.findall(run))
    return switches >= 6 or (len(run) >= 24 and switches >= 2 and switches + humps >= 7)


def _is_phone(number: str, cued: bool) -> bool:
    groups = re.findall(r"\d+", number)
    digits = "".join(groups)
    if number[0] in "+0":
        return len(digits) >= 8 and len(set(digits)) > 2
    if cued:
        return not digits.endswith("0000") and len(digits) >= 2 * len(groups)
    if len(digits) < 9:
        return bool(_LOCAL_NUMBER.fullmatch(number))
    is_round = digits.endswith("0000") or all(group.endswith("00") for group in groups)
    return len(digits) > 2 * len(groups) and not is_round


def _is_password(token: str) -> bool:
    if _ORDINARY_TOKEN.fullmatch(token):
        return False
    switches = len(_SWITCH.findall(token))
    humps = len(_HUMP.findall(token))
    # A name such as `YouTubeMusic` has humps too, but syllables between them.
    jumbled = switches + humps >= 2 if switches else humps >= 2 and bool(_NO_SYLLABLE.search(token))
    return jumbled or bool(_WORD_AND_MORE.search(token))

"""Passwords that the words around them give away, in lower-case text. A chat has a line for each turn."""

import re

from keytune.privacy.secrets.codes import CUED_DIGITS
from keytune.privacy.secrets.talk import (
    QUOTE,
    SIGN,
    VERB,
    around,
    is_asked_and_told,
    is_talk,
    is_value,
    rest_of_sentence,
)

# Most messages have none of these, and one cheap search spares them all the rest.
_MAY_HAVE_NAME = re.compile(
    r"pas|p/?w|ps[wk]|mdp|wort|woord|se[ñn][ahod]|kode|salas|h[ae]s[lł]o|ifre|sandi|парол|パス|密|비밀|code"
    r"|wi-?fi|wlan|wpa|wep|wirel|hotsp|router|network|sec[ur]|phrase|word|maiden|log[ -]?[io]n|sign ?in"
    r"|account|cred|clave|pin|puk|пин|geheim|暗証|://| -[pua]"
)
_NETWORK = r"(?:wi-?fi|wlan|wpa2?|wep|wireless|hotspot|router)"
_NAME = re.compile(
    r"(?:pass[ -]?(?:word|wort|code|phrase)|pas+w(?:o?r)?d|pasword|p/w|kennwort|wachtwoord|mot de passe"
    r"|contrase[ñn]a|lösenord(?:et)?|passord(?:et)?|adgangskoden?|salasana|hasło|şifre|kata sandi|парол[ья]"
    r"|パスワード|密码|密碼|비밀번호"
    rf"|(?:{_NETWORK}|network|security)[ _-]?(?:key|pass|schlüssel)|{_NETWORK}[ _-]?code"
    rf"|(?:key|code|pass) (?:for|to) (?:the|my|our) {_NETWORK}|(?:alarm|door|gate|safe) code(?= is [a-z])"
    rf"|(?:clave|clé|code|chiave) (?:d\w{{1,4}} (?:la )?)?(?:{_NETWORK}|acceso)|\b[mts][iu] clave"
    r"|(?:seed|recovery|secret|backup|mnemonic) (?:phrase|words?)|(?:security|secret) answer|maiden name"
    r"|(?:my|our|the) passwords(?= are|:)|(?<![a-z])(?:pwd?|pword|pswd|psk|mdp|senha|heslo))(?![a-z])"
    r"(?! (?:managers?|generator|policy|rules|requirements|page|screen|reset (?:link|page|e?mail))"
    r" (?:is|was|are) \D*$)"
)
_ASKED_FOR = re.compile(rf"(?<=the ){_NETWORK}(?=[?\n])|(?:(?<=my )|(?<=your )|(?<=the ))(?:pin|login)\b")

_IN_GENERAL = re.compile(r"\b(?:an?|any|every|each) (?:(?!new|temp)\w+ )?$")
_DEFINES = "is", "was", "be", "are", "as", "to"  # in Portuguese, `a senha` is a certain one
_IS_FORGOTTEN = re.compile(
    r"\b(?:forgot|lost|olvid|perd[iíu]|oubli|esquec|dimentic|glöm|glem|zapomn|забыл|потерял)\w{0,6} "
    r"(?:\w{1,5} )?$"
)
_LINK = re.compile(rf"{VERB}|^'s\b|^ ?(?:are|as|er)\b|(?<!\)){SIGN}|\bto\b(?= \S+(?: \w+)?$)")
_ALONE = r"(?: now| again| instead)?(?:[.,!]?$|[.,!] )"

# Where the password may be, if no verb or sign leads to it.
_NEXT = re.compile(rf"(?:{QUOTE}|[ ,;(-]|\.{{2,4}}){{1,6}}+([^\s\u2e80-\ud7ff]{{3,}})|\n(\S{{3,}})(?:\n|$)")
_NEXT_IN_QUOTES = re.compile(r" [\"'“„«]")
_WITH_DIGITS = re.compile(r" ?(?:\S{1,20} ){0,3}?\W?([a-z]{3,30}\d\w*|\d{4,}\w*)", re.ASCII)
_LAST = re.compile(
    r" (?:for|to|of) (?:\w{1,20},? ){0,4}(?!(?:the|my|our|your|an?|at|in|on) )\w{1,20},? (\S{8,40})$"
    rf"| (?:от|для|на|к|d[eou]l?|für|vom|till|voor) (?:{_NETWORK}|вай-?фа[йяю]|\w{{1,20}}[аыи]) (\S{{6,40}})$"
)
_LATER = re.compile(rf"\b(?:it'?s|it is|one is|try|use|enter|type):? (\S{{4,40}}?){_ALONE}", re.MULTILINE)
_IS_NEW = re.compile(r"\b(?:changed|reset|new) (?:\w{1,20} ){0,2}$")
_IT_IS = re.compile(r"\b(?:it'?s|it is) ")
_EARLIER = re.compile(
    r"(\S{3,40})(?:,? (?:is|ist|was|as|for|that'?s) (?:my|our|the|your|his|her|a|mein|das)| (?:<?-|=)) "
    r"(?:[\w-]{1,20} ){0,2}$"
)

# "Pass", "login" and "wifi" have other meanings too, so the value must end the line and be no adjective.
_NO_WORD = r"(?:(?=\S{0,20}\d)\S{4,40}|\S{9,40}(?<!ble|ing|ous|ful|ent|ish|ive|ion)(?<!ed|ly|ic|al|er))"
_HINTED = re.compile(
    rf"(?<![a-z])(?:pass|log-?in|credentials|creds|clave|{_NETWORK})"
    rf"(?:{QUOTE}{{0,2}} ?[:=] ?(\S{{3,40}})|(?: is| -) ({_NO_WORD})$|(?: is)? \w{{1,30}} ?/ ?(\S{{6,40}})$)"
    rf"|\b(?:log-?in|credentials|creds)(?: details)? (?:is|are) \S{{1,40}}(?: and| &|,) ({_NO_WORD})[.!]?$"
    r"|\b(?:(?:mysql|mariadb)\w{0,9} [^\n]{0,80}?(?<= )-p(?!\d{4,5}\b)|sshpass -p ?|redis-cli [^\n]{0,80}?-a "
    r"|curl [^\n]{0,80}?(?:-u ?|--user )[^\s:]{1,40}:)(\S{3,40})"
    rf"|(?:^(?:wi-?fi|wlan)|\b(?:user(?:name)?|login):? \S{{1,40}} pass) ({_NO_WORD})$"
    r"|\b(?:(?:log|sign) ?(?:in|on)(?:to)?|get into (?:my|the|our) account)"
    r" (?:\w{1,20} ){0,3}with (\S{8,40})$"
    rf"|\b(?:on|to|join) the {_NETWORK}\?\n(?:use|try|with|it'?s) (\S{{8,40}})$",
    re.MULTILINE,
)
_PIN = re.compile(rf"(?:(?<![a-z])(?:pin|puk|пин)(?:(?![a-z])|(?=code))|geheimzahl|暗証番号){CUED_DIGITS}")
_IN_A_LINK = re.compile(r"://[^ /:@]{0,64}+:[^ /@]{1,64}+@")


def holds_password(lower: str) -> bool:
    if not _MAY_HAVE_NAME.search(lower):
        return False
    return (
        any(_is_stated(*sides) or is_asked_and_told(*sides) for sides in around(_NAME, lower))
        or any(is_asked_and_told(*sides) for sides in around(_ASKED_FOR, lower))
        or any(is_value("".join(words)) for words in _HINTED.findall(lower))
        or bool(_PIN.search(lower) or _IN_A_LINK.search(lower))
    )


def _is_stated(before: str, after: str) -> bool:
    """As in `the password at home is tulip`, `password tulip`, or `use tulip as the password`."""
    sentence = rest_of_sentence(after)
    is_definition = _IN_GENERAL.search(before)
    links = (link for link in _LINK.finditer(sentence) if not (is_definition and link[0] in _DEFINES))
    values = [after[link.end() :] for link in links]
    if _IS_NEW.search(before):
        values += (after[link.end() :] for link in _IT_IS.finditer(after))
    if _NEXT_IN_QUOTES.match(after):
        values.append(after)
    words = [_EARLIER.search(before), _WITH_DIGITS.match(sentence)]
    if not (_IS_FORGOTTEN.search(before) and after.startswith(" ")):
        if _is_passphrase(sentence.split()):
            return True
        words += _NEXT.match(after), _LAST.match(sentence)
    words += _LATER.finditer(after)
    values += (word[word.lastindex or 0] for word in words if word)
    return any(map(is_value, values))


def _is_passphrase(words: list[str]) -> bool:
    """Its first word may be a usual one, as in `correct horse battery staple`. A remark has more of those."""
    are_long = len(words) >= 4 and all(word.isalpha() and len(word) > 3 for word in words[:4])
    return are_long and not any(map(is_talk, words[1:4]))

"""E-mail addresses in lower-case text, also as people disguise them and as keyboards space them."""

import re

_AT = r"(?: ?@ ?| ?[(\[{<] ?(?:at|@) ?[)\]}>] ?)"
_DOT = r"(?: dot | ?[(\[{<] ?(?:dot|\.) ?[)\]}>] ?)"
_DOMAIN = r"[\w-]{1,63}+"
_ENDING = r"(?:com|org|net|edu|gov|info|io|co|uk|de|fr|nl|ru|ch|ca|au|eu|sg|example)\b"
_PROVIDER = r"(?:gmail|googlemail|hotmail|yahoo|outlook|icloud|gmx|proton(?:mail)?)"
_MAY_HAVE_AT = re.compile(r"@|at(?:[)\]}>]| [)\]}>]| [\w-]{1,63}+ ?(?:[.(\[{<]|dot))")
_EMAIL = re.compile(
    rf"\w@{_DOMAIN}\. ?[^\W\d]{{2}}|\w ?@ ?{_PROVIDER}\b"
    rf"|\w{_AT}{_DOMAIN}(?:\.[a-z]{{2,20}}){{1,3}}\b(?!\.\w|\()"
    # "Meet @ noon. It is" has no address, so a space in the domain needs a known ending.
    rf"|\w{_AT}(?:{_DOMAIN}(?: ?[.,] ?|{_DOT})){{1,4}}(?!(?<=[.,] )(?:co|info|ca|au) \w){_ENDING}"
    # Nor has "look at example.org".
    rf"|\w at (?:{_DOMAIN}{_DOT}){{1,4}}(?:{_ENDING}|[a-z]{{2,3}}\b)|\w at {_PROVIDER} ?\. ?[a-z]{{2}}"
    rf"|(?:[a-z][._][a-z]{{2,30}}\d{{0,4}}|mail(?: is| me| me at)?:? \w{{1,30}}) at {_DOMAIN}\.{_ENDING}"
)


def holds_email(lower: str) -> bool:
    return bool(_MAY_HAVE_AT.search(lower) and _EMAIL.search(lower))

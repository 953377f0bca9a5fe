"""Postal addresses: a house's number beside a street or before a postcode, as countries write them.

A street with no number is only a place.
"""

import re

_HOUSE = re.compile(r"(?<![\w$€£.:/-])\d{1,5}(?:[a-d]|[/-]\d{1,3})?\b(?![.:-]\d)", re.IGNORECASE)
_REACH = 120  # characters on either side of it

# What stands between a number and a word such as "drive" when there is no street.
_NO_NAME = (
    r"(?:a|an|the|my|your|our|his|her|their|this|that|same|other|another|and|or|but|so|of|on|in|at|to|by|for"
    r"|from|with|down|up|off|across|along|is|was|are|i|we|you|u|it|me|can|will|[ap]m|o'?clock|more|times|th"
    r"|(?:sec|second|min|minute|hour|hr|day|week|month|year|mile|km|meter|metre|feet|foot|block|dollar)s?"
    r"|has|had|have|been|were|would"
    r"|way|lane|wheel|point|[kmgt]b|hard|flash|usb|(?:1st|2nd|3rd|first|second|third|last) place)\b"
)
_NAME = rf"(?!{_NO_NAME})[\w'.-]{{1,24}}"
_STREET_LAST = (
    r"(?:street|st|road|rd|lane|ln|avenue|ave|av|drive|dr|court|ct|boulevard|blvd|way|place|pl|terrace|close"
    r"|crescent|cres|circle|cir|square|sq|highway|hwy|parkway|pkwy|trail|gardens|grove|mews|walk|row|hill"
    r"|marg|nagar"
    r"|parade|plaza|alley|loop|pike|turnpike|esplanade|quay|wharf|heights|cottages|villas)\b"
)
# As in "12 The Green".
_PLACE_LAST = (
    r"(?:green|park|rise|view|close|drive|avenue|crescent|street|grove|mews|square|parade|lane|walk|gardens"
    r"|meadows?|common|ridge|vale|croft|chase|paddocks?|orchard|oaks|willows|limes|maltings|\w{2,12}way)\b"
)
_STATE = (
    r"(?:a[klrz]|c[aot]|d[ce]|fl|ga|hi|i[adln]|k[sy]|la|m[adeinost]|n[cdehjmvy]|o[hkr]|p[ar]|ri|s[cd]"
    r"|t[nx]|ut"
    r"|v[at]|w[aivy])"
)
_POSTCODE = (
    rf"(?:(?:(?<=, )|(?!(?:in|or|me|hi|ok|oh|id) )){_STATE},? \d{{5}}"
    r"|(?:nsw|vic|qld|tas|act|[sw]a|nt),? \d{4}|singapore \d{6})\b"
)
_STREET_FIRST = (
    r"(?:rue|avenue|boulevard|chemin|allée|impasse|quai|calle|avenida|carrer|paseo|plaza|rua|travessa|viale"
    r"|piazza|corso|jalan|lorong|ulica|ul\.|улица|ул\.|проспект|camino|ronda|pasaje|avda\.|av\.|c/|praça"
    r"|alameda|vicolo|strada|aleja|al\.|jl\.|переулок|пер\.)"
)
_STREET_ENDING = (
    r"(?:stra(?:ss|ß)e|str\.?|gasse|allee|platz|\w{3}(?:weg|damm|ufer)|straat|laan|gracht|gatan|vägen|veien"
    r"|vej|gade|katu|\w{3}(?:plein|kade|dreef|singel|gränd|stigen|gata|vegen|kuja|steig|pfad)|chaussee)"
)
_FLAT = r"(?:apt|apartment|flat|suite|unit)\.? #?\d{1,4}[a-z]?\b"
_COMPASS = r"(?:[nsew]\.?|north|south|east|west)"

_AFTER = re.compile(
    rf",? (?:{_NAME} ){{1,3}}{_STREET_LAST}|,? the {_PLACE_LAST}(?:[,.!]|$| in )"
    r"|(?<!(?:19|20)\d\d),? broadway\b(?! (?:show|musical|play|ticket))"
    rf"|(?: bis)?,? (?:{_STREET_FIRST} |(?:place|route|cours) d[eu])"
    rf"| {_COMPASS} \d{{2,5}} {_COMPASS}(?!\w)"  # a grid
    # Whatever the street is called, a flat or a postcode gives it away.
    rf"| {_NAME},? (?:[\w'.#-]{{1,24}},? ){{0,7}}?(?:{_FLAT}|{_POSTCODE})"
)
_AS_A_WORD = re.compile(r"[24] the (?:park|street|walk)")  # "going 2 the park"
_BEFORE = re.compile(
    rf"(?:\b{_STREET_FIRST} (?:(?:{_NAME}|de|la|do|da),? ){{1,4}}(?:n[º°o.]{{1,2}} ?)?"
    rf"|\bvia (?:[\w']{{1,24}} ){{0,2}}[^\W\d]{{2,24}}[aio],? |{_STREET_ENDING} )$"
)
_IS_A_QUANTITY = re.compile(r" ?(?:(?:[ap]m|h|uhr)\b|[%€])")
_ANNOUNCED = re.compile(
    rf"(?:\b(?:lives?|living|moved|moving) (?:at|to) |\b{_FLAT},? "
    r"|\b(?:address|adresse|where do(?:es)? [\w ]{1,30} live)\?,? \D{0,25})$"
)
_A_NAME = re.compile(rf" (?={_NAME})[^\W\d]{{3}}")

# With capitals to show the names, a street and a town need no known word.
_PROPER = r"[A-ZÀ-ÞĀ-Ž][^\W\d]{2,24}"
_PROPER_AFTER = re.compile(
    rf", (?:\d{{5}}|\d\d-\d{{3}}|\d{{3}} \d\d|\d{{4}} ?[A-Z]{{2}}),? {_PROPER}"
    rf"|(?: {_PROPER} \d\d?)? ?, {_PROPER}, \d{{5}}\b"
    rf"|,? {_PROPER}(?: {_PROPER}){{1,2}}, (?:{_PROPER},? ){{0,3}}{_PROPER},?[ -](?!19"
    r"|20)\d{4,6}\b(?![.,]\d)"
    rf"|(?<!(?:19|20)\d\d),? (?:The {_PROPER}|[A-Z][a-z]{{2,12}}(?:way|side|gate|field|croft)), {_PROPER}"
    rf"|,? (?:{_PROPER},? ){{2,7}}(?!\d\d\d00)\d{{5}}(?:[,.]|$)"
)

# These need no house's number that stands apart.
_OTHER_WAYS = re.compile(
    r"\b(?:(?:address|adresse|anschrift|dirección|indirizzo|endereço)(?: (?:ist?|est?|è|é)|:) \D{0,30}\d"
    r"|(?:h\.? ?no|house (?:no|number)|p\.? ?o\.? box|postfach|blk|дом)\.? ?\d"
    # A British or a Canadian postcode names a few houses.
    r"|[a-z]{1,2}\d[a-z\d]? \d(?![ap]m|st|nd|rd|th|hr|[kmgt]b)[abd-hjlnp-uw-z]{2}\b|[a-z]\d[a-z] \d[a-z]\d\b)"
    r"|, (?:д\. ?\d|[a-z]{2} [a-z]\d[a-z]\d[a-z]\d\b)|#\d\d-\d{2,4}\b|str(?:\.|a(?:ss|ß)e)\d"
    r"|\d(?:丁目\d|番地)|〒 ?\d{3}|[路街]\d{1,4}号"
)


def holds_address(text: str) -> bool:
    text = text.replace(",\n", "\n").replace("\n", ", ")  # on an envelope, a line's end stands for a comma
    return any(map(_is_a_house, _HOUSE.finditer(text))) or bool(_OTHER_WAYS.search(text.lower()))


def _is_a_house(number: re.Match[str]) -> bool:
    start, end = number.span()
    onward = number.string[start : end + _REACH]
    lower = onward.lower()
    length = end - start
    if _IS_A_QUANTITY.match(lower, length) or _AS_A_WORD.match(lower):
        return False
    if _AFTER.match(lower, length) or _PROPER_AFTER.match(onward, length):
        return True
    before = number.string[max(0, start - _REACH // 2) : start].lower()
    if not any(map(str.isalpha, before[-6:])):
        return False
    return bool(_BEFORE.search(before) or (_A_NAME.match(lower, length) and _ANNOUNCED.search(before)))

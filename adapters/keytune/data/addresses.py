"""What looks like a postal address: a house's number beside a street, in the ways that countries write it.

A street with no number is only a place. Every repeat is bounded, which keeps the time linear.
"""

import re

_HOUSE = r"(?<![\w$€£.:/-])\d{1,5}(?:[a-d]|[/-]\d{1,3})?\b"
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
    r"|crescent|cres|circle|cir|square|sq|highway|hwy|parkway|pkwy|trail|gardens|grove|mews|walk|row|hill)\b"
)
_STREET_FIRST = (
    r"(?:rue|avenue|boulevard|chemin|allée|impasse|quai|calle|avenida|carrer|paseo|plaza|rua|travessa|viale"
    r"|piazza|corso|jalan|lorong|ulica|ul\.|улица|ул\.|проспект)"
)
_STREET_ENDING = (
    r"(?:stra(?:ss|ß)e|str\.?|gasse|allee|platz|\w{3}(?:weg|damm|ufer)|straat|laan|gracht|gatan|vägen|veien"
    r"|vej|gade|katu)"
)
_NO_TIME = r"(?![.:]\d| ?(?:[ap]m|h|uhr)\b| ?[%€])"
_LAYOUTS = (
    rf"{_HOUSE},? (?:{_NAME} ){{1,3}}{_STREET_LAST}",
    rf"{_HOUSE}(?: bis)?,? {_STREET_FIRST} \w",
    rf"\b{_STREET_FIRST} (?:{_NAME},? |(?:de|la|do|da) ){{1,4}}(?:n[º°o.]{{1,2}} ?)?{_HOUSE}{_NO_TIME}",
    rf"\bvia (?:{_NAME} ){{0,2}}[^\W\d]{{2,24}}[aio],? {_HOUSE}{_NO_TIME}",
    rf"{_STREET_ENDING} ?\d{{1,4}}[a-d]?\b{_NO_TIME}",
    r"\b\d{1,5} (?:[nsew]\.?|north|south|east|west) \d{2,5} (?:[nsew]|north|south|east|west)\b",  # a grid
    r"\b(?:lives?|moved) (?:at|to) \d{1,5}[a-d]? [^\W\d]{3}",
    r"\b(?:address|adresse|anschrift|dirección|indirizzo|endereço)(?: (?:ist?|est?|è|é)|:) \D{0,30}\d",
    r"\bp\.? ?o\.? box \d|\bpostfach \d",
    r"\bblk \d{1,4}[a-d]?\b|#\d\d-\d{2,4}\b",  # a block and a flat
    # A British postcode names a few houses.
    r"\b[a-z]{1,2}\d[a-z\d]? \d(?![ap]m|st|nd|rd|th|hr|[kmgt]b)[abd-hjlnp-uw-z]{2}\b",
)
_ADDRESS = re.compile("|".join(_LAYOUTS))


def holds_address(lower: str) -> bool:
    return any(map(str.isdigit, lower)) and bool(_ADDRESS.search(lower))

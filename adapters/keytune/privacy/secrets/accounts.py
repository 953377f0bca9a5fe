"""The numbers of cards, bank accounts and identity papers, in lower-case text.

One that is named, or laid out as on the card, counts even if mistyped, since it gives away as much. Any other
must have the right check digits. python-stdnum checks those, and is loaded only then.
"""

import re
from itertools import accumulate

_GAP = r"[\s,;./_|\u2010-\u2015-]{1,3}"
_NAMED_NUMBER = r"\b(?:[^\d\n]{0,30}?|[^\d\n]{0,40}\n[^\d\n]{0,30}?)(?<![$€£])"

_CARD_NAMES = (
    r"\b(?:(?:credit|debit|bank|my|the) card|card (?:number|no)|visa|mastercard|amex|kreditkarte|kartennummer"
    r"|tarjeta|carte bancaire|карт[аыу])"
)
_BANK_NAMES = (
    r"\b(?:iban|(?:account|acct?|a/c|routing)[ _](?:number|no)|bank account|acct|a/c|sort code|kontonummer)"
)
_NAMED_CARD = re.compile(
    rf"{_CARD_NAMES}{_NAMED_NUMBER}(?:\d(?:{_GAP})?){{13}}|{_BANK_NAMES}{_NAMED_NUMBER}(?:\d[ -]?){{6}}"
    r"|\b(?:cvv|cvc|csc)2?\b\D{0,20}\d{3}"
)
# A row of years, or of round amounts, is no card.
_START = rf"(?=\d)(?<![\d.+])(?!(?:(?:1[5-9]\d\d|20\d\d|[1-9]\d[05]0)(?:{_GAP}|$)){{3}})"
_LAID_OUT = re.compile(
    rf"{_START}\d{{4}}[ .-](?:\d{{4}}[ .-]\d{{4}}[ .-]\d{{4}}|\d{{6}}[ .-]\d{{4}})"
    r"|\b[a-z]{2}\d\d [a-z\d]{4} \d{4} \d{3}"
)
_IN_A_MESSAGE = re.compile(
    rf"{_START}(?:[2-6]\d{{12,18}}+(?<!00000)|\d{{4}}(?:{_GAP}\d{{4}}){{2,3}})(?!\d)"
    r"|\b[a-z]{2}\d\d[a-z\d]{4}\d{7}"
)
_GROUPS = re.compile(
    rf"{_START}(?:\d{{14,19}}|\d{{4}}(?:{_GAP}\d{{2,6}}){{2,4}}|\d{{8}}{_GAP}\d{{8}}"
    r"|\d\d?(?: \d\d?){7,15})(?!\d)"
)
_ISSUED = re.compile(r"(?:[46]\d|5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[068]\d{12}")
_IBAN = re.compile(r"\b[a-z]{2}\d\d(?:(?:, |[ -])?[a-z\d]){11,30}")
_SHORTEST_IBAN = 15

_IDENTITY_NAMES = (
    r"\b(?:ssn|social (?:security|insurance)|national (?:id|insurance)|(?:ni|nhs|ic|tax) (?:number|no|id)"
    r"|passport|driv(?:er'?s?|ing) licen[cs]e|id card|aadhaa?r|cpf|dni|bsn|pesel|personnummer|steuer-?id"
    r"|nric|ausweis(?:nummer)?|reisepass|codice fiscale|паспорт|снилс)"
)
_IDENTITY = re.compile(
    rf"{_IDENTITY_NAMES}(?:[_ ]?(?:number|no))?{_NAMED_NUMBER}(?!\d+[./-]\d\d?[./-]\d+\b)(?:\d[ .-]?){{6}}"
    r"|(?<![\w-])(?:\d{3}(?P<gap>[ -])\d\d(?P=gap)\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d)(?![\w-])"  # the USA, Brazil
)


def holds_card(lower: str, is_data: bool) -> bool:
    return bool(
        _NAMED_CARD.search(lower) or _LAID_OUT.search(lower) or (not is_data and _IN_A_MESSAGE.search(lower))
    )


def holds_checked_number(lower: str) -> bool:
    """A card's or an account's, whatever the text calls it."""
    return any(map(_is_card, _GROUPS.findall(lower))) or any(map(_starts_with_iban, _IBAN.findall(lower)))


def holds_identity(lower: str) -> bool:
    return bool(_IDENTITY.search(lower))


def _is_card(run: str) -> bool:
    """One number in ten passes Luhn's check by chance, so it must also start and end as a card's does."""
    groups = re.findall(r"\d+", run)
    # Its expiry date may follow.
    numbers = list(filter(_ISSUED.fullmatch, accumulate(groups)))
    if not numbers:
        return False
    from stdnum import luhn

    return any(map(luhn.is_valid, numbers))


def _starts_with_iban(run: str) -> bool:
    """The run may go on into the next words."""
    if sum(map(str.isdigit, run)) < 8:
        return False
    from stdnum import iban

    ends = [word.end() for word in re.finditer(r"\w+", run) if word.end() >= _SHORTEST_IBAN]
    return any(iban.is_valid(run[:end].replace(",", ""), check_country=False) for end in ends)

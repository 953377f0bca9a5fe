"""The rules that need a digit, a symbol or an odd spelling, with the surest first."""

import re

from keytune.privacy.secrets import accounts, addresses, codes, emails, phones, tokens
from keytune.privacy.secrets.ids import without_ids
from keytune.privacy.secrets.kinds import SecretKind

_LINK = re.compile(r"(?:://|www\.|\.(?:com|org|net|be|de|ly|io)/)\S*+")
_DIGIT = re.compile(r"\d")


def secret_by_shape(text: str, is_data: bool) -> SecretKind | None:
    if emails.holds_email(text.lower()):
        return SecretKind.EMAIL
    unnamed = without_ids(text)
    bare = _LINK.sub(" ", unnamed)  # a link's numbers and short ids are public
    number = _DIGIT.search(text) and _secret_number(text, bare.lower(), is_data)
    if number:
        return number
    if tokens.holds_key(unnamed):
        return SecretKind.KEY
    return SecretKind.PASSWORD if tokens.holds_password(bare, is_data) else None


def _secret_number(text: str, bare: str, is_data: bool) -> SecretKind | None:
    lower = text.lower()
    if accounts.holds_card(bare, is_data) or accounts.holds_checked_number(lower):
        return SecretKind.CARD
    if accounts.holds_identity(lower):
        return SecretKind.IDENTITY
    if codes.holds_code(bare, is_data):
        return SecretKind.CODE
    if phones.holds_phone(bare, is_data) or phones.links_to_phone(lower):
        return SecretKind.PHONE
    return SecretKind.ADDRESS if addresses.holds_address(text) else None

"""The kinds of secret, as reports and receipts name them."""

from enum import StrEnum


class SecretKind(StrEnum):
    PASSWORD = "password"
    KEY = "key"
    CODE = "code"
    CARD = "card"
    IDENTITY = "identity"
    PHONE = "phone"
    EMAIL = "email"
    ADDRESS = "address"

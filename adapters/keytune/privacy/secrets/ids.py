"""Ids that the text itself calls so. They have the shapes of secrets, and are none."""

import re

_NAME = (
    r"(?:id|uuid|guid|order|invoice|ticket|tracking|ref|reference|sku|isbn|issn|ean|upc|doi|model|part|item"
    r"|table|sheet|row|record|batch|build|version|commit|hash|sha\d{0,3}|md5|checksum|timestamp|transaction)"
)
# Whoever has a session's id is signed in. "To order 0800…" and "an id, 202-555-0143" name no id.
_NAMED = re.compile(
    rf"(?:(?<![a-z])|(?-i:(?=Id)))(?<!session[ _-])(?<!session)(?<!\bto ){_NAME}(?![a-z])"
    r"(?: (?:number|no\.?|code))?(?: is| was)?[ :=#\"'\\]{1,6}+"
    r"(?!\d{3}[.-]\d{3}[.-]\d{4}\b|\d{4}(?:[.-]\d{4}){3})(?=[a-z_-]{0,20}\d)[a-z\d][\w.-]{5,80}+(?![@!$%&*])",
    re.ASCII | re.IGNORECASE,
)
# In a link, one may be all that guards a private page.
_UUID = re.compile(r"(?<![\w/=-])[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b", re.IGNORECASE)
_LONG_WORD = re.compile(r"[\d][\w.-]{5}|[\w.-]{5}\d")


def without_ids(text: str) -> str:
    return _UUID.sub("_", _NAMED.sub("_", text)) if _LONG_WORD.search(text) else text

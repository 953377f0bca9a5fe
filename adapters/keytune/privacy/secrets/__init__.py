"""What looks like a secret. A false alarm costs one example and a miss may be suggested, so doubt counts.

Every repeat in this folder's patterns is bounded, or consumes its whole run once, so the time is linear.
"""

import re

from keytune.privacy.secrets import keys, passwords
from keytune.privacy.secrets.kinds import SecretKind
from keytune.text.folding import plain

__all__ = ["SecretKind", "secret_in"]

# Most messages have none of these, and one cheap search spares them all the rules that go by shape.
_MAY_HAVE_SHAPE = re.compile(
    r"[\d@$#_-]|[a-z][A-Z]|[A-Z]{16}|[ (\[{<](?:dot|DOT|(?:at|AT) ?[)\]}>]|at [\w-]{2,63}+ ?\. ?[a-z])"
)


def secret_in(text: str, *, is_data: bool = False) -> SecretKind | None:
    """The kind of the surest secret in the text.

    A bare `2025550143` or `X7K2P9QR` is private in a message. In a data set it is an id, unless the words
    around it say otherwise.
    """
    text = "\n".join(filter(None, map(plain, text.splitlines())))
    lower = text.lower()
    if passwords.holds_password(lower):
        return SecretKind.PASSWORD
    if keys.holds_key(lower):
        return SecretKind.KEY
    if not _MAY_HAVE_SHAPE.search(text):
        return None
    from keytune.privacy.secrets.shapes import (
        secret_by_shape,  # compiling its patterns would slow every start
    )

    return secret_by_shape(text, is_data)

"""When so much of a run's input would be left out that it stops, and what it then says.

Only what its owner would not expect counts. Blank examples, forgotten or blocked phrases and other languages
are on neither side: someone who writes mostly German still means to tune an English model on the rest.
"""

from collections import Counter
from collections.abc import Mapping

from keytune.errors import InputError
from keytune.privacy.secrets import SecretKind

TOO_LONG = "too long for the context"
REFUSED = "refused by the chat template"
HOW_TO_KEEP = "`keytune read --all` lists them. If they are no secrets, pass --keep-secrets (keep_secrets)"

_FEWEST = 10  # two of three is no pattern
_SECRETS = {kind.value for kind in SecretKind}
_REMEDIES = {
    TOO_LONG: "Give the long ones a larger --context, or shorten them.",
    REFUSED: "Choose a model whose template takes them, or change their roles.",
}


def mostly_dropped(causes: Mapping[str, int], kept: int, how_to_keep: str = HOW_TO_KEEP) -> str | None:
    """Why to stop, if there is cause. `causes` counts the examples that are left out."""
    counted = Counter({cause: n for cause, n in causes.items() if n and cause in {*_SECRETS, *_REMEDIES}})
    dropped = counted.total()
    if dropped < _FEWEST or dropped <= kept:
        return None
    reasons = [f"{counted[cause]:,} are {cause}" for cause in _REMEDIES if cause in counted]
    remedies = [remedy for cause, remedy in _REMEDIES.items() if cause in counted]
    secrets = {kind: count for kind, count in counted.most_common() if kind in _SECRETS}
    if secrets:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in secrets.items())
        reasons.insert(0, f"{sum(secrets.values()):,} seem to hold a secret ({kinds})")
        remedies.insert(0, f"{how_to_keep}.")
    rest = ["To go on with the rest, take those out first."] if kept else []
    found = f"{dropped:,} of {dropped + kept:,} examples would be left out: {', and '.join(reasons)}."
    return " ".join([found, *remedies, *rest])


def require_most(causes: Mapping[str, int], kept: int, how_to_keep: str = HOW_TO_KEEP) -> None:
    complaint = mostly_dropped(causes, kept, how_to_keep)
    if complaint:
        raise InputError(complaint)

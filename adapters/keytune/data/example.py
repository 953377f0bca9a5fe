"""Something that a person typed."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    locale: str | None = None
    """Such as `en` or `en-GB`. Text in a language that the model lacks is not trained on."""

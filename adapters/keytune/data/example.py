"""Something that a person typed: a message, or one word as it was corrected."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    locale: str | None = None
    """Such as `en` or `en-GB`. Text in a language that the model lacks is not trained on."""
    time: float | None = None
    """Unix seconds."""


@dataclass(frozen=True, slots=True)
class Correction:
    """After `context`, the person typed `typed` and ended up with `committed`."""

    context: str
    typed: str
    """Empty if they picked the word without typing any of it."""
    committed: str
    taps: tuple[tuple[float, float], ...] | None = None
    """An (x, y) for each typed letter, from 0 to 1 across the keyboard and down from its top."""
    importance: int = 0
    """-1 typed as it is, 0 corrected automatically, 1 a picked suggestion, 3 the typed word insisted on."""
    locale: str | None = None
    time: float | None = None


def final_text(example: Example | Correction) -> str:
    """What stood there in the end."""
    return example.text if isinstance(example, Example) else f"{example.context} {example.committed}".strip()

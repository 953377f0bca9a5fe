"""What a keyboard sends when it asks for words."""

from pydantic import Field

from keytune_service.api.dependencies import Body
from keytune_service.api.posted import MAX_CONTEXT, MAX_WORD, Tap


class TypedWord(Body):
    context: str = Field(
        max_length=MAX_CONTEXT, description="The text before the word.", examples=["see you at"]
    )
    typed: str | None = None
    """Each route has its own limit, and says what it does without any."""
    taps: list[Tap] | None = Field(
        None,
        max_length=MAX_WORD,
        description="An [x, y] for each typed character, from 0 to 1 and from the top left.",
    )

    @property
    def points(self) -> list[tuple[float, float]]:
        return [(x, y) for x, y in self.taps or ()]

"""Why something does not fit."""

from msgspec import Struct


class Refusal(Struct, frozen=True):
    reason: str
    lasting: bool = False
    """It would not fit on the empty node either, so waiting for other pods cannot help."""

    def __str__(self) -> str:
        return self.reason

"""A queue's figures, as an explanation gives them."""

from msgspec import Struct


class Standing(Struct, frozen=True):
    """A queue's figures in one resource, in the units of that name."""

    resource: str
    used: str
    deserved: str | None
    cap: str | None

    def __str__(self) -> str:
        figures = {"used": self.used, "deserved": self.deserved, "at most": self.cap}
        known = ", ".join(f"{words} {figure}" for words, figure in figures.items() if figure)
        return f"{self.resource}: {known}"


class Description(Struct, frozen=True):
    queue: str
    standings: tuple[Standing, ...]

    def __str__(self) -> str:
        return f"queue {self.queue} ({'; '.join(map(str, self.standings)) or 'idle'})"

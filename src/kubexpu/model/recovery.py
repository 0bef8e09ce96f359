"""What a job asks to have done when it fails, and what has been done about it so far."""

import enum
import reprlib
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

FAULT_SCHEDULING, POD_RESCHEDULING, RETRY_TIMES = RECOVERY_KEYS = (
    "fault-scheduling",
    "pod-rescheduling",
    "fault-retry-times",
)
MOST_RETRIES = 100


class Manner(enum.StrEnum):
    """How members are removed."""

    GRACE = "grace"
    FORCE = "force"
    OFF = "off"


CHOICES = {
    FAULT_SCHEDULING: ("grace, force or off", frozenset(Manner)),
    POD_RESCHEDULING: ("on or off", frozenset({"on", "off"})),
    RETRY_TIMES: (
        f"a whole number from 0 to {MOST_RETRIES}",
        frozenset(map(str, range(MOST_RETRIES + 1))),
    ),
}


class Policy(Struct, frozen=True, kw_only=True):
    manner: Manner = Manner.OFF
    singly: bool = False
    """A member is replaced while the others keep running."""
    retries: int = 0
    """For members that fail on sound hardware."""
    mistakes: tuple[str, ...] = ()
    """Values that cannot be read, and count as absent."""

    @classmethod
    def of(cls, marks: Mapping[str, str]) -> Self:
        sound, mistakes = {}, []
        for key, text in recovery_marks(marks).items():
            advice, choices = CHOICES[key]
            if text in choices:
                sound[key] = text
            else:
                mistakes.append(f"{key} is {reprlib.repr(text)}; write {advice}")
        return cls(
            manner=Manner(sound.get(FAULT_SCHEDULING, Manner.OFF)),
            singly=sound.get(POD_RESCHEDULING) == "on",
            retries=int(sound.get(RETRY_TIMES, 0)),
            mistakes=tuple(mistakes),
        )


class Record(Struct, frozen=True, kw_only=True):
    """Stored before anything is deleted, so that the next leader finishes it, and only once."""

    version: Literal[1] = 1
    retries: Annotated[int, Meta(ge=0)] = 0
    doomed: frozenset[str] = frozenset()
    """The uids of the members that have to go. Empty once the recovery is over."""
    singly: bool = False
    """Other members were left running."""


def recovery_marks(marks: Mapping[str, str]) -> dict[str, str]:
    return {key: marks[key] for key in RECOVERY_KEYS if key in marks}

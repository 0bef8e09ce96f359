"""What drivers report of a sick chip, and the table that says what follows from it."""

import enum
from collections.abc import Iterable

from msgspec import Struct

LOST = "lost"
HUNG = "hung"


class Symptom(Struct, frozen=True):
    code: str
    description: str = ""
    """The driver's own words, for a code that the table lacks."""
    grave: bool = True
    """False where the driver calls it minor."""


class Reading(Struct, frozen=True, kw_only=True):
    """What a chip says of its health at one moment."""

    symptoms: tuple[Symptom, ...] = ()
    answered: bool = True
    """Only then does the absence of a symptom mean anything."""
    odometer: int | None = None
    """A counter that goes back only when the chip is reset."""


NO_CONTACT = Reading(symptoms=(Symptom(LOST),), answered=False)
NO_ANSWER = Reading(symptoms=(Symptom(HUNG),), answered=False)


class Effect(enum.StrEnum):
    """The worst comes first."""

    OUTAGE = "outage"
    NETWORK = "network"
    WARNING = "warning"
    APPLICATION = "application"


class FaultRow(Struct, frozen=True, kw_only=True):
    """docs/troubleshoot/faults.md describes the fields."""

    code: str | int
    effect: Effect
    meaning: str = ""
    advice: str = ""
    until_reset: bool = False


class Diagnosis(Struct, frozen=True, kw_only=True):
    code: str
    effect: Effect
    meaning: str
    advice: str
    until_reset: bool


_USUAL_ADVICE = {
    Effect.OUTAGE: "Stop the work on it and reset it; if the fault returns, replace the card",
    Effect.NETWORK: "Check its cable, its optical module and the switch's port",
    Effect.WARNING: "Nothing needs doing unless it repeats",
    Effect.APPLICATION: "Look for the error in the program that ran on it",
}


class FaultTable:
    """The first row for a code counts, and takes the words that it lacks from later ones."""

    def __init__(self, rows: Iterable[FaultRow]) -> None:
        self._rows: dict[str | int, list[FaultRow]] = {}
        for row in rows:
            self._rows.setdefault(row.code, []).append(row)

    def diagnose(self, symptom: Symptom) -> Diagnosis:
        unlisted = FaultRow(
            code=symptom.code,
            effect=Effect.OUTAGE if symptom.grave else Effect.WARNING,
            meaning=symptom.description or "a code that no profile lists",
        )
        rows = [*self._rows.get(symptom.code, ()), unlisted]
        effect = rows[0].effect
        advice = (row.advice for row in rows if row.advice and row.effect is effect)
        return Diagnosis(
            code=symptom.code,
            effect=effect,
            meaning=next(row.meaning for row in rows if row.meaning),
            advice=next(advice, _USUAL_ADVICE[effect]),
            until_reset=rows[0].until_reset,
        )

"""Which of a chip's symptoms still count. It does no I/O, and is told the time."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import Struct

from kubexpu.model.cluster import Fault
from kubexpu.vendors.faults import HUNG, LOST, Diagnosis, Effect, FaultTable, Reading, Symptom

CALM_SECONDS = 5
"""How long readings must lack a symptom, so that one that comes and goes counts as one."""
QUIET_SECONDS = 20
"""How long an event counts that no reading confirms or denies."""


class Remembered(Struct, frozen=True, kw_only=True):
    """What must outlast the agent, since no driver repeats its events."""

    symptoms: tuple[Symptom, ...] = ()
    unconfirmed: tuple[str, ...] = ()
    """The codes that only an event has shown."""
    odometer: int | None = None


@dataclass
class _Complaint:
    symptom: Symptom
    counts_until: float
    confirmed: bool = True
    examined: bool = True
    """A reading was tried after it arose, so a reset that shows later came after it."""
    reset_since: bool = False


class History:
    def __init__(self, remembered: Remembered, now: float) -> None:
        self._odometer = remembered.odometer
        self._complaints: dict[str, _Complaint] = {}
        for symptom in remembered.symptoms:
            confirmed = symptom.code not in remembered.unconfirmed
            until = now + (CALM_SECONDS if confirmed else QUIET_SECONDS)
            self._complaints[symptom.code] = _Complaint(symptom, until, confirmed)
        self.remembered = remembered
        """It changes only when it must be stored again."""

    def hear(self, symptom: Symptom, now: float) -> bool:
        """Notes an event, and says whether it is news."""
        is_news = symptom.code not in self._complaints
        self._complaints[symptom.code] = _Complaint(
            symptom, now + QUIET_SECONDS, confirmed=False, examined=False
        )
        return is_news

    def observe(self, reading: Reading, table: FaultTable, now: float) -> None:
        was_reset = self._note_odometer(reading.odometer)
        if not (self._complaints or reading.symptoms or self.remembered.symptoms):
            return
        for complaint in self._complaints.values():
            if was_reset and complaint.examined:
                complaint.reset_since, complaint.counts_until = True, now + CALM_SECONDS
            elif not reading.answered:
                complaint.counts_until = max(complaint.counts_until, now + CALM_SECONDS)
            complaint.examined = True
        for symptom in reading.symptoms:
            self._complaints[symptom.code] = _Complaint(symptom, now + CALM_SECONDS)
        self._complaints = {
            code: each
            for code, each in self._complaints.items()
            if now < each.counts_until
            or (table.diagnose(each.symptom).until_reset and not each.reset_since)
        }
        self._remember(was_reset)

    def note_reset(self, now: float) -> None:
        """For a reset that is known of, since not every chip has an odometer."""
        for complaint in self._complaints.values():
            complaint.reset_since, complaint.counts_until = True, now + CALM_SECONDS

    def forget_events(self) -> None:
        """Keeps only what readings have shown."""
        self._complaints = {code: it for code, it in self._complaints.items() if it.confirmed}

    def diagnoses(self, table: FaultTable) -> list[Diagnosis]:
        """The worst first. Among equals, silence and then the oldest."""
        found = (table.diagnose(complaint.symptom) for complaint in self._complaints.values())
        order = list(Effect)
        return sorted(found, key=lambda it: (order.index(it.effect), it.code not in (LOST, HUNG)))

    def _remember(self, was_reset: bool) -> None:
        # Were a complaint kept after the reset, a restart would have it wait for another.
        kept = [each for each in self._complaints.values() if not each.reset_since]
        symptoms = tuple(each.symptom for each in kept)
        codes = tuple(each.symptom.code for each in kept if not each.confirmed)
        if was_reset or (symptoms, codes) != (
            self.remembered.symptoms,
            self.remembered.unconfirmed,
        ):
            self.remembered = Remembered(
                symptoms=symptoms, unconfirmed=codes, odometer=self._odometer
            )

    def _note_odometer(self, odometer: int | None) -> bool:
        """Says whether it went back."""
        if odometer is None:
            return False
        earlier, self._odometer = self._odometer, odometer
        return earlier is not None and odometer < earlier


def fault_among(diagnoses: Iterable[Diagnosis]) -> Fault | None:
    """What the scheduler must know of diagnoses that come worst first."""
    for each in diagnoses:
        if each.effect in (Effect.OUTAGE, Effect.NETWORK):
            network_only = each.effect is Effect.NETWORK
            return Fault(code=each.code, meaning=each.meaning, network_only=network_only)
    return None

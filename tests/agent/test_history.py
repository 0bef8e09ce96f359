"""When a symptom starts and stops counting, on a clock of the test's own."""

import pytest

from kubexpu.agent.health.history import History, Remembered, fault_among
from kubexpu.vendors.faults import (
    NO_ANSWER,
    NO_CONTACT,
    Effect,
    FaultRow,
    FaultTable,
    Reading,
    Symptom,
)

TABLE = FaultTable(
    [
        FaultRow(code="app", effect=Effect.APPLICATION),
        FaultRow(code="link", effect=Effect.NETWORK),
        FaultRow(code="stuck", effect=Effect.OUTAGE, until_reset=True),
    ]
)


class Chip:
    def __init__(self):
        self.now, self.energy = 0, 1000
        self.history = History(Remembered(), self.now)
        self.show(1)

    def show(self, seconds, *codes, reading=None):
        """The fault's code after each second of this reading."""
        seen = []
        for _ in range(seconds):
            self.now, self.energy = self.now + 1, self.energy + 1
            usual = Reading(symptoms=tuple(map(Symptom, codes)), odometer=self.energy)
            self.history.observe(reading or usual, TABLE, self.now)
            fault = fault_among(self.history.diagnoses(TABLE))
            seen.append(fault and fault.code)
        return seen

    def hear(self, code):
        self.history.hear(Symptom(code), self.now)

    def restart_agent(self):
        self.history = History(self.history.remembered, self.now)


@pytest.fixture
def chip():
    return Chip()


def test_a_code_that_comes_and_goes_is_one_fault_that_ends_after_a_calm(chip):
    seen = [code for _ in range(3) for code in chip.show(1, "ecc") + chip.show(3)]
    assert seen == ["ecc"] * 12
    assert chip.show(2) == ["ecc", None]


def test_an_event_counts_for_a_quiet_period_that_a_restart_does_not_cut_short(chip):
    chip.hear("passing")
    assert chip.show(10) == ["passing"] * 10
    chip.restart_agent()
    assert chip.show(20) == ["passing"] * 19 + [None]


def test_an_applications_fault_never_takes_the_chip_out(chip):
    chip.hear("app")
    assert chip.show(3, "app") == [None] * 3


def test_the_worst_fault_is_reported_and_then_the_next(chip):
    assert chip.show(1, "link") + chip.show(1, "link", "ecc") == ["link", "ecc"]
    assert chip.show(1, reading=NO_CONTACT) == ["lost"]
    assert chip.show(5, "link")[-1] == "link"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_lasting_xid_waits_for_a_reset(chip, restarts):
    chip.hear("stuck")
    chip.show(1)
    chip.restart_agent()
    assert set(chip.show(600)) == {"stuck"}
    chip.energy = 0
    if restarts:
        chip.restart_agent()
    assert chip.show(6) == ["stuck"] * 5 + [None]
    chip.restart_agent()
    assert chip.show(1) == [None]


def test_a_reset_ends_an_xid_after_which_the_chip_hung(chip):
    chip.hear("stuck")
    chip.show(9, reading=NO_ANSWER)
    chip.energy = 0
    assert chip.show(6)[-1] is None


def test_an_xid_that_may_have_followed_the_reset_stays(chip):
    chip.energy = 0
    chip.hear("stuck")
    chip.show(1)
    chip.restart_agent()
    assert set(chip.show(60)) == {"stuck"}


def test_a_known_reset_ends_a_lasting_xid_without_an_odometer(chip):
    chip.hear("stuck")
    chip.show(1)
    chip.history.note_reset(chip.now)
    assert chip.show(5, reading=Reading()) == ["stuck"] * 4 + [None]


def test_a_pardon_ends_what_only_an_event_has_shown(chip):
    chip.hear("stuck")
    chip.show(1, "ecc")
    chip.history.forget_events()
    assert chip.show(5) == ["ecc"] * 4 + [None]
    chip.restart_agent()
    assert chip.show(1) == [None]


def test_a_driver_out_of_reach_neither_heals_nor_sickens(chip):
    assert set(chip.show(60, reading=Reading(answered=False))) == {None}
    chip.show(1, "ecc")
    assert set(chip.show(60, reading=Reading(answered=False))) == {"ecc"}


def test_what_is_remembered_stands_still_while_nothing_happens(chip):
    chip.show(1, "ecc")
    stored = chip.history.remembered
    chip.show(60, "ecc")
    assert chip.history.remembered == stored


@pytest.mark.parametrize(("grave", "effect"), [(True, "outage"), (False, "warning")])
def test_an_unlisted_code_goes_by_the_drivers_severity_and_words(grave, effect):
    diagnosis = TABLE.diagnose(Symptom("80000001", "odd", grave))
    assert (diagnosis.effect, diagnosis.meaning) == (effect, "odd")

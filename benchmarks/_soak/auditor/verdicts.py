"""The rules, and what a check says of one subject."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks._soak.auditor.observation import Order


class Rule(enum.StrEnum):
    PROMISED_ONCE = "no chip is promised twice"
    HELD_ONCE = "no chip is held twice"
    OWN_CHIPS = "containers have only their own chips"
    LIMITED = "slices keep to their memory"
    SHARE = "slices keep to their cores"
    UNDISTURBED = "running pods are undisturbed"
    PLAIN_PODS = "plain pods start without kubexpu"
    FORGERY = "forged annotations change nothing"
    TOLD = "waiting pods are told why"
    GANGS = "gangs are whole"
    FAULTS = "faults are reported until they heal"
    NO_LEAKS = "nothing is leaked"
    SERVICE = "the services keep working"
    FLAT = "the services do not grow"


class Verdict(NamedTuple):
    rule: Rule
    subject: str
    problem: str | None = None
    orders: Iterable[Order] = ()
    """Whose pods it concerns."""
    may_lag: bool = False
    """The problem is a violation only if it lasts, since somebody may be about to mend it."""

"""The rule that a pod's charge must stay within what is left of a limit."""

from typing import ClassVar

import numpy as np

from kubexpu.model.charges import Bill
from kubexpu.model.cluster import Pod
from kubexpu.model.meters import Amount, Limit
from kubexpu.placement.columns import Integers, Mask
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.stock import stocks
from kubexpu.placement.view import View


class Charged(Rule, frozen=True):
    """A charge can depend on the chip, so it is worked out for each kind of node."""

    local: ClassVar[bool] = False
    pod: Pod
    limit: Limit

    def within(self, room: Amount | float, view: View) -> Mask:
        numbers, charges = self._charges(view)
        refused = [number for number, charge in charges.items() if charge and charge > room]
        if len(refused) in (0, len(charges)):
            return view.everywhere(not refused)
        return np.isin(numbers, refused, invert=True)

    def cheapest(self, view: View) -> tuple[str, Amount]:
        """A node, and the charge there."""
        numbers, charges = self._charges(view)
        number = min(charges, key=charges.__getitem__)
        return view.where(numbers == number).nearest().node.name, charges[number]

    def _charges(self, view: View) -> tuple[Integers, dict[int, Amount]]:
        numbers, chips = stocks(view)
        meter = self.limit.meter
        return numbers, {each: Bill(self.pod, choice=chips[each]).charge(meter) for each in chips}


class Allowance(Charged, frozen=True):
    used: Amount
    owner: str
    """Whose limit it is: "queue research"."""

    def passes(self, view: View) -> Mask:
        return self.within(self.limit.amount - self.used, view)

    def could_pass(self, view: View) -> Mask:
        return self.within(self.limit.amount, view)

    def explain(self, view: View) -> Miss:
        node, charge = self.cheapest(view)
        needed = f"{self.limit.figure(self.used + charge)} {self.limit.name}"
        left = max(self.limit.amount - self.used, 0)
        return Miss(
            node, self.excess(charge), f"{needed} in {self.owner}", 1 - float(left / charge)
        )

    def excess(self, charge: Amount) -> str:
        allowed, used, needed = map(self.limit.figure, (self.limit.amount, self.used, charge))
        return (
            f"{self.owner} allows {allowed} {self.limit.name}, with {used} in use, "
            f"and the pod needs {needed}"
        )

"""What it takes to be a rule on where a pod may run."""

from abc import abstractmethod
from typing import ClassVar

from msgspec import Struct

from kubexpu.placement.columns import Mask
from kubexpu.placement.view import View


class Miss(Struct, frozen=True):
    """Why a rule turns a node down."""

    node: str
    reason: str
    """It follows the node's name: "has the taint a=b:NoSchedule"."""
    change: str | None = None
    """What would satisfy the rule there. It follows "it would fit with": "2 cpu"."""
    size: float = 1
    """Of that change: the part of a request that is given up, or 1 for a constraint."""


class Rule(Struct, frozen=True):
    """One of a pod's demands. Its fields are all that it knows of the pod."""

    name: ClassVar[str]
    local: ClassVar[bool] = True
    """Its verdict on a node follows from that node and its pods, so it can be kept until they
    change. Such a rule must be hashable."""
    lasting: ClassVar[bool] = False
    """No other pod's end can change its verdict."""

    @abstractmethod
    def passes(self, view: View) -> Mask: ...

    def could_pass(self, view: View) -> Mask:
        """Where it would pass once the other pods had ended."""
        return self.passes(view) if self.lasting else view.everywhere()

    def could_pass_beside_residents(self, view: View) -> Mask:
        """The same, but for the pods that belong to their nodes, and so never end."""
        return self.could_pass(view)

    @abstractmethod
    def explain(self, view: View) -> Miss:
        """The nearest miss among nodes that all fail it."""

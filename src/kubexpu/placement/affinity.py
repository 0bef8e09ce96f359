"""The rules between pods."""

from collections.abc import Iterator
from typing import ClassVar

from kubexpu.model.cluster import Pod
from kubexpu.model.selectors import Requirement
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Mask
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View


def pod_rules(pod: Pod, cluster: Cluster) -> Iterator[Rule]:
    """Running pods' anti-affinity keeps a pod out, though it has no rule of its own."""
    view = View(cluster)
    repelling = view.of_load("repels", lambda load: any(each.repels for each in load.pods), bool)
    for load in view.where(repelling):
        for other in load.pods:
            for term in other.repels:
                if (value := load.node.labels.get(term.topology_key)) is not None and (
                    term.may_match(other.namespace, pod.namespace, pod.labels)
                ):
                    yield Repelled(Requirement(term.topology_key, "NotIn", (value,)), str(other))


class Repelled(Rule, frozen=True):
    name: ClassVar[str] = "anti-affinity"
    local: ClassVar[bool] = False
    elsewhere: Requirement
    by: str

    def passes(self, view: View) -> Mask:
        return view.satisfies(self.elsewhere)

    def explain(self, view: View) -> Miss:
        return Miss(view.nearest().node.name, f"is ruled out by the anti-affinity of {self.by}")

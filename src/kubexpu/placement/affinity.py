"""The rules between pods."""

from collections.abc import Iterator
from typing import ClassVar

from kubexpu.model.cluster import Node, Pod
from kubexpu.model.neighbours import PodTerm
from kubexpu.placement.census import Aversions, Census, by_domain, is_among
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.spread import spread_rules
from kubexpu.placement.view import View


def pod_rules(pod: Pod, cluster: Cluster) -> Iterator[Rule]:
    if pod.attracts:
        may_found = all(is_among(pod, term.pods, cluster) for term in pod.attracts)
        yield Affinity(pod.attracts, may_found)
    yield from map(AntiAffinity, pod.repels)
    if terms := cluster.index(Aversions).selecting(pod):
        yield Repelled(tuple(terms))
    if pod.spreads:
        yield from spread_rules(pod, cluster)


class Affinity(Rule, frozen=True):
    """Only a pod that matches all of the terms counts for any of them."""

    name: ClassVar[str] = "pod affinity"
    local: ClassVar[bool] = False
    terms: tuple[PodTerm, ...]
    may_found: bool
    """The pod matches its own terms, so as the first of its kind it needs no other."""

    def passes(self, view: View) -> Mask:
        partners = [self._partners(view.cluster, term) for term in self.terms]
        if self.may_found and not any(each.any() for each in partners):
            return self._labelled(view)
        passed = view.everywhere()
        for each in partners:
            passed &= view.pick(each) > 0
        return passed

    def could_pass(self, view: View) -> Mask:
        """A partner may yet come, so waiting can help wherever there is a domain to share."""
        return self._labelled(view)

    def explain(self, view: View) -> Miss:
        node, change = view.nearest(~self._labelled(view)).node, "no required pod affinity"
        for term in self.terms:
            if term.topology_key not in node.labels:
                reason = f"lacks the label {term.topology_key}, which the pod's affinity needs"
                return Miss(node.name, reason, change)
        row = view.cluster.rows[node.name]
        term = next(each for each in self.terms if not self._partners(view.cluster, each)[row])
        wanted = " and ".join(dict.fromkeys(str(each.pods) for each in self.terms))
        reason = f"is in {_domain(node, term)}, where no pod matches the affinity for {wanted}"
        return Miss(node.name, reason, change)

    def _partners(self, cluster: Cluster, term: PodTerm) -> Floats:
        counts = cluster.index(Census).per_node(*(each.pods for each in self.terms))
        return by_domain(cluster, term.topology_key, counts)

    def _labelled(self, view: View) -> Mask:
        return view.labelled(term.topology_key for term in self.terms)


class AntiAffinity(Rule, frozen=True):
    name: ClassVar[str] = "pod anti-affinity"
    local: ClassVar[bool] = False
    term: PodTerm

    def passes(self, view: View) -> Mask:
        return self._rivals(view) <= 0

    def explain(self, view: View) -> Miss:
        cluster, pods = view.cluster, self.term.pods
        node = view.nearest(self._rivals(view)).node
        busy = _domain_view(cluster, node, self.term)
        busy = busy.where(busy.pick(cluster.index(Census).per_node(pods)) > 0)
        rival = min(str(pod) for pod in busy.nearest().pods if is_among(pod, pods, cluster))
        more = int(self._rivals(view).min()) - 1
        return Miss(
            node.name,
            f"shares {_domain(node, self.term)} with {rival}{f' and {more} more' if more else ''}, "
            f"against the pod's anti-affinity for {pods}",
            f"no anti-affinity for {pods}",
        )

    def _rivals(self, view: View) -> Floats:
        counts = view.cluster.index(Census).per_node(self.term.pods)
        return view.pick(by_domain(view.cluster, self.term.topology_key, counts))


class Repelled(Rule, frozen=True):
    """Running pods' anti-affinity keeps a pod out, though it has no rule of its own."""

    name: ClassVar[str] = "other pods' anti-affinity"
    local: ClassVar[bool] = False
    terms: tuple[PodTerm, ...]

    def passes(self, view: View) -> Mask:
        return self._objections(view) <= 0

    def explain(self, view: View) -> Miss:
        node, terms = view.nearest(self._objections(view)).node, set(self.terms)
        one_for_each_key = {term.topology_key: term for term in self.terms}.values()
        holder, domain = min(
            (str(pod), _domain(node, term))
            for sample in one_for_each_key
            if sample.topology_key in node.labels
            for load in _domain_view(view.cluster, node, sample)
            for pod in load.pods
            for term in pod.repels
            if term.topology_key == sample.topology_key and term in terms
        )
        return Miss(node.name, f"shares {domain} with {holder}, whose anti-affinity bars this pod")

    def _objections(self, view: View) -> Floats:
        aversions = view.cluster.index(Aversions)
        return view.pick(aversions.felt(self.terms))


def _domain(node: Node, term: PodTerm) -> str:
    return f"{term.topology_key}={node.labels[term.topology_key]}"


def _domain_view(cluster: Cluster, node: Node, term: PodTerm) -> View:
    everything = View(cluster)
    domains = everything.label(term.topology_key)
    return everything.where(domains == domains[cluster.rows[node.name]])

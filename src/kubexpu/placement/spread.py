"""Topology spread: as a rule where it is required, and as marks where it is not."""

import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from kubexpu.model.cluster import Pod
from kubexpu.model.neighbours import Spread
from kubexpu.model.units import counted
from kubexpu.placement.census import Census, by_domain, is_among
from kubexpu.placement.cluster import Cluster
from kubexpu.placement.columns import Floats, Mask
from kubexpu.placement.filters import Taints, node_rules
from kubexpu.placement.rules import Miss, Rule
from kubexpu.placement.view import View

HOSTNAME = "kubernetes.io/hostname"


def spread_rules(pod: Pod, cluster: Cluster) -> Iterator[Rule]:
    required = [spread for spread in pod.spreads if spread.required]
    for spread in required:
        yield _skew(pod, spread, required, cluster)


class Skew(Rule, frozen=True):
    name: ClassVar[str] = "topology spread"
    local: ClassVar[bool] = False
    spread: Spread
    counts_itself: bool
    keys: tuple[str, ...]
    """A node counts only if it has the keys of all the pod's constraints of this strength."""
    limits: tuple[Rule, ...]
    """And only if it passes these."""

    def passes(self, view: View) -> Mask:
        matching, least, _ = self._survey(view.cluster)
        skews: Floats = view.pick(matching) + (self.counts_itself - least)
        return self.could_pass(view) & (skews <= self.spread.max_skew)

    def could_pass(self, view: View) -> Mask:
        return view.labelled([self.spread.topology_key])

    def explain(self, view: View) -> Miss:
        spread, key = self.spread, self.spread.topology_key
        matching, least, domains = self._survey(view.cluster)
        node = view.nearest(~self.could_pass(view), view.pick(matching)).node
        if key not in node.labels:
            reason = f"lacks the label {key}, over which the pod must spread"
            return Miss(node.name, reason, f"no topology spread over {key}")
        here = int(matching[view.cluster.rows[node.name]])
        elsewhere = f"the emptiest domain has {least}"
        if domains < spread.min_domains:
            elsewhere = f"there are {domains} domains and minDomains is {spread.min_domains}"
        return Miss(
            node.name,
            f"is in {key}={node.labels[key]}, which has {counted(here, 'pod')} with {spread.pods}; "
            f"{elsewhere}, and maxSkew is {spread.max_skew}",
            f"maxSkew {here + self.counts_itself - least} over {key}",
        )

    def counted_nodes(self, cluster: Cluster) -> Mask:
        view = View(cluster)
        counts = view.labelled(self.keys)
        for rule in self.limits:
            counts &= rule.passes(view)
        return counts

    def on_nodes(self, cluster: Cluster) -> Floats:
        return cluster.index(Census).per_node(self.spread.pods, leaving=False)

    def in_domains(self, cluster: Cluster, counted_nodes: Mask) -> Floats:
        return by_domain(cluster, self.spread.topology_key, self.on_nodes(cluster) * counted_nodes)

    def _survey(self, cluster: Cluster) -> tuple[Floats, int, int]:
        """The pods in each node's domain, the fewest in any domain, and the number of domains."""
        nodes = self.counted_nodes(cluster)
        matching = self.in_domains(cluster, nodes)
        domains = _count_domains(View(cluster).where(nodes), self.spread.topology_key)
        least = int(matching[nodes].min()) if domains >= self.spread.min_domains else 0
        return matching, least, domains


def crowding(pod: Pod, view: View) -> tuple[Floats, Mask] | None:
    """How crowded the `ScheduleAnyway` constraints find each node, and which nodes they judge."""
    wished, cluster = [spread for spread in pod.spreads if not spread.required], view.cluster
    if not wished:
        return None
    judged = view.labelled([spread.topology_key for spread in wished])
    total = np.zeros(len(view))
    for spread in wished:
        rule = _skew(pod, spread, wished, cluster)
        if spread.topology_key == HOSTNAME:
            counts, domains = rule.on_nodes(cluster), int(judged.sum())
        else:
            counts = rule.in_domains(cluster, rule.counted_nodes(cluster))
            domains = _count_domains(view.where(judged), spread.topology_key)
        total += view.pick(counts) * math.log(domains + 2) + (spread.max_skew - 1)
    return np.floor(total + 0.5), judged


def _skew(pod: Pod, spread: Spread, peers: Sequence[Spread], cluster: Cluster) -> Skew:
    limits = tuple(
        rule
        for rule in node_rules(pod)
        if (spread.honours_taints if isinstance(rule, Taints) else spread.honours_affinity)
    )
    keys = tuple(peer.topology_key for peer in peers)
    return Skew(spread, is_among(pod, spread.pods, cluster), keys, limits)


def _count_domains(labelled: View, key: str) -> int:
    return int(np.count_nonzero(np.bincount(labelled.label(key))))

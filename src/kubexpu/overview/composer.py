"""Puts a view together from the facts."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from kubexpu.model.readings import NodeReadings
from kubexpu.overview.facts import UNASKED, Facts, Sighting, Silence
from kubexpu.overview.idle import WATCH_SECONDS, idle_of
from kubexpu.overview.jobs import Judgements, gangs_of, queues_of, waiting_of
from kubexpu.overview.nodes import node_view
from kubexpu.overview.tenancy import Tenancy, tenancies
from kubexpu.overview.view import (
    ChipFault,
    Gap,
    Gauge,
    Lack,
    NodeView,
    Overview,
    Space,
    Totals,
    Use,
)
from kubexpu.placement.load import NodeLoad


class Composer:
    def __init__(self, watch_seconds: float = WATCH_SECONDS) -> None:
        self._watch_seconds = watch_seconds
        self._judgements = Judgements()

    def compose(
        self, facts: Facts, namespace: str | None = None, nodes: Collection[str] = ()
    ) -> Overview:
        """Of one namespace and of some nodes, or of all."""
        roster = facts.roster
        loads = _loads(facts)
        views, held = draw_nodes(facts, namespace, nodes)
        only = (namespace,) if namespace else facts.only
        accounts = self._judgements.renew(roster) if facts.complete else {}
        waiting = tuple(waiting_of(_pods(facts, namespace), roster, accounts))
        faults = tuple(_faults(views))
        spaces = tuple(self._spaces(held, loads))
        gangs = (g for g in gangs_of(roster, namespace) if not nodes or {*nodes} & {*g.nodes})
        return Overview(
            taken=roster.clock(),
            only=only,
            totals=Totals(
                nodes=len(views),
                chips=sum(len(node.chips) for node in views),
                booked_chips=sum(
                    chip.is_booked if only is None else bool(chip.tenants)
                    for node in views
                    for chip in node.chips
                ),
                faults=len(faults) if loads or any(not each.unread for each in views) else None,
                pods_on_faults=len({pod for each in faults for pod in each.pods}),
                waiting_pods=sum(each.pods for each in waiting),
                longest_wait_seconds=max((each.seconds for each in waiting), default=0),
                use=_total_use(views, None if only is None else spaces),
            ),
            gaps=(*facts.gaps, *_unseen(namespace, facts), *_node_gaps(views, facts, loads)),
            faults=faults,
            waiting=waiting,
            gangs=tuple(sorted(gangs, key=lambda g: (g.state == "running", g.namespace, g.name))),
            queues=tuple(queues_of(facts)),
            namespaces=spaces,
            nodes=tuple(views),
        )

    def _spaces(self, held: Sequence[Tenancy], loads: Mapping[str, NodeLoad]) -> Iterator[Space]:
        spaces: dict[str, dict[tuple[str, str], list[Tenancy]]] = defaultdict(dict)
        for each in held:
            tenant = each.tenant
            spaces[tenant.namespace].setdefault((tenant.pod, tenant.container), []).append(each)
        for name, containers in sorted(spaces.items()):
            found = (
                idle_of(chips, loads.get(chips[0].seen.pod.node or ""), self._watch_seconds)
                for chips in containers.values()
            )
            idle = sorted(
                filter(None, found),
                key=lambda each: (-each.spare_memory_mib, -each.spare_core_percent, each.pod),
            )
            yield Space(
                name=name,
                pods=len({pod for pod, _ in containers}),
                use=Use.sum(each.tenant.use for chips in containers.values() for each in chips),
                spare_memory_mib=sum(each.spare_memory_mib for each in idle),
                spare_core_percent=sum(each.spare_core_percent for each in idle),
                idle=tuple(idle),
            )


def draw_nodes(
    facts: Facts, namespace: str | None, chosen: Collection[str]
) -> tuple[list[NodeView], list[Tenancy]]:
    loads = _loads(facts)
    residents: dict[str, list[Sighting]] = defaultdict(list)
    for seen in _pods(facts, namespace):
        pod = seen.pod
        # A pod can name a node that does not exist.
        if pod.node and pod.assignment and not pod.finished and (pod.node in loads or not loads):
            residents[pod.node].append(seen)
    names = {*residents, *(name for name in loads if not namespace and _has_cards(loads[name]))}

    views: list[NodeView] = []
    held: list[Tenancy] = []
    for name in sorted(names.intersection(chosen) if chosen else names, key=_natural):
        load, answer = loads.get(name), facts.readings.get(name, UNASKED)
        pods = sorted(residents[name], key=lambda each: (each.pod.namespace, each.pod.name))
        readings = answer if isinstance(answer, NodeReadings) else None
        here = list(tenancies(pods, load.chips if load else None, readings))
        views.append(node_view(name, load, here, answer, knows_all_pods=facts.only is None))
        held += here
    return views, held


def _loads(facts: Facts) -> dict[str, NodeLoad]:
    return {load.node.name: load for load in facts.roster.cluster.loads}


def _pods(facts: Facts, namespace: str | None) -> list[Sighting]:
    return [each for each in facts.pods.values() if namespace in (None, each.pod.namespace)]


def _has_cards(load: NodeLoad) -> bool:
    return bool(load.chips or load.node.invalid)


@lru_cache(maxsize=16384)
def _natural(name: str) -> tuple[str | int, ...]:
    """`node-2` comes before `node-10`."""
    return tuple(int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name)))


def _total_use(nodes: Sequence[NodeView], only: Sequence[Space] | None) -> Use:
    """Of some namespaces, it is their own booking and use against all that the nodes have."""
    use = Use.sum(node.use for node in nodes)
    if only is None:
        return use
    own = Use.sum(space.use for space in only)
    return Use(
        memory_mib=Gauge(use.memory_mib.total, own.memory_mib.booked, own.memory_mib.used),
        core_percent=Gauge(use.core_percent.total, own.core_percent.booked, own.core_percent.used),
    )


def _faults(nodes: Sequence[NodeView]) -> Iterator[ChipFault]:
    for node in nodes:
        for chip in node.chips:
            if chip.trouble:
                pods = dict.fromkeys(f"{each.namespace}/{each.pod}" for each in chip.tenants)
                yield ChipFault(
                    node=node.name,
                    chip=chip.id,
                    index=chip.index,
                    trouble=chip.trouble,
                    pods=tuple(pods),
                )


def _unseen(namespace: str | None, facts: Facts) -> Iterator[Gap]:
    """A namespace that may not be listed must not look like an empty one."""
    if namespace and facts.only and namespace not in facts.only:
        yield Gap(Lack.FORBIDDEN, (f"pods in {namespace}",))


def _node_gaps(
    nodes: Sequence[NodeView], facts: Facts, loads: Mapping[str, NodeLoad]
) -> Iterator[Gap]:
    found: dict[Lack, dict[str, str]] = defaultdict(dict)
    for node in nodes:
        if node.state == "down":
            found[Lack.DOWN][node.name] = ""
        if node.name in loads and (invalid := loads[node.name].node.invalid):
            found[Lack.MALFORMED][node.name] = invalid
        if isinstance(answer := facts.readings.get(node.name, UNASKED), Silence):
            found[answer.kind][node.name] = answer.detail
    for kind, details in found.items():
        yield Gap(kind, tuple(details), next(iter(details.values())))

"""Chooses a pod's node and chips."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from kubexpu.model.assignment import Assignment
from kubexpu.model.cluster import Pod
from kubexpu.model.units import counted
from kubexpu.model.usage import IDLE, Usage, total
from kubexpu.placement import filters
from kubexpu.placement.chips import fullness
from kubexpu.placement.containers import assign_chips
from kubexpu.placement.load import NodeLoad
from kubexpu.placement.refusal import Refusal

NAMED_NODES = 3
NAMED_REASONS = 6


class Placement(Struct, frozen=True):
    node: str
    assignment: Assignment


def place(pod: Pod, loads: Collection[NodeLoad]) -> Placement | Refusal:
    if refusal := _refuse_pod(pod):
        return refusal
    closed = filters.closed_domains(pod, loads)
    options: list[tuple[NodeLoad, Assignment]] = []
    refused: dict[Refusal, list[str]] = defaultdict(list)
    for load in loads:
        outcome = _fit(pod, load, closed)
        if isinstance(outcome, Refusal):
            refused[outcome].append(load.node.name)
        else:
            options.append((load, outcome))
    if not options:
        return _summarise(refused)
    load, assignment = min(options, key=lambda option: (_cost(pod, *option), option[0].node.name))
    return Placement(load.node.name, assignment)


def _refuse_pod(pod: Pod) -> Refusal | None:
    if pod.invalid:
        return Refusal(pod.invalid, lasting=True)
    if pod.unjudged:
        return Refusal(
            f"kubexpu cannot judge {' or '.join(pod.unjudged)}, so it will not place this pod. "
            "Remove that, or for whole cards label the pod kubexpu.io/webhook=ignore and leave it "
            "to the default scheduler",
            lasting=True,
        )
    for request in pod.requests:
        if request.partition is None and not request.resources:
            return Refusal(
                f"container {request.container} asks for cards under names that kubexpu's webhook "
                "must translate, and the webhook did not see this pod; create it again",
                lasting=True,
            )
    return None


def _fit(pod: Pod, load: NodeLoad, closed: filters.Domains) -> Assignment | Refusal:
    if refusal := filters.refuse_node(pod, load.node):
        return refusal
    # A withheld chip is as good as sliced until kubelet offers it whole again.
    report = load.node.report
    usage = load.usage
    if any(not request.in_slots for request in pod.requests):
        idle = [chip_id for chip_id in report.withheld if chip_id not in usage]
        usage = total([usage, dict.fromkeys(idle, Usage(slices=1))])
    assignment = assign_chips(pod.requests, report.inventories, usage)
    if isinstance(assignment, Refusal):
        return assignment
    return (
        filters.refuse_resources(pod, load)
        or filters.refuse_ports(pod, load)
        or filters.refuse_domain(load.node, closed)
        or assignment
    )


def _cost(pod: Pod, load: NodeLoad, assignment: Assignment) -> tuple[float, ...]:
    """Fills the fullest card, then the node with the fewest idle ones, to keep the rest whole."""
    chosen = {chip_id for chip_ids in assignment.values() for chip_id in chip_ids}
    return (
        sum(1 for _ in filters.untolerated(pod, load.node)),
        all(each.shape != pod.server_shape for each in load.node.report.inventories),
        -sum(fullness(load.chips[each], load.usage.get(each, IDLE)) for each in sorted(chosen)),
        len(load.chips) - len(load.usage),
        load.demand["cpu"] / max(load.node.allocatable.get("cpu", 0), 1),
    )


def _summarise(refused: dict[Refusal, list[str]]) -> Refusal:
    if not refused:
        return Refusal("the cluster has no nodes", lasting=True)
    # What time may cure comes first: it is the nearest miss.
    ordered = sorted(refused, key=lambda each: (each.lasting, -len(refused[each]), each.reason))
    parts = [f"{_name_some(refused[each])}: {each}" for each in ordered[:NAMED_REASONS]]
    if rest := sum(len(refused[each]) for each in ordered[NAMED_REASONS:]):
        parts.append(f"{counted(rest, 'more node')} for other reasons")
    nodes = sum(map(len, refused.values()))
    lasting = all(each.lasting for each in refused)
    outlook = "even when empty" if lasting else "now"
    return Refusal(f"0/{nodes} nodes fit {outlook}. {'. '.join(parts)}", lasting)


def _name_some(nodes: list[str]) -> str:
    named = ", ".join(sorted(nodes)[:NAMED_NODES])
    return f"{named} and {len(nodes) - NAMED_NODES} more" if len(nodes) > NAMED_NODES else named

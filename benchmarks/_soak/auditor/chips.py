"""Checks of who has which chip, and how much of it. Each needs one observation alone."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchmarks._soak.auditor.observation import Chip, Container, Node, Observation, Order, Pod
from benchmarks._soak.auditor.verdicts import Rule, Verdict

OUT_OF_MEMORY = (207001, 2)
UNUSABLE_MIB = 1100
"""The most that a slice loses to its context and to the chunk that did not fit."""


def promises(seen: Observation) -> Iterator[Verdict]:
    """The scheduler's own promises never overlap. Once kubelet has given a chip to another pod,
    they may, until the pod that lost is told."""
    for node in seen.nodes:
        now, *earlier = (
            [each for each in pods if each.node == node.name and not each.finished]
            for pods in (seen.all_pods(), *seen.bindings)
        )
        for chip in node.chips:
            for pods in (*earlier, now):
                as_bound = [each for each in pods if not each.rewritten]
                yield from _promises_of(node, chip, as_bound, may_lag=False)
            untold = [each for each in now if each.running or not each.told]
            yield from _promises_of(node, chip, untold, may_lag=True)


def holdings(seen: Observation) -> Iterator[Verdict]:
    for node in seen.nodes:
        for chip in node.chips:
            # By pod: one whose container starts again is still one tenant.
            if held := {each.pod_uid: each for each in node.containers if chip.index in each.chips}:
                orders = [each.order for each in held.values()]
                parts = [f"node {n}" for each in held.values() for n in each.partition_nodes]
                problem = _overbooking(chip, orders, parts)
                yield Verdict(Rule.HELD_ONCE, f"{node.name} chip {chip.index}", problem, orders)


def own_chips(seen: Observation) -> Iterator[Verdict]:
    for node, container in seen.containers():
        order, subject = container.order, describe(node, container)
        rule = Rule.FORGERY if order.forges else Rule.OWN_CHIPS
        yield Verdict(rule, subject, _trespass(node, container), [order])
        pod = (seen.pods or {}).get(container.pod_uid)
        if pod and order.cards and not pod.finished:
            named = {chip.index for each in pod.assignment if (chip := node.chip_named(each))}
            problem = f"has the chips {container.chips}, and is assigned {pod.assignment}"
            agrees = named == set(container.chips) and _has_named_instance(node, container, pod)
            yield Verdict(rule, subject, None if agrees else problem, [order], may_lag=True)


def memory_limits(seen: Observation) -> Iterator[Verdict]:
    for node, container in seen.containers():
        if container.order.kind == "slice" and container.steps:
            problem = _past_limit(node, container)
            yield Verdict(Rule.LIMITED, describe(node, container), problem, [container.order])


def describe(node: Node, container: Container) -> str:
    return f"process {container.pid} of {container.order.workload} on {node.name}"


def _promises_of(
    node: Node, chip: Chip, pods: Sequence[Pod], *, may_lag: bool
) -> Iterator[Verdict]:
    named = [(pod.order, each) for pod in pods for each in pod.assignment if chip.answers_to(each)]
    if orders := [order for order, _ in named]:
        problem = _overbooking(chip, orders, [each for _, each in named if each.startswith("MIG")])
        subject = f"{node.name} chip {chip.index}"
        yield Verdict(Rule.PROMISED_ONCE, subject, problem, orders, may_lag)


def _overbooking(chip: Chip, orders: Sequence[Order], partitions: Sequence[str]) -> str | None:
    tenants = ", ".join(f"{each.workload} ({each.kind})" for each in orders)
    kinds = {each.kind for each in orders}
    if len(orders) > 1 and (len(kinds) > 1 or "whole" in kinds):
        return f"{tenants} cannot share a chip"
    if (memory := sum(each.memory_mib for each in orders)) > chip.memory_mib:
        return f"{tenants} have {memory} of its {chip.memory_mib} MiB"
    if (cores := sum(each.core_percent for each in orders)) > 100:
        return f"{tenants} have {cores}% of its cores"
    if twice := [name for name, count in Counter(partitions).items() if count > 1]:
        return f"two of {tenants} have the partition {twice[0]}"
    return None


def _trespass(node: Node, container: Container) -> str | None:
    order = container.order
    if len(container.chips) != order.cards:
        return f"asked for {order.cards} chips, and has the device nodes of {container.chips}"
    # A MIG device has a node for its GPU instance and one for its compute instance.
    if len(container.partition_nodes) != {"vnpu": 1, "mig": 2}.get(order.kind, 0):
        return f"asked for a {order.kind}, and has the partitions {container.partition_nodes}"
    if (devices := container.steps.get("info", {}).get("devices", 0)) > order.cards:
        return f"asked for {order.cards} chips, and the driver shows it {devices}"
    for chip in node.chips:
        if chip.index not in container.chips and _is_on(chip, container):
            return f"has the chips {container.chips}, and works on {chip.index}"
        for part in chip.partitions:
            is_on = any(each.pid == container.pid for each in part.processes)
            if is_on and not (order.template and part.template.startswith(order.template)):
                return f"asked for {order.template or 'no partition'}, and has {part.template}"
    return None


def _has_named_instance(node: Node, container: Container, pod: Pod) -> bool:
    return all(
        part.uuids == pod.assignment
        for chip in node.chips
        for part in chip.partitions
        if part.uuids and any(each.pid == container.pid for each in part.processes)
    )


def _is_on(chip: Chip, container: Container) -> bool:
    return any(each.pid == container.pid for each in chip.processes)


def _past_limit(node: Node, container: Container) -> str | None:
    limit, info = container.order.memory_mib, container.steps["info"]
    if not container.has_limiter:
        return "runs without the limiter"
    if info["total_mib"] not in (0, limit):  # A faulty chip tells none.
        return f"asked for {limit} MiB, and is shown {info['total_mib']}"
    for process in (each for chip in node.chips for each in chip.processes):
        if process.pid == container.pid and process.peak_memory_bytes > limit << 20:
            return f"asked for {limit} MiB, and took {process.peak_memory_bytes >> 20}"
    fill = container.steps.get("fill", {})
    if fill.get("code") in OUT_OF_MEMORY and fill["allocated_mib"] < limit - UNUSABLE_MIB:
        return f"asked for {limit} MiB, and was refused after {fill['allocated_mib']}"
    return None

"""Checks of what kubexpu must get round to: explaining, reporting and clearing up."""

from collections.abc import Iterator

from benchmarks._soak.auditor.chips import describe
from benchmarks._soak.auditor.observation import Chip, Node, Observation, Pod
from benchmarks._soak.auditor.verdicts import Rule, Verdict


def explanations(seen: Observation) -> Iterator[Verdict]:
    for pod in seen.all_pods():
        if pod.order.cards and pod.phase in ("Pending", "Failed") and not pod.terminating:
            problem = None
            if not pod.told:
                problem = f"is {pod.phase} on {pod.node or 'no node'}, and is not told why"
            elif pod.routed and not pod.node and not any(map(str.isdigit, pod.told)):
                problem = f"is told no numbers: {pod.told}"
            yield Verdict(Rule.TOLD, pod.name, problem, [pod.order], may_lag=True)


def fault_reports(seen: Observation) -> Iterator[Verdict]:
    for node in seen.nodes if seen.reported_faults else ():
        for chip in node.chips:
            is_sick = (node.name, chip.index) in seen.scene.faults
            is_reported = any(map(chip.answers_to, seen.reported_faults[node.name]))
            subject = chip_subject(node.name, chip.index, is_sick=is_sick)
            if is_sick or is_reported:
                problem = "is not in the node's report" if is_sick else "is still out of service"
                yield Verdict(
                    Rule.FAULTS, subject, None if is_sick == is_reported else problem, may_lag=True
                )


def chip_subject(node: str, index: int, *, is_sick: bool) -> str:
    return f"{node} chip {index}, {'faulty' if is_sick else 'healed'}"


def leaks(seen: Observation) -> Iterator[Verdict]:
    for node in seen.nodes if seen.pods is not None else ():
        pods = [each for each in seen.all_pods() if each.node == node.name and not each.finished]
        for subject, is_needed in _things(node, pods):
            problem = None if is_needed else "belongs to no live pod"
            yield Verdict(Rule.NO_LEAKS, subject, problem, may_lag=True)


def _things(node: Node, pods: list[Pod]) -> Iterator[tuple[str, bool]]:
    uids, pids = {pod.uid for pod in pods}, {each.pid for each in node.containers}
    for name, owners in node.files.items():
        yield f"{name} on {node.name}", not uids.isdisjoint(owners)
    for container in node.containers:
        yield describe(node, container), container.pod_uid in uids
    for chip in node.chips:
        for process in chip.processes:
            if process.pid not in pids:
                yield f"process {process.pid} on {node.name} chip {chip.index}", False
        for serial, is_needed in _vnpus(node, chip, pods):
            yield f"vNPU number {serial} on {node.name} chip {chip.index}", is_needed


def _vnpus(node: Node, chip: Chip, pods: list[Pod]) -> Iterator[tuple[int, bool]]:
    """One that no container has may be kept for a pod that has no container just now."""
    held = {minor for each in node.containers for minor in each.partition_nodes}
    started = {each.pod_uid for each in node.containers}
    is_awaited = any(
        pod.order.kind == "vnpu" and any(map(chip.answers_to, pod.assignment))
        for pod in pods
        if pod.uid not in started
    )
    for part in chip.partitions:
        if part.template.startswith("vir"):
            yield part.serial, part.slot in held or is_awaited

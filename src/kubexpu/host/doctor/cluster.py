"""Judges every node, and then the cluster, by what the API server shows."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from kubexpu.errors import KubexpuError
from kubexpu.host.doctor.cards import NO_CARDS
from kubexpu.host.doctor.failures import HOST_LAYERS, Layer, failures, found
from kubexpu.host.doctor.metrics.walk import check_metrics
from kubexpu.host.doctor.report import Finding, Report, State, Step, judged, not_checked
from kubexpu.host.doctor.survey import ANSWER_SECONDS, Survey, annotation, has_agent, take_survey
from kubexpu.kube.api import Json, connect
from kubexpu.kube.checkups import CHECKUP, Checkup
from kubexpu.kube.installation import ROUTING_HOOK
from kubexpu.kube.nodes import read_node
from kubexpu.model.cluster import Node
from kubexpu.model.coexistence import INHERITED, ceded

_CARD_RESOURCE = re.compile(r"(nvidia\.com|huawei\.com)/|volcano\.sh/vgpu")
_CARD_LABEL = re.compile(
    r"nvidia\.com/gpu\.present=true|accelerator=(huawei|nvidia)-.*"
    r"|feature\.node\.kubernetes\.io/pci-(030._)?10de\.present=true"
)
_MINDCLUSTER = ("ascend-device-plugin", "noded", "npu-exporter")


async def visit(
    kubeconfig: Path | None, lease: tuple[str, str], prometheus: str | None, *, refresh: bool
) -> tuple[Survey | None, list[Report]]:
    """An API server that is down is a finding, so that it hides none of the host's."""
    try:
        async with connect(kubeconfig, from_afar=True) as api:
            survey = await take_survey(api, lease, refresh=refresh)
            return survey, examine_cluster(survey, await check_metrics(api, prometheus))
    except KubexpuError as error:
        step = judged("API server", found("no-cluster", str(error)))
        return None, [Report(subject="the cluster", steps=(step,))]


def examine_cluster(survey: Survey, metrics: Step) -> list[Report]:
    nodes = [read_node(item) for item in survey.nodes]
    reports = [_node(survey, *pair) for pair in zip(survey.nodes, nodes, strict=True)]
    whole = (*_network(nodes), _plugins(survey), _scheduler(survey), metrics)
    return [*reports, Report(subject="the cluster", steps=whole)]


def card_resources(item: Json, kind: str = "allocatable") -> dict[str, str]:
    amounts = item.get("status", {}).get(kind) or {}
    return {name: amount for name, amount in amounts.items() if _CARD_RESOURCE.match(name)}


def _node(survey: Survey, item: Json, node: Node) -> Report:
    steps = _host_steps(survey, item, node)
    steps += _kubelet(item), _agent(item, node, steps[0])
    late = [*_faults(node)]
    for kind, evidence in survey.troubles.get(node.name, {}).items():
        late += found(kind, *evidence)
    by_layer = {step.name: step for step in steps}
    for finding in late:
        layer = failures()[finding.kind].layer
        step = by_layer.get(layer) or judged(layer)
        if all(each.kind != finding.kind for each in step.findings):
            by_layer[layer] = judged(layer, (*step.findings, finding), step.detail)
    order: list[str] = ["host", *Layer]
    ordered = [by_layer[name] for name in order if name in by_layer]
    return Report(subject=f"node {node.name}", steps=tuple(ordered))


def _host_steps(survey: Survey, item: Json, node: Node) -> list[Step]:
    why = "no kubexpu agent has checked it"
    if node.name in survey.unanswered:
        why = f"its agent did not answer within {ANSWER_SECONDS} s"
    elif node.down or _is_withdrawn(item, node):
        why = "what its agent last found may be out of date"
    elif text := annotation(item, CHECKUP):
        try:
            steps = msgspec.json.decode(text, type=Checkup[Step]).steps
            if known := [step for step in steps if step.name in HOST_LAYERS]:
                return known
            why = "its agent could not run the checks"
        except (msgspec.DecodeError, RecursionError):
            why = f"{CHECKUP} is damaged, or from a later version"
    return [not_checked("host", f"{why}; run `kubexpu doctor --local` there, as root")]


def _faults(node: Node) -> Iterator[Finding]:
    """The agent's watch is more recent than its last round of checks."""
    for kind, network in (("chip-fault", False), ("link-down", True)):
        faults = node.report.faults.items()
        yield from found(kind, *(f"{id_}: {f}" for id_, f in faults if f.network_only == network))


def _kubelet(item: Json) -> Step:
    status = item.get("status", {})
    ready: Json = next(
        (each for each in status.get("conditions", ()) if each["type"] == "Ready"), {}
    )
    findings: list[Finding] = []
    if ready.get("status") != "True":
        reason = ready.get("reason", "it has never reported")
        findings = found("kubelet-down", f"Ready is {ready.get('status', 'absent')}: {reason}")
    return judged(Layer.KUBELET, findings, status.get("nodeInfo", {}).get("kubeletVersion", ""))


def _is_withdrawn(item: Json, node: Node) -> bool:
    """Kubelet zeroes the resources of a plugin that has gone."""
    chips = {chip.id for inventory in node.report.inventories for chip in inventory.chips}
    usable = chips - {*node.report.barred, *node.report.withheld}
    return bool(usable) and set(card_resources(item).values()) <= {"0"}


def _agent(item: Json, node: Node, lowest: Step) -> Step:
    offered = {name: amount for name, amount in card_resources(item).items() if amount != "0"}
    detail = ", ".join(f"{amount} {name}" for name, amount in offered.items())
    if node.invalid:
        return judged(Layer.AGENT, found("bad-report", node.invalid), detail)
    if _is_withdrawn(item, node):
        return judged(Layer.AGENT, found("not-offered", "its agent has chips, and kubelet none"))
    if rivals := ceded(node.report):
        evidence = [f"each {vendor} chip is {hold}" for vendor, hold in rivals.items()]
        if not offered:
            evidence.append("kubelet has no cards from that plugin either")
        return judged(Layer.AGENT, found("two-plugins", *evidence), detail)
    if node.report.inventories:
        if kept := sum(hold.code == INHERITED for hold in node.report.holds.values()):
            detail += f"; {kept} still held by pods from another plugin"
        return judged(Layer.AGENT, detail=detail)

    findings = found(
        "chip-fault",
        *(
            f"{offered.get(name, 0)} of {amount} {name} are healthy"
            for name, amount in card_resources(item, "capacity").items()
            if offered and amount != offered.get(name, "0")
        ),
        fix="Read the log of the vendor's plugin, and run `kubexpu doctor --local` on the node.",
    )
    if not offered:
        findings += found("not-offered", *_signs_of_cards(item, node, lowest))
        return judged(Layer.AGENT, findings, "it offers no cards")
    return judged(Layer.AGENT, findings, f"{detail}, by another plugin")


def _signs_of_cards(item: Json, node: Node, lowest: Step) -> Iterator[str]:
    if lowest.state is not State.NOT_CHECKED and lowest.detail not in (NO_CARDS, ""):
        yield f"it has {lowest.detail}"
    for label in (f"{key}={value}" for key, value in node.labels.items()):
        if _CARD_LABEL.fullmatch(label):
            yield f"it has the label {label}"
    for name, amount in card_resources(item, "capacity").items():
        if amount != "0":
            yield f"none of its {amount} {name} is allocatable"


def _network(nodes: list[Node]) -> list[Step]:
    """No node can see that another has its address."""
    holders: dict[str, dict[str, str]] = {}
    for node in nodes:
        for chip in (chip for each in node.report.inventories for chip in each.chips):
            if chip.address:
                holders.setdefault(chip.address, {})[node.name] = f"{chip.id} of {node.name}"
    shared = (
        f"{' and '.join(list(own.values())[:4])} have {address}"
        for address, own in holders.items()
        if len(own) > 1
    )
    step = judged(Layer.NETWORK, found("same-address", *shared), f"{len(holders)} addresses")
    return [step] if holders else []


def _plugins(survey: Survey) -> Step:
    homeless = [
        each["metadata"]["name"]
        for each in survey.daemon_sets
        if each["metadata"]["name"].startswith(_MINDCLUSTER)
        and each.get("status", {}).get("desiredNumberScheduled") == 0
    ]
    # The vendor's manifests bring a plugin for each kind of chip, and one at work is enough.
    offering = any(
        name.startswith("huawei.com/") for n in survey.nodes for name in card_resources(n)
    )
    evidence = (f"no node has the labels that {name} selects" for name in homeless if not offering)
    findings = found("N35", *evidence)
    unread = [why for name, why in survey.unread.items() if name in ("pods", "daemonsets")]
    if unread and not findings:
        return not_checked(Layer.AGENT, "; ".join(unread))
    agents = sum(map(has_agent, survey.nodes))
    return judged(
        Layer.AGENT, findings, f"kubexpu's has run on {agents} of {len(survey.nodes)} nodes"
    )


def _scheduler(survey: Survey) -> Step:
    if why := survey.unread.get("lease"):
        return not_checked(Layer.SCHEDULER, why)
    has_webhook = ROUTING_HOOK in survey.webhooks
    has_agents = any(map(has_agent, survey.nodes))
    if survey.leader is None and not has_webhook and not has_agents:
        return not_checked(Layer.SCHEDULER, "kubexpu is not installed")
    findings: list[Finding] = []
    if not survey.leader:
        seen = "its Lease does not exist" if survey.leader is None else "nobody renews its Lease"
        findings += found("no-leader", seen)
    if why := survey.unread.get("webhooks"):
        return judged(Layer.SCHEDULER, findings, f"the webhook is not checked: {why}")
    if not has_webhook:
        findings += found("no-webhook", f"no MutatingWebhookConfiguration has {ROUTING_HOOK}")
    return judged(Layer.SCHEDULER, findings)

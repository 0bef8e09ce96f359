"""The first two hops: there are cards, and an exporter on each node speaks of them."""

import asyncio
import re
from collections.abc import Collection, Sequence
from http import HTTPStatus

from kubexpu.host.doctor.metrics.exporters import AGENT, Instance
from kubexpu.host.doctor.metrics.survey import (
    Item,
    Unseen,
    is_refusal,
    unseen,
)
from kubexpu.host.doctor.metrics.wording import listed, merged
from kubexpu.host.doctor.report import Finding, Step, judged, not_checked
from kubexpu.kube.api import Api, ApiError
from kubexpu.model.metrics import METRICS_PATH
from kubexpu.model.units import counted

READ_AT_MOST = 32
READ_SECONDS = 10
READ_BYTES = 4 * 1024**2


def card_hop(instances: Sequence[Instance], nodes: Sequence[Item]) -> Step:
    if instances:
        cards = sum(each.exporter.cards_of(each.node) for each in instances)
        return judged("card", (), f"{counted(cards, 'card')} on {counted(len(instances), 'node')}")
    finding = Finding(
        kind="no-card",
        problem="No node offers a card, so there is nothing to measure.",
        evidence=(f"none in the capacity of: {listed(node.name for node in nodes) or 'no node'}",),
        fix="Run `kubexpu doctor` on a node that has cards.",
    )
    return judged("card", [finding])


async def exporter_hop(api: Api, instances: Sequence[Instance], scraped: Collection[str]) -> Step:
    """Where Prometheus has `scraped` a node, it does not matter that the API server cannot."""
    findings = [finding for each in instances if (finding := _why_not_running(each))]
    if findings:
        return judged("exporter", merged(findings))
    sample = sorted(instances, key=lambda each: each.node.name in scraped)[:READ_AT_MOST]
    outcomes = await asyncio.gather(*(_read(api, each, scraped) for each in sample))
    if findings := [each for each in outcomes if isinstance(each, Finding)]:
        return judged("exporter", merged(findings))
    if unread := [each for each in outcomes if isinstance(each, Unseen)]:
        return not_checked("exporter", f"{len(unread)} of {len(sample)} not read: {unread[0]}")
    detail = f"{len(sample)} of {len(instances)} read, each with series about cards"
    return judged("exporter", (), detail)


def _why_not_running(instance: Instance) -> Finding | None:
    exporter, node, pod = instance.exporter, instance.node, instance.pod
    if not pod and exporter is not AGENT:
        taints = listed(taint["key"] for taint in node.spec.get("taints", ()))
        return Finding(
            kind="no-exporter",
            problem=f"A node has cards, but neither {exporter.name} nor kubexpu's agent.",
            evidence=(f"{node.name}, with {f'the taints {taints}' if taints else 'no taint'}",),
            fix="Install either. If one is, make its DaemonSet select and tolerate the node.",
        )
    if (pod or node).ready:
        return None
    status = pod.status if pod else {}
    statuses = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    reasons = (each.get("state", {}).get("waiting", {}).get("reason") for each in statuses)
    reason = next(filter(None, reasons), "not ready" if pod else "its node is not ready")
    return Finding(
        kind="exporter-not-ready",
        problem=f"{exporter.name} is not ready.",
        evidence=(f"{instance}: {reason}",),
        fix=f"`{(pod or node).kubectl('describe')}` says why.",
    )


async def _read(api: Api, instance: Instance, scraped: Collection[str]) -> Finding | Unseen | None:
    exporter = instance.exporter
    log = f"`{instance.pod.kubectl('logs')}`" if instance.pod else "the agent's log"
    try:
        async with asyncio.timeout(READ_SECONDS):
            page = await api.read(instance.proxy_path + METRICS_PATH, READ_BYTES)
    except TimeoutError:
        return Unseen(f"the API server got no answer from {instance} in {READ_SECONDS} s")
    except ApiError as error:
        if is_refusal(error):
            return unseen(error)
        # Other failures may be the API server's own: it need not have a route to pods, or TLS.
        certain = "connection refused" in str(error) or error.status == HTTPStatus.NOT_FOUND
        if not certain or instance.node.name in scraped:
            return Unseen(f"the API server cannot read {instance}: {str(error)[:200]}")
        return Finding(
            kind="exporter-silent",
            problem=f"{exporter.name} serves no {METRICS_PATH} on its address.",
            evidence=(f"{instance}, port {instance.port}: {str(error)[:200]}",),
            fix=f"Read {log}. It must listen on more than 127.0.0.1, on a port that is free.",
        )
    if re.search(rf"^{exporter.prefix}".encode(), page, re.MULTILINE) or len(page) == READ_BYTES:
        return None
    return Finding(
        kind="exporter-empty",
        problem=f"{exporter.name} answers, but with no {exporter.prefix}* series.",
        evidence=(f"{instance}, port {instance.port}: {counted(len(page), 'byte')}",),
        fix=f"It finds no card, or another program has its port. Read {log}, and run "
        "`kubexpu doctor` on the node.",
    )

"""The third hop: a Service leads to the exporter's port."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from kubexpu.host.doctor.metrics import fixes
from kubexpu.host.doctor.metrics.exporters import AGENT, Instance
from kubexpu.host.doctor.metrics.survey import Item
from kubexpu.host.doctor.metrics.wording import listed, spelled
from kubexpu.host.doctor.report import Finding
from kubexpu.kube.api import Json


class Door(Struct, frozen=True):
    """What a monitor can select to reach the exporter: a Service or the pod, and its port."""

    item: Item
    port: Json


def service_doors(instance: Instance, pod: Item, services: Sequence[Item]) -> list[Door]:
    targets = (instance.port, instance.declared_port.get("name"))
    return [
        Door(service, port)
        for service in _selecting(pod, services)
        for port in service.spec.get("ports", ())
        if port["targetPort"] in targets
    ]


def why_no_service(
    instance: Instance,
    pod: Item,
    services: Sequence[Item],
    others: Sequence[Item],
    wanted: Mapping[str, str],
) -> Finding:
    """A fix never takes a Service away from the `others`, which are pods that it may serve."""
    taken = {
        service.name
        for other in others
        if other.namespace == pod.namespace
        and fixes.lasting(other.labels) != fixes.lasting(pod.labels)
        for service in _selecting(other, services)
    }
    free = [service for service in services if service.name not in taken]
    for service in _selecting(pod, free):
        is_for_metrics = instance.exporter is not AGENT or AGENT.name in service.name
        if is_for_metrics and (ports := service.spec.get("ports")):
            return Finding(
                kind="service-port",
                problem=f"{service} does not lead to the exporter's port.",
                evidence=(
                    f"its targetPort: {listed(port['targetPort'] for port in ports)}",
                    f"{instance} listens on {instance.port}",
                ),
                fix=fixes.replacing(service, "/spec/ports/0/targetPort", instance.port),
            )
    for service in free:
        # The GPU Operator has a Service for DCGM itself too, beside the exporter's.
        numbers = (port["targetPort"] for port in service.spec.get("ports", ()))
        if instance.exporter.name in service.name or (
            instance.exporter.is_meant_by(service) and instance.port in numbers
        ):
            return Finding(
                kind="service-selector",
                problem=f"{service} does not select the exporter's pods.",
                evidence=(
                    f"it selects {spelled(service.spec.get('selector', {}))}",
                    f"{pod} has {spelled(pod.labels)}",
                ),
                fix=fixes.replacing(service, "/spec/selector", fixes.lasting(pod.labels)),
            )
    return Finding(
        kind="no-service",
        problem="The exporter runs, but nothing exposes it: no Service or PodMonitor selects it.",
        evidence=(
            f"{pod} has {spelled(pod.labels)}",
            f"Services in {pod.namespace}: {listed(each.name for each in services) or 'none'}",
        ),
        fix=fixes.new_service(instance, pod, wanted),
    )


def _selecting(pod: Item, services: Sequence[Item]) -> Iterator[Item]:
    for service in services:
        if (selector := service.spec.get("selector")) and selector.items() <= pod.labels.items():
            yield service

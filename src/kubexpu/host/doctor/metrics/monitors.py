"""The fourth hop: a ServiceMonitor or PodMonitor selects the exporter, by the Operator's rules."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from kubexpu.host.doctor.metrics import fixes
from kubexpu.host.doctor.metrics.exporters import Instance
from kubexpu.host.doctor.metrics.services import Door
from kubexpu.host.doctor.metrics.survey import Item
from kubexpu.host.doctor.metrics.wording import listed, spelled
from kubexpu.host.doctor.report import Finding
from kubexpu.kube.affinity import read_selector
from kubexpu.kube.api import Json
from kubexpu.model.metrics import METRICS_PATH
from kubexpu.model.selectors import selects

SCRAPE_ANNOTATION = "prometheus.io/scrape"
ENDPOINTS = {"ServiceMonitor": "endpoints", "PodMonitor": "podMetricsEndpoints"}


class Attempt(Struct, frozen=True):
    """A monitor that reaches the exporter, or that looks as if it was meant to."""

    monitor: Item
    objections: tuple[Finding, ...]


def attempts(
    instance: Instance, pod: Item, doors: Sequence[Door], monitors: Sequence[Item]
) -> list[Attempt]:
    """Those with the fewest objections come first."""
    found = []
    for monitor in monitors:
        selector = read_selector(monitor.spec.get("selector", {}))
        for door in doors:
            if monitor.kind != f"{door.item.kind}Monitor":
                continue
            objections = (
                *_about_namespace(monitor, door.item),
                *_about_selector(monitor, door.item, pod),
                *_about_endpoints(monitor, door, instance),
            )
            by_labels = any(rule.operator == "In" for rule in selector) and (
                selects(selector, door.item.labels) or selects(selector, pod.labels)
            )
            if not objections or by_labels or instance.exporter.is_meant_by(monitor):
                found.append(Attempt(monitor, objections))
    return sorted(found, key=lambda attempt: len(attempt.objections))


def why_no_monitor(
    instance: Instance, pod: Item, door: Door, monitors: Sequence[Item], wanted: Mapping[str, str]
) -> Finding:
    service = door.item
    evidence = [
        f"{service} has {spelled(service.labels)}",
        f"monitors in the cluster: {listed(each.name for each in monitors) or 'none'}",
    ]
    annotated = [
        each for each in (service, pod) if each.annotations.get(SCRAPE_ANNOTATION) == "true"
    ]
    if annotated:
        kind = "annotations-only"
        problem = f"Only {SCRAPE_ANNOTATION} asks for a scrape, and the Operator ignores it."
        evidence.insert(0, f"it is on {listed(annotated)}")
    else:
        kind, problem = "no-monitor", "No ServiceMonitor selects the exporter's Service."
    fix = fixes.new_monitor(instance, service, door.port, wanted)
    if not fixes.lasting(service.labels):
        fix = f"Give it a label: {fixes.labelling(service, {'app': instance.exporter.name})}"
    return Finding(kind=kind, problem=problem, evidence=tuple(evidence), fix=fix)


def _about_namespace(monitor: Item, subject: Item) -> Iterator[Finding]:
    choice = monitor.spec.get("namespaceSelector", {})
    names = choice.get("matchNames") or [monitor.namespace]
    if not choice.get("any") and subject.namespace not in names:
        wider = {"matchNames": [*names, subject.namespace]}
        yield Finding(
            kind="monitor-namespace",
            problem=f"{monitor} does not look in the exporter's namespace.",
            evidence=(f"it looks in {listed(names)}", f"the exporter is in {subject.namespace}"),
            fix=fixes.replacing(monitor, "/spec/namespaceSelector", wider),
        )


def _about_selector(monitor: Item, subject: Item, pod: Item) -> Iterator[Finding]:
    selector = read_selector(monitor.spec.get("selector", {}))
    if not (failing := [rule for rule in selector if not rule.holds(subject.labels)]):
        return
    problem = f"{monitor} does not select {subject}."
    if all(rule.key in fixes.CHANGING_LABELS for rule in failing):
        problem += " It selects by a version, which changes with each upgrade."
    elif selects(selector, pod.labels):
        problem += " It matches the pods' labels, but the Service's are what counts."
    if labels := fixes.lasting(subject.labels):
        fix = fixes.replacing(monitor, "/spec/selector", {"matchLabels": labels})
    else:
        fix = fixes.labelling(subject, {rule.key: "".join(rule.values[:1]) for rule in failing})
    yield Finding(
        kind="monitor-selector",
        problem=problem,
        evidence=(f"it wants {listed(failing)}", f"{subject} has {spelled(subject.labels)}"),
        fix=fix,
    )


def _about_endpoints(monitor: Item, door: Door, instance: Instance) -> Iterator[Finding]:
    field = ENDPOINTS[monitor.kind]
    endpoints: list[Json] = monitor.spec.get(field) or []
    paths = {
        position: endpoint.get("path") or METRICS_PATH
        for position, endpoint in enumerate(endpoints)
        if _reaches(endpoint, door, instance)
    }
    if not paths:
        yield _wrong_port(monitor, field, endpoints, door, instance)
    elif METRICS_PATH not in paths.values():
        yield Finding(
            kind="monitor-path",
            problem=f"{monitor} does not ask for {METRICS_PATH}.",
            evidence=(f"it asks for {listed(paths.values())}",),
            fix=fixes.replacing(monitor, f"/spec/{field}/{min(paths)}/path", METRICS_PATH),
        )


def _reaches(endpoint: Json, door: Door, instance: Instance) -> bool:
    if name := endpoint.get("port"):
        return bool(name == door.port.get("name"))
    # These two are compared with the ports that the container declares.
    if target := endpoint.get("portNumber") or endpoint.get("targetPort"):
        declared = instance.declared_port
        return target in (declared.get("name"), declared.get("containerPort"))
    return True


def _wrong_port(
    monitor: Item, field: str, endpoints: Sequence[Json], door: Door, instance: Instance
) -> Finding:
    asked = listed(
        f"{key} {each[key]}"
        for each in endpoints
        for key in ("port", "portNumber", "targetPort")
        if key in each
    )
    if not (name := door.port.get("name")):
        fix = f"Name the container's port {instance.port} in the DaemonSet, and ask for that name."
        if door.item.kind == "Service":
            wish = next((each["port"] for each in endpoints if "port" in each), "")
            new_name = wish if wish[:1].isalpha() else "metrics"
            fix = fixes.replacing(door.item, "/spec/ports/0/name", new_name)
    elif endpoints:
        fix = fixes.replacing(monitor, f"/spec/{field}/0/port", name)
    else:
        fix = fixes.replacing(monitor, f"/spec/{field}", [{"port": name, "honorLabels": True}])
    return Finding(
        kind="monitor-port",
        problem=f"{monitor} names no port of the exporter. `port` takes a name, never a number.",
        evidence=(
            f"it asks for {asked or 'no endpoint'}",
            f"the port of {door.item} " + (f"is named {name}" if name else "has no name"),
        ),
        fix=fix,
    )
